"""Fitting any space to scaled training rows, and searching the rows in it."""

import numpy as np

from knnflow.config.settings import Distance
from knnflow.model.additive import BinnedRows, bin_rows
from knnflow.model.cases import Column, Floats, Ints
from knnflow.model.forest import ForestSpace, fit_forest_space
from knnflow.model.lazy import lazy
from knnflow.model.linear import LinearSpaces, Projection
from knnflow.model.risk import fit_risk_space
from knnflow.model.scaling import Scaler
from knnflow.model.targets import Target
from knnflow.neighbors import Index
from knnflow.neighbors.forest import Forest
from knnflow.neighbors.interpolation import Curves, Knots

Space = Projection | Curves | ForestSpace
"""A fitted space, whose `apply` takes scaled cases to their points."""


class SpaceFitter:
    """Fits the spaces that share a scaler. `scaled` holds the training rows, as it scales them."""

    def __init__(
        self,
        scaler: Scaler | Knots,
        scaled: Floats,
        columns: tuple[Column, ...],
        target: Target,
        trees: int | None = None,
    ) -> None:
        self._scaler, self._scaled, self._columns, self._target = scaler, scaled, columns, target
        self._trees = trees
        self._linear: dict[bytes, LinearSpaces] = {}

    def fit(self, space: str, read: Ints, jobs: int) -> Space:
        """`read` gives the places of the columns that the space may read."""
        is_read = np.zeros(len(self._columns), bool)
        is_read[read] = True
        if isinstance(self._scaler, Scaler):
            if (key := read.tobytes()) not in self._linear:
                features = np.flatnonzero(is_read[self._scaler.encoder.owners])
                self._linear = {key: LinearSpaces(self._scaled, features, self._target.as_classes)}
            return self._linear[key].fit(space)
        used = is_read[self._scaler.columns]
        if space == "risk":
            return fit_risk_space(self._binned, used, jobs)
        return fit_forest_space(self._binned, used, self._scaled, self._target, self._trees, jobs)

    @lazy
    def _binned(self) -> BinnedRows:
        assert isinstance(self._scaler, Knots)
        return bin_rows(self._scaler, self._columns, self._scaled, self._target)


def build_index(
    space: Space, points: Floats | None, distance: Distance, target: Target
) -> Index | Forest:
    """What finds a query's neighbours among the training rows. A forest needs no `points`."""
    if isinstance(space, ForestSpace):
        return Forest(space.trees, target.electorate)
    assert points is not None
    return Index(snapped(points, distance), distance, target.electorate)


def snapped(points: Floats, distance: Distance) -> Floats:
    """The direction of a case at the training mean would be that of a rounding error."""
    if distance != "cosine":
        return points
    is_central = np.einsum("ij,ij->i", points, points) < 1e-18
    return np.where(is_central[:, None], 0, points) if is_central.any() else points
