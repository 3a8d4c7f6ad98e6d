"""The nearest-neighbour model proper: training rows, placed in a space, that vote."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from knnflow.config.settings import VoteTies
from knnflow.model.cases import Bools, Cases, Floats, Ints
from knnflow.model.recipe import Recipe
from knnflow.model.scaling import Scaler, fit_scaler
from knnflow.model.selection import select_features
from knnflow.model.spaces import Projection, Spaces, takes_logs
from knnflow.model.targets import Labels
from knnflow.neighbors import Index, vote

SURROUNDINGS = 150
"""The wider circle of neighbours that tells a safe unanimous vote from one near the boundary."""

_BATCH = 20_000


@dataclass(frozen=True)
class Ballots:
    """What the neighbours say of some cases. Shapes are (cases, classes) or (cases,).

    `shares` is the vote of the k nearest, and `surroundings` that of the wider circle.
    `strangeness` is the decorrelated distance to the nearest row. `undirected` marks a
    case at the origin, to which every row has the same cosine distance.
    """

    shares: Floats
    surroundings: Floats
    winners: Ints
    tied: Bools
    strangeness: Floats
    undirected: Bools

    @staticmethod
    def joined(parts: "list[Ballots]") -> "Ballots":
        names = [field.name for field in fields(Ballots)]
        return Ballots(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


@dataclass(frozen=True)
class Voter:
    """`cases` holds the training rows in their original units, in the selected columns only."""

    recipe: Recipe
    vote_ties: VoteTies
    surroundings: int
    cases: Cases
    labels: Labels
    scaler: Scaler
    projection: Projection
    plain_scaler: Scaler
    decorrelation: Projection

    @cached_property
    def index(self) -> Index:
        return Index(self.place(self.cases.values), self.recipe.distance)

    def place(self, values: Floats) -> Floats:
        """The points of cases in the model's space."""
        blocks = np.array_split(values, len(values) // _BATCH + 1)
        points = np.concatenate([self.projection.apply(self.scaler.apply(rows)) for rows in blocks])
        if self.recipe.distance == "cosine":
            # The direction of a case at the training mean would be that of a rounding error.
            points[np.einsum("ij,ij->i", points, points) < 1e-18] = 0
        return points

    def consult(self, values: Floats, jobs: int = 1) -> Ballots:
        """Poll the neighbours of cases, shape (cases, selected columns)."""
        batches = np.array_split(values, len(values) // _BATCH + 1)
        return Ballots.joined([self._consult(batch, jobs) for batch in batches])

    def _consult(self, values: Floats, jobs: int) -> Ballots:
        k, points = self.recipe.k, self.place(values)
        wider, classes = self.surroundings, len(self.labels.classes)
        hood = self.index.neighbourhood(points, wider, self.labels.codes, classes, jobs)
        votes = vote(hood, [k], [self.recipe.weights], self.vote_ties)
        return Ballots(
            shares=votes.shares[0, 0],
            surroundings=vote(hood, [wider], ["linear"]).shares[0, 0],
            winners=votes.winners[0, 0].astype(np.int64),
            tied=votes.tied[0, 0],
            strangeness=self._strangeness(values, hood.rows[:, 0]),
            undirected=np.logical_and(self.recipe.distance == "cosine", ~points.any(axis=1)),
        )

    def _strangeness(self, values: Floats, nearest: Ints) -> Floats:
        # Without logs or relevance weights, either of which would hide a column in other units.
        gaps = self.plain_scaler.apply(values) - self.plain_scaler.apply(self.cases.values[nearest])
        return np.asarray(np.linalg.norm(self.decorrelation.apply(gaps), axis=1))


def fit_voter(
    selected: Cases, labels: Labels, scaler: Scaler, recipe: Recipe, vote_ties: VoteTies
) -> Voter:
    """Fit the space to columns that are already selected and a scaler that is already fitted."""
    spaces = Spaces(scaler.apply(selected.values), labels)
    projection = spaces.fit(recipe.space)
    plain_scaler = scaler
    if len(scaler.logged):
        plain_scaler = fit_scaler(selected)
        spaces = Spaces(plain_scaler.apply(selected.values), labels)
    decorrelation = spaces.fit_decorrelation()
    wider = max(recipe.k, min(SURROUNDINGS, len(selected) // 3))
    return Voter(
        recipe, vote_ties, wider, selected, labels, scaler, projection, plain_scaler, decorrelation
    )


def follow_recipe(
    cases: Cases, labels: Labels, recipe: Recipe, vote_ties: VoteTies
) -> tuple[Ints, Voter]:
    """Select, scale and fit. Returns the selected columns beside the voter that reads them."""
    columns = select_features(cases, labels, recipe.min_correlation).columns
    selected = cases.only(columns)
    scaler = fit_scaler(selected, takes_logs(recipe.space))
    return columns, fit_voter(selected, labels, scaler, recipe, vote_ties)
