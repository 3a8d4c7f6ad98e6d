"""Choosing input columns by the size of their correlation with the label."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Cases, Floats, Ints
from knnflow.model.encoding import encoded
from knnflow.model.targets import Labels
from knnflow.neighbors.columns import moments

CONSTANT = -1.0
"""Stands for the correlation of a column that does not vary, which no minimum keeps."""


@dataclass(frozen=True)
class Selection:
    """The selected `columns`, and the `correlations` of all."""

    columns: Ints
    correlations: Floats


def select_features(cases: Cases, labels: Labels, minimum: float) -> Selection:
    strengths = correlations(cases, labels)
    return Selection(strong_enough(strengths, minimum), strengths)


def correlations(cases: Cases, labels: Labels) -> Floats:
    """The correlation ratio of each column, which for two classes is the size of Pearson's r.

    A column of categories counts as its strongest category.
    """
    owners, features = encoded(cases)
    found = moments(features, labels.codes, len(labels.classes))
    between = (1 / np.maximum(labels.counts(), 1)) @ found.class_sums**2
    varies = found.squares > 0
    ratios = np.where(varies, np.sqrt(between / np.where(varies, found.squares, 1)), CONSTANT)
    strongest = np.full(len(cases.columns), CONSTANT)
    np.maximum.at(strongest, owners, ratios)
    return strongest


def strong_enough(strengths: Floats, minimum: float) -> Ints:
    """The columns that reach the minimum correlation or, when none does, the strongest."""
    kept = np.flatnonzero(strengths >= minimum)
    return kept if len(kept) else np.array([strengths.argmax()])
