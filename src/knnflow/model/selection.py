"""Choosing input columns by the size of their correlation with the target."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Cases, Floats, Ints
from knnflow.model.encoding import encoded
from knnflow.model.quantiles import without_blunders
from knnflow.model.recipe import View
from knnflow.model.targets import Target

CONSTANT = -1.0
"""Stands for the correlation of a column that does not vary, which no minimum keeps."""

MAX_LEARNED = 256
"""A space that is learned from the target reads only this many of the strongest columns."""


@dataclass(frozen=True)
class Selection:
    """The selected `columns`, and the `correlations` of all."""

    columns: Ints
    correlations: Floats

    def read_by(self, views: Iterable[View]) -> Ints:
        """The places, among the selected columns, of those that any of the views reads."""
        return _read_by(views, self.correlations[self.columns])


def select_features(cases: Cases, target: Target, views: Iterable[View]) -> Selection:
    strengths = correlations(cases, target)
    return Selection(_read_by(views, strengths), strengths)


def correlations(cases: Cases, target: Target) -> Floats:
    """The size of each column's Pearson's r or, with over two classes, its correlation ratio.

    A column of categories counts as its strongest category.
    """
    owners, features = encoded(cases)
    explained, total = target.explained(without_blunders(features))
    ratios = np.where(total > 0, np.sqrt(explained / np.where(total > 0, total, 1)), CONSTANT)
    strongest = np.full(len(cases.columns), CONSTANT)
    np.maximum.at(strongest, owners, ratios)
    # One value and gaps are not constant: being missing may tell something.
    constant = np.flatnonzero(strongest == CONSTANT)
    gaps = np.isnan(cases.values[:, constant])
    strongest[constant[gaps.any(axis=0) & ~gaps.all(axis=0)]] = 0
    return strongest


def is_learned(space: str) -> bool:
    return space.removeprefix("log-") not in ("standard", "pca")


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
