"""The forest space, in which cases are near when many random trees put them together.

Trees split on one column after another, so this space sees interactions that a sum cannot.
"""

from dataclasses import dataclass

import numpy as np

from knnflow.model.additive import BinnedRows
from knnflow.model.cases import Bools, Floats
from knnflow.model.targets import Target
from knnflow.neighbors.growing import BINS, Trees, grow_trees
from knnflow.neighbors.interpolation import UNUSED, Curves

SEARCH_TREES = 48  # A search's many forests only rank candidates, and their errors average out.
_TREES, _ROWS_IN_ALL = (96, 400), 2_000_000  # More trees are steadier, and large ones cost more.
_CATEGORY_PRIOR = 10  # A category is drawn towards the average, as if by this many rows.


@dataclass(frozen=True)
class ForestSpace:
    """The `bins` into which each column's values fall, and the trees that split on them."""

    bins: Curves
    trees: Trees

    def apply(self, positions: Floats) -> Floats:
        return self.bins.apply(positions)


def fit_forest_space(
    table: BinnedRows, used: Bools, positions: Floats, target: Target, trees: int | None, jobs: int
) -> ForestSpace:
    """The trees draw on all training rows, whose `positions` and `target` are given."""
    trees = trees or int(np.clip(_ROWS_IN_ALL // len(target), *_TREES))
    places = np.where(used, used.cumsum() - 1, UNUSED)[table.knots.owners]
    bins = Curves(_bins(table)[:, None], places[:, None])
    return ForestSpace(bins, grow_trees(bins.apply(positions), target.electorate, trees, jobs))


def _bins(table: BinnedRows) -> Floats:
    """A number's bin is its knot's. A missing one has bin 0, or the median's if no row had one."""
    starts, owners = table.knots.starts, table.knots.owners
    bins = np.arange(len(owners)) - starts[owners] + 1.0
    below_median = table.counts.cumsum() < (owners + 0.5) * len(table.target)
    medians = 1 + table.total(below_median.astype(float))
    bins[table.is_missing] = np.where(table.counts[table.is_missing] > 0, 0, medians)
    for place, column in enumerate(table.columns):
        if column.categories is not None:
            entries = slice(starts[place], starts[place + 1])
            bins[entries] = _ranked(table.surplus[entries], table.counts[entries])
    return np.minimum(bins, BINS - 1)


def _ranked(surplus: Floats, counts: Floats) -> Floats:
    """Categories in the order of their outcomes, so that one cut can part the low from the high."""
    means = surplus / (counts + _CATEGORY_PRIOR)[:, None]
    leanings = means @ np.linalg.svd(np.sqrt(counts)[:, None] * means, full_matrices=False)[2][0]
    leanings = np.round(leanings / (np.abs(leanings).max() or 1), 9)
    leanings *= np.sign(leanings[np.argmax(leanings != 0)])  # An axis has no sign of its own.
    distinct, ranks = np.unique(leanings, return_inverse=True)
    return np.asarray(ranks * min(1, (BINS - 1) / len(distinct)), float)
