"""One point of the grid. No numeric library is imported, since listings read these."""

from dataclasses import dataclass

from knnflow.config.settings import Distance, Weights

_VOTES = {"uniform": "equal votes", "distance": "1/distance votes", "linear": "linear votes"}


@dataclass(frozen=True)
class Recipe:
    k: int
    distance: Distance
    weights: Weights
    min_correlation: float
    space: str

    @property
    def neighbours(self) -> str:
        return f"k = {self.k}, {self.distance} distance, {_VOTES[self.weights]}"

    def __str__(self) -> str:
        return (
            f"{self.neighbours}, {self.space} space, minimum correlation {self.min_correlation:g}"
        )


@dataclass(frozen=True)
class Member(Recipe):
    """A recipe in the panel, with its share of the vote."""

    weight: float
