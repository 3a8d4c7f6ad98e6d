"""Choosing input columns by the size of their correlation with the target."""

from collections.abc import Iterable, Sequence

import numpy as np

from knnflow.model.cases import Bools, Cases, Floats, Ints
from knnflow.model.encoding import encoded
from knnflow.model.lazy import lazy
from knnflow.model.quantiles import without_blunders
from knnflow.model.recipe import View
from knnflow.model.targets import Target

CONSTANT = -1.0
"""Stands for the correlation of a column that does not vary, which no minimum keeps."""

MAX_LEARNED = 256
"""A space that is learned from the target reads only this many of the strongest columns."""


class Selection:
    """The `columns` that any of the views reads, and the `correlations` of all."""

    def __init__(self, cases: Cases, target: Target, views: Sequence[View]) -> None:
        self._cases, self._target = cases, target
        # A view without a minimum reads every column that varies, unless there are too many.
        is_ranked = len(cases.columns) > MAX_LEARNED or any(view.min_correlation for view in views)
        self._strengths = (
            self.correlations if is_ranked else np.where(_varies(cases.values), 0, CONSTANT)
        )
        self.columns = _read_by(views, self._strengths)

    @lazy
    def correlations(self) -> Floats:
        return correlations(self._cases, self._target)

    def read_by(self, views: Iterable[View]) -> Ints:
        """The places, among the selected columns, of those that any of the views reads."""
        return _read_by(views, self._strengths[self.columns])


def select_features(cases: Cases, target: Target, views: Iterable[View]) -> Selection:
    return Selection(cases, target, list(views))


def correlations(cases: Cases, target: Target) -> Floats:
    """The size of each column's Pearson's r or, with over two classes, its correlation ratio.

    A column of categories counts as its strongest category.
    """
    owners, features = encoded(cases)
    explained, total = target.explained(without_blunders(features))
    ratios = np.where(total > 0, np.sqrt(explained / np.where(total > 0, total, 1)), CONSTANT)
    strongest = np.full(len(cases.columns), CONSTANT)
    np.maximum.at(strongest, owners, ratios)
    constant = np.flatnonzero(strongest == CONSTANT)
    strongest[constant[_varies(cases.values[:, constant])]] = 0
    return strongest


def is_learned(space: str) -> bool:
    return space.removeprefix("log-") not in ("standard", "pca")


def _varies(values: Floats) -> Bools:
    """One value and gaps count as varying, since being missing may tell something."""
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    return np.asarray((least < most) | (np.isnan(values).any(axis=0) & ~np.isnan(least)))


def _read_by(views: Iterable[View], strengths: Floats) -> Ints:
    """Each view reads the columns that reach its minimum or, when none does, the strongest."""
    count = max(
        min(int(np.count_nonzero(strengths >= minimum)), MAX_LEARNED if learned else len(strengths))
        for minimum, learned in {(view.min_correlation, is_learned(view.space)) for view in views}
    )
    if count == len(strengths):
        return np.arange(count)
    least = np.partition(strengths, -max(count, 1))[-max(count, 1)]
    kept = np.flatnonzero(strengths >= least)
    return np.sort(kept[np.argsort(-strengths[kept], kind="stable")[: max(count, 1)]])
