"""The grid's results over all folds, best first."""

from functools import cached_property
from typing import get_args

import numpy as np

from knnflow.config.settings import Distance, Weights
from knnflow.config.training import Score, Space
from knnflow.errors import InputError
from knnflow.evaluation.search.criteria import ratio
from knnflow.model.cases import Floats, Ints
from knnflow.model.recipe import Recipe

_SPACES, _WEIGHTS, _DISTANCES = get_args(Space), get_args(Weights), get_args(Distance)


class Leaderboard:
    """Each candidate's score. Higher is better throughout, so losses are negated.

    `scores`, `accuracies`: shape (recipes,). `fold_scores`: shape (folds, recipes).
    """

    def __init__(self, recipes: list[Recipe], score: Score | None, tallies: list[Floats]) -> None:
        stacked = np.stack(tallies)
        self.recipes, self.score = recipes, score
        self.scores = _known_mean(_known_mean(stacked[..., 1:], axis=0), axis=1)
        self.accuracies: Floats = stacked[..., 0].mean(axis=0)
        self.fold_scores = _known_mean(stacked[..., 1:], axis=2)
        if np.isnan(self.scores).all():
            raise InputError(
                f"No fold holds the outcomes that {score} needs. Use fewer folds or another score."
            )

    @cached_property
    def standings(self) -> Floats:
        """The scores without their unit, so that one tolerance can say which of them tie."""
        return np.asarray(self.scores / (np.nanmax(np.abs(self.scores)) or 1))

    @property
    def best(self) -> int:
        """The place of the winner: the simplest of those that only rounding sets apart."""
        leaders = np.flatnonzero(self.standings >= np.nanmax(self.standings) - 1e-12)
        return int(min(leaders, key=lambda place: _complexity(self.recipes[place])))

    @cached_property
    def order(self) -> Ints:
        """The places of the recipes, best first."""
        best, rounded = self.best, np.round(self.standings, 12).tolist()
        keys = [(i != best, -rounded[i], _complexity(r)) for i, r in enumerate(self.recipes)]
        return np.array(sorted(range(len(keys)), key=keys.__getitem__))

    @property
    def search_leaders(self) -> list[Recipe]:
        """The best candidate of each search, best first.

        Those that tie, as when two minimum correlations keep the same columns, count once.
        """
        leaders: dict[object, int] = {}
        for place in self.order.tolist():
            leaders.setdefault(self.recipes[place].search, place)
        distinct: dict[object, Recipe] = {}
        for place in leaders.values():
            distinct.setdefault(
                (self.recipes[place].space, self.scores[place]), self.recipes[place]
            )
        return list(distinct.values())

    @property
    def spreads(self) -> Floats:
        """The standard deviation of each recipe's score over the folds."""
        deviations = self.fold_scores - _known_mean(self.fold_scores, axis=0)
        return np.sqrt(_known_mean(deviations**2, axis=0))


def _complexity(recipe: Recipe) -> tuple[float, ...]:
    """A plainer space, fewer columns and more neighbours each make a simpler model."""
    return (
        _SPACES.index(recipe.space),
        -recipe.min_correlation,
        -recipe.k,
        _WEIGHTS.index(recipe.weights),
        _DISTANCES.index(recipe.distance),
    )


def _known_mean(values: Floats, axis: int) -> Floats:
    return ratio(np.nansum(values, axis=axis), (~np.isnan(values)).sum(axis=axis))
