"""Every candidate of the grid on one fold, with one search for all that can share it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knnflow.config.settings import Distance
from knnflow.config.training import Search
from knnflow.evaluation.folds import Fold
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.search.criteria import CRITERIA, accuracy
from knnflow.model.cases import Cases, Floats
from knnflow.model.recipe import Recipe
from knnflow.model.scaling import fit_scaler
from knnflow.model.selection import correlations, strong_enough
from knnflow.model.spaces import Spaces, takes_logs
from knnflow.model.targets import Labels
from knnflow.neighbors import Index, Neighbourhood, vote

_SHARES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Setup:
    """The part of a recipe that decides who the neighbours are."""

    min_correlation: float
    space: str
    distance: Distance

    @property
    def searched(self) -> "Setup":
        """Squared Euclidean distance has the neighbours of Euclidean distance."""
        distance = "euclidean" if self.distance == "sqeuclidean" else self.distance
        return Setup(self.min_correlation, self.space, distance)


@dataclass(frozen=True)
class Grid:
    """Each of `setups` with each of the search's weights and each of `ks`, in that order."""

    setups: tuple[Setup, ...]
    ks: tuple[int, ...]
    search: Search

    @staticmethod
    def of(search: Search, ks: tuple[int, ...]) -> "Grid":
        """Setups that share a fit or a search stand next to each other."""
        spaces, distances = sorted(search.spaces, key=takes_logs), search.distances
        axes = itertools.product(search.min_correlations, spaces, distances)
        return Grid(tuple(itertools.starmap(Setup, axes)), tuple(sorted(ks)), search)

    @cached_property
    def recipes(self) -> list[Recipe]:
        return [
            Recipe(k, setup.distance, weights, setup.min_correlation, setup.space)
            for setup, weights, k in itertools.product(self.setups, self.search.weights, self.ks)
        ]


def tally(sample: Sample, fold: Fold, grid: Grid, jobs: int) -> Floats:
    """Shape (recipes, 1 + terms): accuracy, then the terms of the score that chooses."""
    # Held-out rows follow the training rows, so that each transform is applied in one call.
    cases = sample.cases.take(np.concatenate([fold.train, fold.test]))
    labels, truth = sample.target.take(fold.train), sample.target.take(fold.test)
    strengths = correlations(cases.take(slice(len(fold.train))), labels)
    by_columns: dict[tuple[bytes, str, Distance], Floats] = {}
    tallies = []
    for minimum, group in itertools.groupby(grid.setups, lambda setup: setup.min_correlation):
        columns, setups = strong_enough(strengths, minimum), list(group)
        keys = {setup: (columns.tobytes(), setup.space, setup.distance) for setup in setups}
        # Two minimums often keep the same columns.
        fresh = [setup for setup in setups if keys[setup] not in by_columns]
        for setup, hood in _neighbourhoods(cases.only(columns), labels, fresh, grid.ks[-1], jobs):
            by_columns[keys[setup]] = _scored(hood, truth, grid)
        tallies += [by_columns[keys[setup]] for setup in setups]
    return np.concatenate(tallies)


def _neighbourhoods(
    cases: Cases, labels: Labels, setups: list[Setup], k: int, jobs: int
) -> Iterator[tuple[Setup, Neighbourhood]]:
    """Fit on the leading cases, which `labels` covers, and search for the rest."""
    train, test = slice(len(labels.codes)), slice(len(labels.codes), None)
    for log, scaled_alike in itertools.groupby(setups, lambda setup: takes_logs(setup.space)):
        scores = fit_scaler(cases.take(train), log).apply(cases.values)
        spaces = Spaces(scores[train], labels)
        for space, placed_alike in itertools.groupby(scaled_alike, lambda setup: setup.space):
            points = spaces.fit(space).apply(scores)
            hoods: dict[Distance, Neighbourhood] = {}
            for setup in placed_alike:
                distance = setup.searched.distance
                if distance not in hoods:
                    hoods[distance] = Index(points[train], distance).neighbourhood(
                        points[test], k, labels.codes, len(labels.classes), jobs
                    )
                hood = hoods[distance]
                yield setup, hood if distance == setup.distance else hood.squared()


def _scored(hood: Neighbourhood, truth: Labels, grid: Grid) -> Floats:
    search, cases, classes = grid.search, len(truth.codes), len(truth.classes)
    step = max(1, _SHARES_AT_ONCE // (cases * classes * len(search.weights)))
    parts = []
    for start in range(0, len(grid.ks), step):
        ks = grid.ks[start : start + step]
        votes = vote(hood, ks, search.weights, search.vote_ties)
        cast = votes.shares.reshape(-1, cases, classes), votes.winners.reshape(-1, cases), truth
        right = accuracy(*cast)
        chosen = right if search.score == "accuracy" else CRITERIA[search.score](*cast)
        terms = np.concatenate([right, chosen], axis=1)
        parts.append(terms.reshape(len(search.weights), len(ks), -1))
    return np.concatenate(parts, axis=1).reshape(len(search.weights) * len(grid.ks), -1)
