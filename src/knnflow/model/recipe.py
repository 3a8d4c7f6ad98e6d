"""One point of the grid. No numeric library is imported, since listings read these."""

from dataclasses import dataclass
from typing import NamedTuple

from knnflow.config.settings import Distance, Weights

_VOTES = {"uniform": "equal votes", "distance": "1/distance votes", "linear": "linear votes"}


def searched_by(distance: Distance) -> Distance:
    """Squared Euclidean distance has the neighbours of Euclidean distance."""
    return "euclidean" if distance == "sqeuclidean" else distance


class View(NamedTuple):
    """The part of a recipe that decides where cases lie: in which space, by which columns."""

    min_correlation: float
    space: str


@dataclass(frozen=True)
class Recipe:
    """One candidate: which rows are a case's neighbours, and how they vote."""

    k: int
    distance: Distance
    weights: Weights
    min_correlation: float
    space: str

    @property
    def view(self) -> View:
        return View(self.min_correlation, self.space)

    @property
    def search(self) -> tuple[View, Distance]:
        """What decides who the neighbours are."""
        return self.view, searched_by(self.distance)

    @property
    def neighbours(self) -> str:
        if self.space == "forest":
            return f"k = {self.k} in each tree"
        return f"k = {self.k}, {self.distance} distance, {_VOTES[self.weights]}"

    def __str__(self) -> str:
        return (
            f"{self.neighbours}, {self.space} space, minimum correlation {self.min_correlation:g}"
        )


@dataclass(frozen=True)
class Member(Recipe):
    """A recipe in the panel, with its share of the vote."""

    weight: float

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.k, self.distance, self.weights, self.min_correlation, self.space)
