"""An additive model: what each value of each column adds to the log odds, or to the amount.

A number column gets a straight line and a few cosine waves, whose priors weaken as they quicken.
Each category, and the lack of a value, gets an indicator. All are curves over the same knots.
"""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Bools, Column, Floats, Ints
from knnflow.model.lazy import lazy
from knnflow.model.ridge import fit_ridge
from knnflow.model.targets import Target
from knnflow.neighbors.interpolation import UNUSED, Curves, Knots

_ROWS, _OUTCOMES = 30_000, 2_000_000  # The second bounds the rows times the classes.
_FEATURES = (100, 400)  # One for every three rows, within these bounds: the cost is their cube.
_WAVES = np.arange(1, 6)
_RANK_SHARE = 0.75  # Waves run over the ranks, mixed with the values so that tails can bend too.

_LINE, _WAVE, _MISSING, _CATEGORY = range(4)
_PRIORS = np.array([1.0, 0.15, 2.25, 2.25])  # The prior variance of each kind of feature.
_SIGNAL = 0.7  # The variance expected of the lines' sum.


@dataclass(frozen=True)
class BinnedRows:
    """Training rows as `positions` among the entries of `knots`, which stand for `columns`."""

    knots: Knots
    columns: tuple[Column, ...]
    positions: Floats
    target: Target

    @lazy
    def nearest(self) -> Ints:
        """The entry nearest to each cell, shape (rows, columns)."""
        return (self.positions + 0.5).astype(np.int64)

    @lazy
    def counts(self) -> Floats:
        """How many rows are nearest to each entry."""
        return np.bincount(self.nearest.ravel(), minlength=len(self.knots.knots)).astype(float)

    @lazy
    def is_missing(self) -> Bools:
        """Whether each entry is that of a missing value."""
        return np.asarray(np.diff(self.knots.owners, append=-1) != 0)

    @lazy
    def is_category(self) -> Bools:
        """Whether each entry is of a column of categories."""
        return np.array([c.categories is not None for c in self.columns])[self.knots.owners]

    @lazy
    def surplus(self) -> Floats:
        """The sum of the target's deviations over each entry's rows, shape (entries, outputs)."""
        entries, strata = len(self.counts), self.target.strata
        if self.target.outputs > 1:
            pairs = self.nearest * self.target.outputs + strata[:, None]
            sums = np.bincount(pairs.ravel(), minlength=entries * self.target.outputs)
        else:
            amounts = np.repeat(self.target.matrix, self.nearest.shape[1])
            sums = np.bincount(self.nearest.ravel(), amounts, entries)
        table = sums.reshape(entries, -1)
        means = table[: self.knots.starts[1]].sum(axis=0) / len(self.target)
        return np.asarray(table - self.counts[:, None] * means)

    def total(self, of_entries: Floats) -> Floats:
        """Sums over each column's entries, along the first axis."""
        return np.add.reduceat(of_entries, self.knots.starts[:-1])

    def centred(self, effects: Floats) -> Floats:
        """So that each column's average 0 over the rows, which is the effect of what none had."""
        means = self.total(self.counts[:, None] * effects) / len(self.positions)
        is_unseen = (self.counts == 0) & (self.is_category | self.is_missing)
        return np.where(is_unseen[:, None], 0, effects - means[self.knots.owners])


