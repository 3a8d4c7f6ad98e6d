"""How far each column has moved between two tables."""

import math
from dataclasses import dataclass

import numpy as np

from knnflow.evaluation.promotion.alignment import aligned
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores.intervals import effective_size
from knnflow.model.cases import Column, Floats, Ints
from knnflow.model.names import words_in
from knnflow.model.targets import Amounts

SHARP = 0.5
"""Half of the cases have moved. For a normal column that is a shift of 1.35 deviations."""

_UNITS_RATIO, _UNITS_DISTANCE = 1.8, 0.2
_FALSE_ALARMS, _MOST_COMPARED = 0.001, 500
_YEARS = (1900, 2100)
_PERIODS = frozenset({"year", "season", "quarter", "month", "week", "period"})


@dataclass(frozen=True)
class Shift:
    """How far one column has moved between two tables.

    `distance` is the largest gap between the two distributions, from 0 to 1.
    `alarm` says what happened, when it is both too large and too sure to be chance.
    """

    column: str
    distance: float
    alarm: str | None = None


def shifts(before: Sample, after: Sample, is_part: bool = False) -> list[Shift]:
    """Compare tables whose classes are coded alike. A change in their mix is not a shift.

    `is_part` says that `after` holds only the latest rows of its table.
    """
    columns, classes = before.cases.columns, before.target.outputs + after.target.outputs
    mixes = [np.bincount(s.target.strata, minlength=classes) for s in (before, after)]
    weights = np.ones(len(before))
    if not isinstance(before.target, Amounts):
        weights = (mixes[1] / np.maximum(mixes[0], 1))[before.target.strata]
    in_file_order = np.argsort(before.rows)
    olds, news = before.cases.values[in_file_order].T, aligned(after.cases, columns).values.T
    comparison, weights = _Comparison.of(before, after, len(columns)), weights[in_file_order]
    found = [Shift(column.name, 0.0) for column in columns]
    for place in _likeliest_to_have_moved(olds, news):
        column, old = columns[place], olds[place]
        may_move = is_part and _comes_in_turns(column, old)
        found[place] = comparison.shift(column, old, weights, news[place], may_move)
    return found


def target_shift(name: str, before: Sample, after: Sample) -> Shift | None:
    """How far an amount has moved. Classes have no such measure."""
    if not (isinstance(before.target, Amounts) and isinstance(after.target, Amounts)):
        return None
    old, new = before.target.values, after.target.values
    return _Comparison.of(before, after, 1).shift(Column(name), old, np.ones(len(old)), new)


