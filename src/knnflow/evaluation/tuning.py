"""The whole procedure of choosing a model: the search, then calibration and thresholds."""

from dataclasses import dataclass, replace

import numpy as np

from knnflow.config.settings import VoteTies
from knnflow.evaluation.folds import Fold, first_pass, share_of, split, stratified_share
from knnflow.evaluation.grid import Grid, Setup, tally
from knnflow.evaluation.leaderboard import Leaderboard
from knnflow.evaluation.plan import SCREENING_ROWS, SHORTLIST, Plan
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.workers import Workers
from knnflow.model.decision import DecisionRule, fit_decision_rule
from knnflow.model.recipe import Recipe
from knnflow.model.voter import Ballots, follow_recipe


@dataclass(frozen=True)
class Tuning:
    """`screening` holds the whole grid's results on a sample, when only its best went on."""

    leaderboard: Leaderboard
    screening: Leaderboard | None
    rule: DecisionRule

    @property
    def recipe(self) -> Recipe:
        return self.leaderboard.recipes[self.leaderboard.best]


def tune(sample: Sample, plan: Plan, workers: Workers, folds: list[Fold] | None = None) -> Tuning:
    """Choose a recipe on held-out rows, and learn from its held-out votes how to decide."""
    folds = folds or plan.search_folds(sample)
    grid, screening = Grid.of(plan.search, plan.search.k), None
    if plan.shortcuts and len({setup.searched for setup in grid.setups}) > SHORTLIST:
        screening = _compare(sample, _screening_folds(sample, plan), grid, workers)
        grid = replace(grid, setups=_shortlist(grid, screening))
    leaderboard = _compare(sample, folds, grid, workers)
    recipe = leaderboard.recipes[leaderboard.best]
    return Tuning(
        leaderboard, screening, _fit_rule(sample, first_pass(folds), recipe, plan, workers)
    )


def poll(sample: Sample, fold: Fold, how: tuple[Recipe, VoteTies], jobs: int) -> Ballots:
    """Follow a recipe on a fold's training rows, and poll for its held-out rows."""
    train = sample.take(fold.train)
    columns, voter = follow_recipe(train.cases, train.labels, *how)
    return voter.consult(sample.cases.take(fold.test).only(columns).values, jobs)


def _compare(sample: Sample, folds: list[Fold], grid: Grid, workers: Workers) -> Leaderboard:
    # Inner folds are smaller than those that the plan checked k against.
    rows = min(len(fold.train) for fold in folds)
    grid = replace(grid, ks=tuple(k for k in grid.ks if k <= rows) or (rows,))
    return Leaderboard(grid.recipes, grid.search.score, workers.map(tally, sample, folds, grid))


def _screening_folds(sample: Sample, plan: Plan) -> list[Fold]:
    share = min(share_of(sample.labels, SCREENING_ROWS), 2 * SCREENING_ROWS / len(sample))
    rows = stratified_share(sample.labels.codes, share)
    return [fold.within(rows) for fold in split(sample.take(rows), plan.count, 1, plan.seed)]


def _shortlist(grid: Grid, screening: Leaderboard) -> tuple[Setup, ...]:
    """The best setups, of which those that kept the same columns, and so tie, count once."""
    best: dict[Setup, float] = {}
    for place in screening.order:
        recipe = screening.recipes[place]
        setup = Setup(recipe.min_correlation, recipe.space, recipe.distance).searched
        best.setdefault(setup, float(screening.scores[place]))
    distinct: dict[tuple[str, str, float], Setup] = {}
    for setup, score in best.items():
        distinct.setdefault((setup.space, setup.distance, score), setup)
    chosen = list(distinct.values())[:SHORTLIST]
    return tuple(setup for setup in grid.setups if setup.searched in chosen)


def _fit_rule(
    sample: Sample, folds: list[Fold], recipe: Recipe, plan: Plan, workers: Workers
) -> DecisionRule:
    ballots = workers.map(poll, sample, folds, (recipe, plan.search.vote_ties))
    return fit_decision_rule(
        Ballots.joined(ballots),
        sample.labels.take(np.concatenate([fold.test for fold in folds])),
        calibrate=plan.calibrate,
        confidence=plan.confidence,
        min_sensitivity=plan.min_sensitivity,
    )