def bin_rows(
    knots: Knots, columns: tuple[Column, ...], positions: Floats, target: Target
) -> BinnedRows:
    """Of a large table, only as many rows as an additive model can use."""
    rows = target.informative_rows(min(_ROWS, _OUTCOMES // target.outputs))
    own = tuple(columns[place] for place in knots.columns)
    return BinnedRows(knots, own, positions[rows], target.take(rows))


def fit_effects(table: BinnedRows, used: Bools, jobs: int = 1) -> Floats:
    """The effect of each entry of the `used` columns, shape (entries, outputs), centred."""
    basis, kinds, owners, priors = _features(table, used)
    effects = np.zeros((len(table.counts), table.target.outputs))
    if len(kinds):
        groups = np.unique(owners * len(_PRIORS) + kinds, return_inverse=True)[1]
        features = basis.apply(table.positions)
        ridge = fit_ridge(features, table.target, priors, [kinds, groups], jobs=jobs)
        coefficients = np.vstack([ridge.coefficients, effects[:1]])  # The last is for UNUSED.
        for heights, places in zip(basis.heights.T, basis.places.T, strict=True):
            effects += heights[:, None] * coefficients[places]
    return table.centred(effects)


def _features(table: BinnedRows, used: Bools) -> tuple[Curves, Ints, Ints, Floats]:
    """The features as curves, with the kind, the column and the prior variance of each."""
    owners, entries = table.knots.owners, np.arange(len(table.counts))
    is_indicator = table.is_category | table.is_missing
    heights = np.where(is_indicator[:, None], np.arange(1 + len(_WAVES)) == 0, _shapes(table))
    # A feature is first named by an entry and a curve: an indicator's own, or its column's first.
    leaders = np.where(is_indicator, entries, table.knots.starts[owners])
    names = leaders[:, None] * heights.shape[1] + np.arange(heights.shape[1])
    exists = (heights != 0) & used[owners, None]
    exists[is_indicator & ((table.counts < 2) | (table.counts == len(table.target)))] = False
    entry, curve = np.divmod(np.unique(names[exists]), heights.shape[1])
    kinds = np.select(
        [table.is_missing[entry], table.is_category[entry], curve > 0], [_MISSING, _CATEGORY, _WAVE]
    )
    priors = _PRIORS[kinds] / np.maximum(curve, 1) ** 2 * _SIGNAL / used.sum()
    kept = np.arange(len(entry))
    if len(entry) > (most := int(np.clip(len(table.target) // 3, *_FEATURES))):
        stretches = np.flatnonzero(np.diff(leaders, prepend=-1))
        stretch = stretches.searchsorted(entry)
        pulls = np.column_stack(
            [
                (np.add.reduceat(h[:, None] * table.surplus, stretches) ** 2).sum(1)
                for h in heights.T
            ]
        )
        sizes = np.add.reduceat(table.counts[:, None] * heights**2, stretches)
        promise = pulls[stretch, curve] / (sizes[stretch, curve] + 4 / priors)
        kept = np.sort(np.argsort(-promise, kind="stable")[:most])
    places = np.full(heights.size, UNUSED)
    places[entry[kept] * heights.shape[1] + curve[kept]] = np.arange(len(kept))
    return Curves(heights, places[names]), kinds[kept], owners[entry[kept]], priors[kept]


def _shapes(table: BinnedRows) -> Floats:
    """The line and the waves at each knot, shape (entries, curves), centred over the rows."""
    knots, owners = table.knots, table.knots.owners
    counts = np.where(table.is_missing, 0, table.counts)
    known = table.total(counts)
    shares = counts / np.maximum(known, 1)[owners]
    lowest, highest = knots.knots[knots.starts[:-1]], knots.knots[knots.starts[1:] - 2]
    line = (knots.knots - lowest[owners]) / np.where(highest > lowest, highest - lowest, 1)[owners]
    ranks = shares.cumsum() - shares / 2 - (np.cumsum(known > 0) - (known > 0))[owners]
    scale = _RANK_SHARE * ranks + (1 - _RANK_SHARE) * line
    shapes = np.column_stack([line, 2**0.5 * np.cos(np.pi * np.outer(scale, _WAVES))])
    shapes -= table.total(shares[:, None] * shapes)[owners]
    spreads = np.sqrt(table.total(shares * shapes[:, 0] ** 2))
    shapes[:, 0] /= np.where(spreads > 0, spreads, 1)[owners]
    # Two knots leave room for a line alone, and each further one for a wave.
    return np.where(np.arange(shapes.shape[1]) < np.diff(knots.starts)[owners, None] - 2, shapes, 0)
