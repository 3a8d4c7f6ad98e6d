"""The whole procedure of choosing a model: the search, the panel, then the rule."""

from dataclasses import dataclass, replace

import numpy as np

from knnflow.config.threads import one_blas_thread
from knnflow.evaluation.folds import Fold, first_pass, share_of, split, stratified_share
from knnflow.evaluation.plan import COSTLY_ROWS, MEMBERS, SCREENING_ROWS, SHORTLIST, Plan
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.search.blending import choose_members
from knnflow.evaluation.search.grid import STEADY_SPACES, Grid
from knnflow.evaluation.search.leaderboard import Leaderboard
from knnflow.evaluation.search.polling import Poll, poll
from knnflow.evaluation.workers import Workers
from knnflow.model.panel import Ballots, fit_panel
from knnflow.model.predictor import Predictor, Rule, fit_rule
from knnflow.model.recipe import Member, Recipe, View


@dataclass(frozen=True)
class Tuning:
    """What the search found. `screening` holds results on a sample, when only its best went on."""

    leaderboard: Leaderboard
    screening: Leaderboard | None
    members: tuple[Member, ...]
    rule: Rule

    @property
    def recipe(self) -> Recipe:
        """That of the heaviest member."""
        return self.members[0].recipe

    @property
    def candidates(self) -> int:
        boards = filter(None, [self.leaderboard, self.screening])
        return len({recipe for board in boards for recipe in board.recipes})

    @property
    def views(self) -> list[View]:
        return [member.view for member in self.members]


def tune(sample: Sample, plan: Plan, workers: Workers, folds: list[Fold] | None = None) -> Tuning:
    """Choose a panel on held-out rows, and learn from its held-out votes how to answer."""
    folds = folds or plan.search_folds(sample)
    grid, screening = Grid.of(plan.search), None
    if plan.screens:
        screening, grid = _screen(sample, plan, grid, workers)
    leaderboard, polls = _compare(sample, folds, grid, workers)
    once = first_pass(folds)
    truth = sample.target.take(np.concatenate([fold.test for fold in once]))
    members = choose_members(leaderboard, polls, len(truth), plan.search.members or 1)
    ballots = Ballots.joined([each.ballots(members) for each in polls[: len(once)]])
    with one_blas_thread():
        rule = fit_rule(ballots, truth, sample.target, plan.policy)
    return Tuning(leaderboard, screening, members, rule)


def fit_predictor(sample: Sample, plan: Plan, workers: Workers) -> Predictor:
    """The whole procedure: the search, the rule, and the fit on all of these rows."""
    return refit(sample, tune(sample, plan, workers), plan, workers.jobs)


def refit(sample: Sample, tuning: Tuning, plan: Plan, jobs: int) -> Predictor:
    panel = fit_panel(sample.cases, sample.target, tuning.members, plan.search.vote_ties, jobs)
    return Predictor(panel, tuning.rule)


def _compare(
    sample: Sample, folds: list[Fold], grid: Grid, workers: Workers
) -> tuple[Leaderboard, list[Poll]]:
    # Inner folds are smaller than those that the plan checked k against.
    grid = grid.within(min(len(fold.train) for fold in folds))
    polls = workers.map(poll, sample, folds, grid)
    return Leaderboard(grid.recipes, grid.search.score, [each.tally for each in polls]), polls


def _screen(sample: Sample, plan: Plan, grid: Grid, workers: Workers) -> tuple[Leaderboard, Grid]:
    """Try the linear spaces on a sample, and keep their best searches beside the steady spaces.

    On a very large table they cost more than all else, so they must first earn a place in the
    sample's panel.
    """
    share = min(share_of(sample.target, SCREENING_ROWS), 2 * SCREENING_ROWS / len(sample))
    rows = stratified_share(sample.target.strata, share)
    folds = [fold.within(rows) for fold in split(sample.take(rows), plan.count, 1, plan.seed)]
    is_costly = len(sample) > COSTLY_ROWS
    board, polls = _compare(sample, folds, grid if is_costly else grid.linear, workers)
    leaders = [recipe for recipe in board.search_leaders if recipe.space not in STEADY_SPACES]
    # A sample cannot rank them finely. Those on fewer columns are cheap, and see other things.
    narrow = [recipe for recipe in leaders if recipe.min_correlation > 0]
    best = [recipe.search for recipe in (*leaders[:SHORTLIST], *narrow[: 1 if is_costly else None])]
    if is_costly and all(
        m.space in STEADY_SPACES for m in choose_members(board, polls, len(rows), MEMBERS)
    ):
        best = []
    kept = (s for s in grid.setups if s.search in best or s.view.space in STEADY_SPACES)
    return board, replace(grid, setups=tuple(kept))
