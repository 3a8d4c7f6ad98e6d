"""The risk space, in which cases are near when they have a like risk for like reasons.

A case's first coordinates are its total under an additive model, and the others are what its
most telling columns each add to that total.
"""

import numpy as np

from knnflow.model.additive import BinnedRows, fit_effects
from knnflow.model.cases import Bools, Floats
from knnflow.neighbors.interpolation import UNUSED, Curves

_TOTAL_WEIGHT = 2.0
_TOTALS, _REASONS = 24, 16  # The most coordinates of each kind.


def fit_risk_space(table: BinnedRows, used: Bools, jobs: int) -> Curves:
    owners, effects = table.knots.owners, fit_effects(table, used, jobs)
    weighted = effects * np.sqrt(table.counts)[:, None]
    dimensions = np.clip(table.target.outputs - 1, 1, _TOTALS)
    totals = effects @ _leading_axes(weighted.T @ weighted)[:, :dimensions]
    scatters = table.total(table.counts[:, None, None] * totals[:, :, None] * totals[:, None])
    reasons = (totals * _leading_axes(scatters)[owners, :, 0]).sum(axis=1)
    sizes = np.trace(scatters, axis1=1, axis2=2)
    telling = np.sort(np.argsort(-sizes, kind="stable")[: min(_REASONS, used.sum())])
    own_place = np.full(len(sizes), UNUSED)
    own_place[telling] = dimensions + np.arange(len(telling))
    shared_places = np.broadcast_to(np.arange(dimensions), totals.shape)
    return Curves(
        np.column_stack([_TOTAL_WEIGHT * totals, reasons]),
        np.column_stack([shared_places, own_place[owners]]),
    )


def _leading_axes(scatter: Floats) -> Floats:
    """The eigenvectors as columns, that of the largest eigenvalue first."""
    return np.asarray(np.linalg.eigh(scatter)[1][..., ::-1])
