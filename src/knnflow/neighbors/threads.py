"""Spread calls of a kernel over threads."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

_Piece = TypeVar("_Piece")


def run_each(work: Callable[[_Piece], None], pieces: Sequence[_Piece], jobs: int) -> None:
    """Do every piece. An interrupt drops those not yet begun."""
    if min(jobs, len(pieces)) <= 1:
        for piece in pieces:
            work(piece)
        return

    # joblib.Parallel looks for results every 10 ms, which is longer than many searches take.
    from joblib.parallel import ThreadingBackend

    backend = ThreadingBackend()
    backend.configure(min(jobs, len(pieces)))
    try:
        for future in [backend.submit(partial(work, piece)) for piece in pieces]:
            backend.retrieve_result_callback(future.get())
    finally:
        backend.terminate()
