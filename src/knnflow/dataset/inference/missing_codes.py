"""Numbers such as 999 and -9, which forms and older software write for a missing value."""

import numpy as np

from knnflow.dataset.values.numbers import Numbers
from knnflow.model.cases import Floats

_REPEATED = [int(digit * length) for digit in "789" for length in range(2, 10)]
_NINES = [10**length - less for length in range(3, 10) for less in (2, 3, 4)]
_HIGH_CODES = frozenset({*_REPEATED, *_NINES, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99})
_LOW_CODES = frozenset(-code for code in {*_HIGH_CODES, 1, 7, 8, 9})
_ORDINARY = (77, 88)
"""Alone, and in a single row, these are as likely to be a skewed column's largest value."""

_BELOW_ZERO = 5
"""A negative code lies at least this far below a column that is otherwise never negative."""


def missing_codes(numbers: Numbers) -> tuple[float, ...]:
    """The usual codes that lie far from all of a column's other values."""
    if numbers.high not in _HIGH_CODES and numbers.low not in _LOW_CODES:
        return ()
    levels = numbers.levels
    lows, highs = _leading(levels, _LOW_CODES), _leading(levels[::-1], _HIGH_CODES)
    # The innermost may be real, as an age of 88 is beside 999, so each is tried in turn.
    lows = next((n for n in range(lows, 0, -1) if _is_far_below(levels[n - 1], levels[n:])), 0)
    rest = levels[lows:]
    highs = next((n for n in range(highs, 0, -1) if _is_far_above(rest[-n], rest[:-n])), 0)
    if highs == 1 and numbers.high in _ORDINARY and (numbers.values == numbers.high).sum() == 1:
        highs = 0
    return (*levels[:lows].tolist(), *levels[len(levels) - highs :].tolist())


def _leading(levels: Floats, codes: frozenset[float]) -> int:
    """How many of the first levels are codes, leaving two to judge them by."""
    inner = levels[:-2]
    return next((place for place, level in enumerate(inner) if level not in codes), len(inner))


def _is_far_above(code: float, rest: Floats) -> bool:
    return len(rest) > 1 and bool(code - rest[-1] > np.ptp(rest))


def _is_far_below(code: float, rest: Floats) -> bool:
    if rest[0] >= 0:
        return bool(rest[0] - code >= _BELOW_ZERO)
    highest = max((level for level in rest if level not in _HIGH_CODES), default=np.inf)
    return bool(code <= -min(_ORDINARY) and rest[0] - code > highest - rest[0])
