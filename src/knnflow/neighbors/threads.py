"""Spread work over threads."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

_Piece = TypeVar("_Piece")
_Result = TypeVar("_Result")


def run_each(
    work: Callable[[_Piece], _Result], pieces: Sequence[_Piece], jobs: int
) -> list[_Result]:
    """Do every piece, and keep their order. An interrupt or an error drops those not yet begun."""
    threads = min(jobs, len(pieces))
    if threads <= 1:
        return [work(piece) for piece in pieces]
    waiting, results = deque(range(len(pieces))), {}

    def drain() -> None:
        try:
            while (place := _next(waiting)) is not None:
                results[place] = work(pieces[place])
        finally:
            waiting.clear()

    # joblib.Parallel looks for results every 10 ms, and its pool wakes three threads for each
    # job. Both take longer than many pieces, so each thread is one job that helps itself.
    from joblib.parallel import ThreadingBackend

    backend = ThreadingBackend()
    backend.configure(threads)
    try:
        for future in [backend.submit(drain) for _ in range(threads)]:
            backend.retrieve_result_callback(future.get())
    finally:
        waiting.clear()
        backend.terminate()
    return [results[place] for place in range(len(pieces))]


def _next(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
