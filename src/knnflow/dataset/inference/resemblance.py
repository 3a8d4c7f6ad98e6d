"""The evidence that rows are one patient's: they resemble each other more than chance allows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.util import hash_array

from knnflow.model.cases import Bools, Floats, Ints, thinned

MOST_COMPARED_COLUMNS = 40

_FEWEST_ROWS, _ROWS_PER_ROOT = 3000, 14
"""Of n rows, 14 times the root of n hold 100 patients' pairs, if each patient has two rows."""
_PAIRS_PER_VALUE, _MOST_PAIRS, _CELLS_AT_ONCE, _TINY = 3, 500, 1 << 17, 1e-9
_SMALLEST_USUAL_GAP = 0.2
"""A rare sign, which few pairs differ in, counts for no more than a common one."""


@dataclass(frozen=True)
class GapRatio:
    """How far pairs of rows differ, as a `ratio` to other pairs, and how surely it is below 1."""

    ratio: float
    z: float

    @staticmethod
    def of(gaps: Floats, others: Floats) -> "GapRatio":
        if min(len(gaps), len(others)) < 2 or not others.any():
            return GapRatio(1.0, 0.0)
        error = np.append(gaps, others).std() * math.sqrt(1 / len(gaps) + 1 / len(others))
        return GapRatio(gaps.mean() / others.mean(), (others.mean() - gaps.mean()) / (error or 1))


@dataclass(frozen=True)
class Resemblance:
    """How rows with an equal value in some column compare with rows whose values are adjacent."""

    features: GapRatio
    outcome: GapRatio
    typical_ratio: float
    """The median of the features' own ratios. A site's rows are alike in a few columns only."""
    rows_per_value: float
    explained: float
    """The rows that repeat a value, each counted by how like its fellows it is."""


