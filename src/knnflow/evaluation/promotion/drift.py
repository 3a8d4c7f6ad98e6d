"""How far each column has moved between two tables."""

import math
from dataclasses import dataclass

import numpy as np

from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores.intervals import effective_size
from knnflow.model.cases import UNSEEN, Cases, Column, Floats
from knnflow.model.names import key

SHARP = 0.5
"""Half of the cases have moved. For a normal column that is a shift of 1.35 deviations."""

_UNITS_RATIO, _UNITS_DISTANCE = 1.8, 0.2
_FALSE_ALARMS = 0.001


@dataclass(frozen=True)
class Shift:
    """`distance` is the largest gap between the two distributions, from 0 to 1.

    `alarm` says what happened, when it is both too large and too sure to be chance.
    """

    column: str
    distance: float
    alarm: str | None = None


def aligned(cases: Cases, columns: tuple[Column, ...]) -> Cases:
    """The cases in another table's columns and category codes. An absent column is all missing."""
    places = {key(column.name): place for place, column in enumerate(cases.columns)}
    values = np.full((len(cases), len(columns)), np.nan)
    for target, column in enumerate(columns):
        if (place := places.get(key(column.name))) is not None:
            values[:, target] = _recoded(cases.values[:, place], cases.columns[place], column)
    return Cases(columns, values)


def shifts(before: Sample, after: Sample) -> list[Shift]:
    """Compare tables whose classes are coded alike. A change in their mix is not a shift."""
    columns, classes = before.cases.columns, len(after.target.classes)
    mixes = [np.bincount(sample.target.codes, minlength=classes) for sample in (before, after)]
    weights = (mixes[1] / np.maximum(mixes[0], 1))[before.target.codes]
    surprise = math.log(2 * len(columns) / _FALSE_ALARMS) / 2
    old_rows, new_rows = (len(sample) / effective_size(sample.units) for sample in (before, after))
    values = zip(
        columns, before.cases.values.T, aligned(after.cases, columns).values.T, strict=True
    )
    return [
        _Comparison(column, surprise, old_rows, new_rows).shift(old, weights, new)
        for column, old, new in values
    ]


@dataclass(frozen=True)
class _Comparison:
    """`old_rows` and `new_rows` are how many rows count as one patient on each side."""

    column: Column
    surprise: float
    old_rows: float
    new_rows: float

    def shift(self, old: Floats, weights: Floats, new: Floats) -> Shift:
        name, was, now = self.column.name, ~np.isnan(old), ~np.isnan(new)
        emptied = float(was.mean() - now.mean())
        if emptied >= max(SHARP, self._noise(old, new)):
            return Shift(name, emptied, f"is missing in {1 - now.mean():.0%} of the rows")
        old, weights, new = old[was], weights[was], new[now]
        distance = self._distance(old, weights, new)
        if ratio := self._change_of_units(old[old != 0], weights[old != 0], new[new != 0]):
            return Shift(
                name, distance, f"is about {ratio:.3g} times its former size, as in other units"
            )
        is_sharp = distance >= max(SHARP, self._noise(old, new))
        return Shift(name, distance, "has shifted sharply" if is_sharp else None)

    def _change_of_units(self, old: Floats, weights: Floats, new: Floats) -> float | None:
        """Zeros are left out by the caller, since they are the same in any unit."""
        needed = max(_UNITS_DISTANCE, self._noise(old, new))
        if self.column.categories is not None or self._distance(old, weights, new) < needed:
            return None
        ratio = float(np.median(np.abs(new)) / np.median(np.abs(old)))
        return ratio if max(ratio, 1 / ratio) >= _UNITS_RATIO else None

    def _distance(self, old: Floats, weights: Floats, new: Floats) -> float:
        if not len(old) or not len(new):
            return 0.0
        levels, places = np.unique(np.concatenate([old, new]), return_inverse=True)
        after = np.bincount(places[len(old) :], minlength=len(levels)) / len(new)
        distances = []
        # Wrong labels would make the weights wrong, so a shift must show without them too.
        for mass in (weights + 1e-12, np.ones(len(old))):
            gaps = np.bincount(places[: len(old)], mass, len(levels)) / mass.sum() - after
            distances.append(np.abs(gaps if self.column.categories else gaps.cumsum()).max())
        return float(min(distances))

    def _noise(self, old: Floats, new: Floats) -> float:
        """The Kolmogorov-Smirnov bound on what chance does to any of the columns."""
        spread = self.old_rows / max(len(old), 1) + self.new_rows / max(len(new), 1)
        return math.sqrt(self.surprise * spread)


def _recoded(values: Floats, source: Column, target: Column) -> Floats:
    if source.categories is None or target.categories is None:
        return values if source.categories == target.categories else np.full(len(values), np.nan)
    codes = {name.casefold(): code for code, name in enumerate(target.categories)}
    lookup = np.array([*(codes.get(name.casefold(), UNSEEN) for name in source.categories), np.nan])
    return np.asarray(lookup[np.nan_to_num(values, nan=-1).astype(np.int64)])
