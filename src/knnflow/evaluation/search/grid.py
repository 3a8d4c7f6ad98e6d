"""The candidates of a search, grouped by the neighbours that they share."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

from knnflow.config.settings import Distance, Weights
from knnflow.config.training import Search, Space
from knnflow.model.recipe import Recipe, View, searched_by
from knnflow.model.scaling import scaling_of
from knnflow.model.selection import is_learned


@dataclass(frozen=True)
class Axes:
    """What is tried in a space, unless the settings say otherwise."""

    k: tuple[int, ...]
    distances: tuple[Distance, ...]
    weights: tuple[Weights, ...]
    min_correlations: tuple[float, ...]


PLAIN_AXES = Axes(
    k=(1, 3, 5, 7, 9, 11, 15, 19, 25, 31, 45),
    distances=("euclidean", "sqeuclidean", "manhattan", "cosine"),
    weights=("uniform", "distance", "linear"),
    min_correlations=(0.0, 0.2),
)
# A space that is learned from the target finds out for itself which columns to ignore.
_LEARNED_AXES = replace(PLAIN_AXES, distances=PLAIN_AXES.distances[:3], min_correlations=(0.0,))
STEADY_SPACES = {
    "risk": Axes((5, 15, 45, 135, 400), ("euclidean",), ("linear",), (0.0,)),
    "forest": Axes((3, 10, 30, 100), ("euclidean",), ("uniform",), (0.0,)),
}
"""The spaces that suit noisy outcomes, where a case needs many neighbours."""

SPACES: tuple[Space, ...] = (
    "standard",
    "discriminant",
    "log-local",
    "log-blended",
    "risk",
    "forest",
)
_FOREST_CLASSES, _STANDARD_COLUMNS = 32, 1_000


def default_spaces(columns: int, classes: int) -> tuple[Space, ...]:
    """Each node of a forest counts every class, and plain z-scores drown in very many columns."""
    unsuited = {"forest": classes > _FOREST_CLASSES, "standard": columns > _STANDARD_COLUMNS}
    return tuple(space for space in SPACES if not unsuited.get(space))


@dataclass(frozen=True)
class Setup:
    """Candidates that have the same neighbours, and differ in how many vote and how."""

    view: View
    distance: Distance
    weights: tuple[Weights, ...]
    ks: tuple[int, ...]

    @property
    def search(self) -> tuple[View, Distance]:
        return self.view, searched_by(self.distance)

    @property
    def recipes(self) -> list[Recipe]:
        axes = itertools.product(self.weights, self.ks)
        return [Recipe(k, self.distance, weights, *self.view) for weights, k in axes]


@dataclass(frozen=True)
class Grid:
    """All candidates. Setups that share a scaler, a space or a search stand together."""

    setups: tuple[Setup, ...]
    search: Search

    @staticmethod
    def of(search: Search) -> "Grid":
        setups = []
        for space in search.spaces or SPACES:
            own = STEADY_SPACES.get(space, _LEARNED_AXES if is_learned(space) else PLAIN_AXES)
            distances, weights = search.distances or own.distances, search.weights or own.weights
            if space == "forest":  # Its trees measure no distance, and weigh in their own way.
                distances, weights = distances[:1], weights[:1]
            for minimum in search.min_correlations or own.min_correlations:
                view, ks = View(minimum, space), tuple(sorted(search.k or own.k))
                setups += [Setup(view, distance, weights, ks) for distance in distances]
        setups.sort(key=lambda setup: (scaling_of(setup.view.space), setup.view.min_correlation))
        return Grid(tuple(setups), search)

    def within(self, rows: int) -> "Grid":
        """Without the ks that this many training rows cannot supply."""
        setups = (
            replace(s, ks=tuple(k for k in s.ks if k <= rows) or (rows,)) for s in self.setups
        )
        return replace(self, setups=tuple(setups))

    @property
    def linear(self) -> "Grid":
        """Without the steady spaces, which are few and are never screened out."""
        return replace(
            self, setups=tuple(s for s in self.setups if s.view.space not in STEADY_SPACES)
        )

    @cached_property
    def views(self) -> list[View]:
        return list(dict.fromkeys(setup.view for setup in self.setups))

    @cached_property
    def recipes(self) -> list[Recipe]:
        return [recipe for setup in self.setups for recipe in setup.recipes]