@dataclass(frozen=True)
class RankedRows:
    """Some columns of some `rows`, in an order that depends on their content alone.

    `values` has shape (rows, columns), with the outcome last. A number is given as its rank, from
    0 to 1, so that neither units nor wild cells matter. Equal rows have equal `keys`.
    """

    names: tuple[str, ...]
    is_category: Bools
    rows: Ints
    keys: Ints
    values: Floats

    @staticmethod
    def of(
        columns: Mapping[str, Floats], categories: Sequence[bool], everyone: bool = False
    ) -> "RankedRows":
        *features, outcome = columns.values()
        keys = _row_keys(features, len(outcome))
        count = max(_FEWEST_ROWS, int(_ROWS_PER_ROOT * math.sqrt(len(keys))))
        rows = _drawn(keys, outcome, len(keys) if everyone else count)
        values = np.column_stack([_ranks(cells[rows]) for cells in columns.values()])
        return RankedRows(tuple(columns), np.array(categories), rows, keys[rows], values)

    def one_of_each(self, groups: Ints) -> "RankedRows":
        """The first row of each group. `groups` has an entry for each of the table's rows."""
        return self._take(np.sort(np.unique(groups[self.rows], return_index=True)[1]))

    def without_repeats(self) -> "RankedRows":
        return self._take(np.unique(self.keys, return_index=True)[1])

    def gaps(self, one: Ints, other: Ints, columns: slice = slice(None)) -> Floats:
        """How far each pair of rows differs in each column, or NaN where a value is missing."""
        gaps = np.abs(self.values[one, columns] - self.values[other, columns])
        return np.where(self.is_category[columns], np.sign(gaps), gaps)

    def resemblance(self, name: str, codes: Floats) -> Resemblance:
        """`codes` has an entry for each of these rows, and puts the column's values in order."""
        order = np.argsort(codes, kind="stable")[: np.count_nonzero(~np.isnan(codes))]
        is_equal = codes[order[1:]] == codes[order[:-1]]
        places = np.arange(len(is_equal))
        # A few pairs for each value, or a crowd of zeros would outweigh all other values.
        since_change = places - np.maximum.accumulate(np.where(is_equal, -1, places))
        equal, adjacent = (
            self.gaps(order[pairs], order[pairs + 1])
            for pairs in (
                thinned(places[is_equal & (since_change <= _PAIRS_PER_VALUE)], _MOST_PAIRS),
                thinned(places[~is_equal], _MOST_PAIRS),
            )
        )
        others = [place for place, other in enumerate(self.names[:-1]) if other != name]
        near, far = ((gaps / self._usual_gaps)[:, others] for gaps in (equal, adjacent))
        ratios = _known((_mean(near, axis=0) + _TINY) / (_mean(far, axis=0) + _TINY))
        near, far = _known(_mean(near, axis=1)), _known(_mean(far, axis=1))
        outcomes = equal[:, -1] / self._usual_gaps[-1]
        unlike = sum(known.mean() if len(known) else 1 for known in (near, _known(outcomes)))
        return Resemblance(
            features=GapRatio.of(near, far),
            outcome=GapRatio.of(_known(equal[:, -1]), _known(adjacent[:, -1])),
            typical_ratio=float(np.median(ratios)) if len(ratios) else 1.0,
            rows_per_value=len(order) / (1 + (~is_equal).sum()),
            explained=is_equal.sum() * (2 - unlike),
        )

    def most_promising(self, columns: Sequence[Floats], count: int) -> Ints:
        """A quick first look at many columns, judged by the outcome and two features."""
        if len(columns) <= count:
            return np.arange(len(columns))
        few, gains = np.nan_to_num(self.values[:, -3:], nan=0.5).sum(axis=1), []
        step = max(1, _CELLS_AT_ONCE // len(self.rows))
        for start in range(0, len(columns), step):
            codes = np.array([column[self.rows] for column in columns[start : start + step]])
            order = np.argsort(codes, axis=1)
            ordered = np.take_along_axis(codes, order, axis=1)
            is_equal = ordered[:, 1:] == ordered[:, :-1]
            gaps = np.abs(np.diff(few[order]))
            gained = ((gaps.mean() - gaps) * is_equal).sum(axis=1)
            gains.append(gained / np.sqrt(1 + is_equal.sum(axis=1)))
        return np.argsort(-np.concatenate(gains), kind="stable")[:count]

    @cached_property
    def _usual_gaps(self) -> Floats:
        strangers = thinned(np.arange(len(self.rows) - 1), _MOST_PAIRS // 2)
        gaps = _mean(self.gaps(strangers, strangers + 1), axis=0)
        return np.asarray(np.fmax(gaps, _SMALLEST_USUAL_GAP))

    def _take(self, kept: Ints) -> "RankedRows":
        return replace(self, rows=self.rows[kept], keys=self.keys[kept], values=self.values[kept])


def _row_keys(columns: Sequence[Floats], rows: int) -> Ints:
    keys = np.zeros(rows, np.uint64)
    for cells in columns:
        keys ^= keys >> np.uint64(29)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys += cells.view(np.uint64)
    return np.asarray(hash_array(keys).view(np.int64))


def _drawn(keys: Ints, outcome: Floats, count: int) -> Ints:
    """Rows as if drawn at random, though only their content decides which."""

    def lowest(lots: Ints) -> Ints:
        rows = np.argpartition(lots, count)[:count] if count < len(lots) else np.arange(len(lots))
        return rows[np.argsort(lots[rows])]

    rows = lowest(keys)
    if (np.diff(keys[rows]) != 0).all():
        return rows
    # Equal rows must not stand together, or they would make any column's values seem to.
    cases = _row_keys([keys.view(np.float64), outcome], len(keys))
    return lowest(
        hash_array(cases + pd.Series(cases).groupby(cases).cumcount().to_numpy()).view(np.int64)
    )


def _ranks(values: Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    known = ~np.isnan(values)
    return np.where(known, (counts.cumsum() - counts / 2)[places] / max(known.sum(), 1), np.nan)


def _mean(gaps: Floats, axis: int) -> Floats:
    counts = (~np.isnan(gaps)).sum(axis=axis)
    return np.asarray(np.nansum(gaps, axis=axis) / np.where(counts, counts, np.nan))


def _known(gaps: Floats) -> Floats:
    return gaps[~np.isnan(gaps)]
