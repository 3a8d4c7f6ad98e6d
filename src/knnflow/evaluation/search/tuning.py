"""The whole procedure of choosing a model: the search, then calibration and thresholds."""

from dataclasses import dataclass, replace

import numpy as np

from knnflow.config.settings import VoteTies
from knnflow.evaluation.folds import Fold, first_pass, share_of, split, stratified_share, whole_deal
from knnflow.evaluation.plan import SCREENING_ROWS, SEARCH_CASES, SHORTLIST, Plan
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.search.grid import Grid, Setup, tally
from knnflow.evaluation.search.leaderboard import Leaderboard
from knnflow.evaluation.workers import Workers
from knnflow.model.cases import Ints, thinned
from knnflow.model.decision import DecisionRule, cases_needed, fit_decision_rule
from knnflow.model.predictor import Predictor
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
    is_given, folds = folds is not None, folds or plan.search_folds(sample)
    grid, screening = Grid.of(plan.search, plan.search.k), None
    if plan.shortcuts and len({setup.searched for setup in grid.setups}) > SHORTLIST:
        screening = _compare(sample, _screening_folds(sample, plan), grid, workers)
        grid = replace(grid, setups=_shortlist(grid, screening))
    leaderboard = _compare(sample, folds, grid, workers)
    recipe = leaderboard.recipes[leaderboard.best]
    once = whole_deal(sample, folds) if is_given else first_pass(folds)
    rule = _fit_rule(sample, once or first_pass(plan.search_folds(sample)), recipe, plan, workers)
    return Tuning(leaderboard, screening, rule)


def fit_predictor(sample: Sample, plan: Plan, workers: Workers) -> Predictor:
    """The whole procedure: the search, the decision rule, and the fit on all of these rows."""
    tuning = tune(sample, plan, workers)
    voter = follow_recipe(sample.cases, sample.target, tuning.recipe, plan.search.vote_ties)[1]
    return Predictor(voter, tuning.rule)


def poll(sample: Sample, fold: Fold, how: tuple[Recipe, VoteTies], jobs: int) -> Ballots:
    """Follow a recipe on a fold's training rows, and poll for its held-out rows."""
    return select_and_poll(sample, fold, how, jobs)[1]


def select_and_poll(
    sample: Sample, fold: Fold, how: tuple[Recipe, VoteTies], jobs: int
) -> tuple[Ints, Ballots]:
    """As `poll`, with the columns that the fold selected."""
    train = sample.take(fold.train)
    columns, voter = follow_recipe(train.cases, train.target, *how)
    return columns, voter.consult(sample.cases.take(fold.test).only(columns).values, jobs)


def _compare(sample: Sample, folds: list[Fold], grid: Grid, workers: Workers) -> Leaderboard:
    # Inner folds are smaller than those that the plan checked k against.
    rows = min(len(fold.train) for fold in folds)
    grid = replace(grid, ks=tuple(k for k in grid.ks if k <= rows) or (rows,))
    return Leaderboard(grid.recipes, grid.search.score, workers.map(tally, sample, folds, grid))


def _screening_folds(sample: Sample, plan: Plan) -> list[Fold]:
    share = min(share_of(sample.target, SCREENING_ROWS), 2 * SCREENING_ROWS / len(sample))
    rows = stratified_share(sample.target.codes, share)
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
    def polled(folds: list[Fold]) -> Ballots:
        return Ballots.joined(workers.map(poll, sample, folds, (recipe, plan.search.vote_ties)))

    truth = sample.target.take(np.concatenate([fold.test for fold in folds]))
    rule = fit_decision_rule(
        polled(folds), truth, calibrate=plan.calibrate, confidence=plan.confidence
    )
    if plan.min_sensitivity is None or sample.target.positive not in sample.target.codes:
        return rule
    return rule.reaching(
        plan.min_sensitivity, polled(_positive_folds(sample, plan, plan.min_sensitivity))
    )


def _positive_folds(sample: Sample, plan: Plan, sensitivity: float) -> list[Fold]:
    """Folds that hold out positive cases only: a capped sample of all rows may have too few."""
    is_positive = sample.target.codes == sample.target.positive
    enough = max(SEARCH_CASES, 10 * cases_needed(sensitivity)) if plan.shortcuts else len(sample)
    chosen = thinned(np.flatnonzero(is_positive), enough)
    dealt = replace(plan, repeats=1, shortcuts=False).search_folds(sample)
    folds = [replace(fold, test=np.intersect1d(fold.test, chosen)) for fold in dealt]
    return [fold for fold in folds if len(fold.test)]
