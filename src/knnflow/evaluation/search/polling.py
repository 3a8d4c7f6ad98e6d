"""Every candidate of the grid on one fold, with one search for all that can share it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from knnflow.config.settings import Distance, VoteTies, Weights
from knnflow.evaluation.folds import Fold
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.search.criteria import criteria
from knnflow.evaluation.search.grid import Grid, Setup
from knnflow.model.cases import Cases, Floats
from knnflow.model.forest import SEARCH_TREES
from knnflow.model.panel import Ballots
from knnflow.model.recipe import Member, Recipe, View
from knnflow.model.scaling import fit_scalers, scaling_of
from knnflow.model.selection import select_features
from knnflow.model.spaces import Space, SpaceFitter, build_index, snapped
from knnflow.model.targets import Target
from knnflow.neighbors import Neighbourhood
from knnflow.neighbors.forest import ForestNeighbourhood

_SHARES_AT_ONCE = 4_000_000

Hoods = dict[Distance, Neighbourhood | ForestNeighbourhood]


@dataclass(frozen=True)
class Poll:
    """The neighbours that one fold's held-out rows have under each setup.

    They take less room than every candidate's votes, which can be counted from them again.
    `target` is that of the training rows, and `truth` that of the held-out ones. `tally` holds
    each candidate's accuracy, then the terms of the score that ranks it.
    """

    hoods: dict[View, Hoods]
    target: Target
    truth: Target
    vote_ties: VoteTies
    tally: Floats

    def estimates(self, recipes: Sequence[Recipe]) -> Iterator[tuple[Recipe, Floats]]:
        """Each of shape (held-out rows, outputs). Those that differ only in k share one count."""
        alike: dict[tuple[View, Distance, Weights], list[Recipe]] = {}
        for recipe in sorted(recipes, key=lambda recipe: recipe.k):
            alike.setdefault((recipe.view, recipe.distance, recipe.weights), []).append(recipe)
        for (view, distance, weights), own in alike.items():
            votes = self.hoods[view][distance].vote([recipe.k for recipe in own], [weights])
            yield from zip(
                own, self.target.ballots(votes.shares[0])[..., : self.target.outputs], strict=True
            )

    def ballots(self, members: Sequence[Member]) -> Ballots:
        votes = [
            self.hoods[m.view][m.distance].vote([m.k], [m.weights], self.vote_ties) for m in members
        ]
        return Ballots.blended(members, votes, self.target)


def poll(sample: Sample, fold: Fold, grid: Grid, jobs: int) -> Poll:
    """Fit every space on a fold's training rows, and let them vote on its held-out rows."""
    # Held-out rows follow the training rows, so that each transform is applied in one call.
    cases = sample.cases.take(np.concatenate([fold.train, fold.test]))
    target, truth = sample.target.take(fold.train), sample.target.take(fold.test)
    hoods = dict(_neighbourhoods(cases, target, grid, jobs))
    tallies: dict[int, Floats] = {}
    for setup in grid.setups:
        if id(hood := hoods[setup.view][setup.distance]) not in tallies:
            tallies[id(hood)] = _tally(hood, setup, target, truth, grid)
    tally = np.concatenate([tallies[id(hoods[s.view][s.distance])] for s in grid.setups])
    return Poll(hoods, target, truth, grid.search.vote_ties, tally)


def _neighbourhoods(
    cases: Cases, target: Target, grid: Grid, jobs: int
) -> Iterator[tuple[View, Hoods]]:
    """Fit on the leading cases, which `target` covers, and search for the rest."""
    train = slice(len(target))
    selection = select_features(cases.take(train), target, grid.views)
    selected = cases.only(selection.columns)
    scalers = fit_scalers(selected.take(train), selection, grid.views)
    for scaling, alike in itertools.groupby(grid.setups, lambda s: scaling_of(s.view.space)):
        scaled, found = scalers[scaling].apply(selected.values), {}
        fitter = SpaceFitter(
            scalers[scaling], scaled[train], selected.columns, target, SEARCH_TREES
        )
        for view, group in itertools.groupby(alike, lambda setup: setup.view):
            read, setups = selection.read_by([view]), list(group)
            # Two minimums often keep the same columns.
            if (key := (view.space, len(read), *(s.distance for s in setups))) not in found:
                space = fitter.fit(view.space, read, jobs)
                found[key] = _search(space, space.apply(scaled), target, setups, jobs)
            yield view, found[key]


def _search(space: Space, points: Floats, target: Target, setups: list[Setup], jobs: int) -> Hoods:
    hoods: Hoods = {}
    for setup in setups:
        _, distance = setup.search
        if distance not in hoods:
            index = build_index(space, points[: len(target)], distance, target)
            queries = snapped(points[len(target) :], distance)
            hoods[distance] = index.neighbourhood(queries, setup.ks, jobs)
        if setup.distance != distance:
            hood = hoods[distance]
            hoods[setup.distance] = hood.squared() if isinstance(hood, Neighbourhood) else hood
    return hoods


def _tally(
    hood: Neighbourhood | ForestNeighbourhood,
    setup: Setup,
    target: Target,
    truth: Target,
    grid: Grid,
) -> Floats:
    weights, cases = setup.weights, len(truth)
    step, parts = max(1, _SHARES_AT_ONCE // (cases * truth.outputs * len(weights))), []
    for start in range(0, len(setup.ks), step):
        ks = setup.ks[start : start + step]
        votes = hood.vote(ks, weights, grid.search.vote_ties)
        estimates = target.ballots(votes.shares)[..., : truth.outputs].reshape(
            -1, cases, truth.outputs
        )
        terms = criteria(grid.search.score, estimates, votes.winners.reshape(-1, cases), truth)
        parts.append(terms.reshape(len(weights), len(ks), -1))
    return np.concatenate(parts, axis=1).reshape(len(weights) * len(setup.ks), -1)