@dataclass(frozen=True)
class _Comparison:
    """The test of whether a column has moved by more than chance.

    `old_rows` and `new_rows` are how many rows count as one patient on each side.
    `surprise` is minus the logarithm of the chance that one column may have of a false alarm.
    """

    surprise: float
    old_rows: float
    new_rows: float

    @staticmethod
    def of(before: Sample, after: Sample, columns: int) -> "_Comparison":
        rows = (len(sample) / effective_size(sample.units) for sample in (before, after))
        return _Comparison(math.log(2 * columns / _FALSE_ALARMS), *rows)

    def shift(
        self, column: Column, old: Floats, weights: Floats, new: Floats, may_move: bool = False
    ) -> Shift:
        name, was, now = column.name, ~np.isnan(old), ~np.isnan(new)
        emptied = float(was.mean() - now.mean())
        if emptied >= max(SHARP, self._noise(old, new)):
            return Shift(name, emptied, f"is missing in {1 - now.mean():.0%} of the rows")
        old, weights, new = old[was], weights[was], new[now]
        if not len(old) or not len(new):
            return Shift(name, 0.0)
        is_number = column.categories is None
        distance = _distance(old, weights, new, is_number)
        if is_number and _keeps_time(old, new):
            return Shift(name, distance)
        # Zeros are the same in any unit.
        if is_number and (
            alarm := self._other_units(old[old != 0], weights[old != 0], new[new != 0], may_move)
        ):
            return Shift(name, distance, alarm)
        is_sharp = distance >= max(SHARP, self._noise(old, new)) and not may_move
        return Shift(name, distance, "has shifted sharply" if is_sharp else None)

    def _other_units(self, old: Floats, weights: Floats, new: Floats, may_move: bool) -> str | None:
        if not len(old) or not len(new):
            return None
        sizes, new_sizes = np.abs(old), np.abs(new)
        far = (new_sizes > _UNITS_RATIO * sizes.max()) | (new_sizes < sizes.min() / _UNITS_RATIO)
        ratio = float(np.median(new_sizes) / np.median(sizes))
        if max(ratio, 1 / ratio) >= _UNITS_RATIO:
            beyond = (sizes - np.median(new_sizes)) * (ratio - 1) >= 0
            share = max(beyond.mean(), np.average(beyond, weights=weights + 1e-12))
            has_moved = _distance(old, weights, new, True) >= max(
                _UNITS_DISTANCE, self._noise(old, new)
            )
            is_unlikely = self._is_unlikely(math.ceil(len(new) / 2), len(new), share, len(old))
            if (has_moved or is_unlikely) and (far.any() or not may_move):
                return f"is about {ratio:.3g} times its former size, as in other units"
        if self._is_unlikely(int(far.sum()), len(new), 0, len(old)):
            return "lies far outside its former range in several rows, as in other units"
        return None

    def _is_unlikely(self, count: int, among: int, share: float, old: int) -> bool:
        """Whether so many new rows would seldom lie where this share of the old rows do.

        It is Chernoff's bound, by patients, and serves where there are too few rows for `_noise`.
        """
        chance, found = share + 2 * self.old_rows / old, count / among
        if found <= chance or count / self.new_rows < 3:
            return False
        rest = (1 - found) * math.log((1 - found) / (1 - chance)) if found < 1 else 0
        return among / self.new_rows * (found * math.log(found / chance) + rest) > self.surprise

    def _noise(self, old: Floats, new: Floats) -> float:
        """The Kolmogorov-Smirnov bound on what chance does to any of the columns."""
        spread = self.old_rows / max(len(old), 1) + self.new_rows / max(len(new), 1)
        return math.sqrt(self.surprise / 2 * spread)


def _likeliest_to_have_moved(olds: Floats, news: Floats) -> Ints:
    """By a quick look at their means and gaps. Both arrays have shape (columns, rows)."""
    old, new = (np.ma.masked_invalid(values) for values in (olds, news))
    moved = np.abs(new.mean(axis=1) - old.mean(axis=1)) / (old.std(axis=1) + 1e-100)
    emptied = np.isnan(news).mean(axis=1) - np.isnan(olds).mean(axis=1)
    return np.argsort(-(moved.filled(0) + emptied / SHARP), kind="stable")[:_MOST_COMPARED]


def _distance(old: Floats, weights: Floats, new: Floats, is_ordered: bool) -> float:
    levels, places = np.unique(np.concatenate([old, new]), return_inverse=True)
    after = np.bincount(places[len(old) :], minlength=len(levels)) / len(new)
    distances = []
    # Wrong labels would make the weights wrong, so a shift must show without them too.
    for mass in (weights + 1e-12, np.ones(len(old))):
        gaps = np.bincount(places[: len(old)], mass, len(levels)) / mass.sum() - after
        distances.append(np.abs(gaps.cumsum() if is_ordered else gaps).max())
    return float(min(distances))


def _keeps_time(old: Floats, new: Floats) -> bool:
    """Whether it holds years, or goes on from where it left off, as the days of a study do."""
    low, high = min(old.min(), new.min()), max(old.max(), new.max())
    if _YEARS[0] <= low and high <= _YEARS[1] and not (np.append(old, new) % 1).any():
        return True
    step = new.min() - old.max()
    return (
        len(np.unique(old)) > 2
        and bool(0 <= step <= max(1, np.ptp(old) / 10))
        and not (new % 1).any()
    )


def _comes_in_turns(column: Column, old: Floats) -> bool:
    """Whether one export is bound to hold few of its values, as of a month or a batch."""
    if _PERIODS.intersection(words_in(column.name)):
        return True
    as_next = np.mean(old[1:] == old[:-1])
    return bool(as_next > 0.9 and np.mean(old == np.roll(old, len(old) // 2)) < 0.5)
