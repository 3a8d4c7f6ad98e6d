"""Spread work over threads."""

from collections import deque
from collections.abc import Callable, Sequence
from threading import Thread
from typing import TypeVar

_Piece = TypeVar("_Piece")
_Result = TypeVar("_Result")


def run_each(
    work: Callable[[_Piece], _Result], pieces: Sequence[_Piece], jobs: int
) -> list[_Result]:
    """Do every piece, and keep their order. An interrupt or an error drops those not yet begun."""
    if jobs <= 1 or len(pieces) <= 1:
        return [work(piece) for piece in pieces]
    waiting, results, errors = deque(range(len(pieces))), {}, []

    def drain() -> None:
        while (place := _next(waiting)) is not None:
            results[place] = work(pieces[place])

    def assist() -> None:
        try:
            drain()
        except BaseException as error:
            errors.append(error)
            waiting.clear()

    # joblib's pool takes longer to start than many searches do, and one from concurrent.futures
    # would hold up the exit after Ctrl-C.
    helpers = [Thread(target=assist, daemon=True) for _ in range(min(jobs, len(pieces)) - 1)]
    try:
        for helper in helpers:
            helper.start()
        drain()
        for helper in helpers:
            helper.join()
    finally:
        waiting.clear()
    if errors:
        raise errors[0]
    return [results[place] for place in range(len(pieces))]


def _next(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
