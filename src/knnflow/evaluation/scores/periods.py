"""Cutting dates into calendar periods that are large enough to score."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from knnflow.model.cases import Ints

_MOST_PERIODS = 12  # Each repeats the whole search.
_FEWEST_ROWS = 20
_FIRST_SHARE = 0.1  # The first period is only trained on, so it must hold at least this.
_WANTED_PERIODS, _FAIR_SHARE = 3, 0.05  # A unit will do if it gives so many periods of this share.

Dates = NDArray[np.datetime64]


def periods(dates: Dates) -> NDArray[np.object_]:
    """Each date's period, or "" for none. The names sort in the order of time."""
    known = ~np.isnat(dates)
    names = np.full(len(dates), "", object)
    if known.any():
        days, places = np.unique(dates[known].astype("datetime64[D]"), return_inverse=True)
        cuts = [np.unique(unit(days)[places], return_inverse=True) for unit in _UNITS]
        units, codes = max(cuts, key=lambda cut: _fair_periods(cut[1]))
        names[known] = _joined(units.tolist(), np.bincount(codes))[codes]
    return names


def _calendar(unit: str) -> Callable[[Dates], NDArray[np.str_]]:
    return lambda days: days.astype(f"datetime64[{unit}]").astype(str)


def _quarters(days: Dates) -> NDArray[np.str_]:
    return np.array([f"{day.year} Q{(day.month + 2) // 3}" for day in days.tolist()])


_UNITS = (_calendar("Y"), _quarters, _calendar("M"), _calendar("D"))


def _fair_periods(codes: Ints) -> int:
    """How well a unit serves. Among equals `max` takes the first, which is the longest."""
    shares = np.bincount(codes) / len(codes)
    small = shares[shares < _FAIR_SHARE].sum()  # These are joined into fair ones.
    return min(int((shares >= _FAIR_SHARE).sum() + small // _FAIR_SHARE), _WANTED_PERIODS)


def _joined(units: list[str], sizes: Ints) -> NDArray[np.object_]:
    """For each unit, the name of the run of units that it is part of."""
    total = int(sizes.sum())
    needed = max(_FEWEST_ROWS, total / _MOST_PERIODS if len(units) > _MOST_PERIODS else 0)
    runs: list[list[int]] = [[]]
    for place in range(len(units)):
        if sizes[runs[-1]].sum() >= (
            needed if len(runs) > 1 else max(needed, _FIRST_SHARE * total)
        ):
            runs.append([])
        runs[-1].append(place)
    if len(runs) > 2 and sizes[runs[-1]].sum() < max(_FEWEST_ROWS, needed / 2):
        runs[-2:] = [runs[-2] + runs[-1]]
    names = (" to ".join(dict.fromkeys([units[run[0]], units[run[-1]]])) for run in runs)
    return np.repeat(np.array(list(names), object), [len(run) for run in runs])
