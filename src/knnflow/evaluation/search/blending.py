"""Choosing a panel, and its members' weights, from the candidates' held-out votes.

The outcomes are regressed on the votes, with weights that may not be negative, adding one member
at a time. Only the weights' ratios are kept, since calibration sets the scale afterwards.
"""

from collections.abc import Sequence

import numpy as np

from knnflow.config.threads import one_blas_thread
from knnflow.evaluation.search.grid import STEADY_SPACES
from knnflow.evaluation.search.leaderboard import Leaderboard
from knnflow.evaluation.search.polling import Poll
from knnflow.model.cases import Floats
from knnflow.model.recipe import Member, Recipe
from knnflow.model.selection import is_learned

_LINEAR_SETUPS, _STEADY_CANDIDATES, _REFERENCE_CANDIDATES = 8, 16, 6
_NOISY, _SHARP = 0.3, 0.6  # Shares of the outcomes' variance that the best candidate explains.
_PRIOR_WEIGHT, _PRIOR_SD = 0.2, 0.1
_LEAST_WEIGHT, _STEADY_NODE, _FEW_CASES = 0.02, 10, 3_000


@one_blas_thread()
def choose_members(
    board: Leaderboard, polls: Sequence[Poll], cases: int, most: int
) -> tuple[Member, ...]:
    """Heaviest first. The polls have held out so many distinct `cases`."""
    pool = _pool(board) if most > 1 else [board.recipes[board.best]]
    chosen, weights = [0], np.ones(1)
    if len(pool) > 1:
        gram, explained = _gram(pool, polls)
        sharpness = float(np.clip((explained - _NOISY) / (_SHARP - _NOISY), 0, 1))
        priors, costs = np.transpose(
            [_expectations(recipe, pool, sharpness, cases) for recipe in pool]
        )
        chosen, weights = _forward_selection(gram, cases, _PRIOR_WEIGHT * priors, costs, most)
    weights[weights < _LEAST_WEIGHT * weights.sum()] = 0
    weights /= weights.sum()
    order = np.argsort(-weights.round(9), kind="stable")[: np.count_nonzero(weights)]
    return tuple(Member(**vars(pool[chosen[i]]), weight=float(weights[i])) for i in order)


def _pool(board: Leaderboard) -> list[Recipe]:
    """The best of each linear search and the steady candidates, in their order on the board.

    Without steady candidates, the winner with its largest k stands in for them.
    """
    ranked = [board.recipes[place] for place in board.order]
    steady = [recipe for recipe in ranked if recipe.space in STEADY_SPACES]
    linear = [recipe for recipe in board.search_leaders if recipe.space not in STEADY_SPACES]
    widest = max((r for r in ranked if r.search == ranked[0].search), key=lambda recipe: recipe.k)
    pool = {*linear[:_LINEAR_SETUPS], *(steady[:_STEADY_CANDIDATES] or [widest])}
    return [recipe for recipe in ranked if recipe in pool]


def _expectations(
    recipe: Recipe, pool: list[Recipe], sharpness: float, cases: int
) -> tuple[float, float]:
    """The weight expected of a candidate, in units of the usual, and the gain that it must show.

    The gain is in multiples of the squared error's variance. Where it is 0, the weight falls to
    nothing smoothly, so a few more rows cannot make it jump. A noisy outcome wants many
    neighbours, and one of the hundreds of linear candidates will look good on it by luck. On a
    sharp one they are usually the best, and the forest's steps are too coarse.
    """
    if recipe.space == "risk":
        is_widest = all(other.k <= recipe.k for other in pool if other.space == "risk")
        return (2.5 - 1.5 * sharpness, 0) if is_widest else (sharpness, 1)
    if recipe.space == "forest":
        return (0.7 * (1 - sharpness), 0) if recipe.k >= _STEADY_NODE else (0, 1)
    if any(other.search == recipe.search and other.k < recipe.k for other in pool):
        return 1, 0
    against_luck = 8 if cases <= _FEW_CASES else 2
    return sharpness * is_learned(recipe.space), 2 + against_luck * (1 - sharpness)


def _gram(pool: list[Recipe], polls: Sequence[Poll]) -> tuple[Floats, float]:
    """The mean products of the candidates' centred estimates, and lastly of the outcomes.

    An error in a probability counts for more where that is small, as it does in the likelihood.
    Also gives the share of the outcomes' variance that the first candidate explains.
    """
    outcomes, count = [poll.truth.matrix for poll in polls], sum(len(poll.truth) for poll in polls)
    mean = sum(own.sum(axis=0) for own in outcomes) / count
    unit = max(np.abs(own - mean).max() for own in outcomes) or 1
    gram, missed, total = np.zeros((len(pool) + 1, len(pool) + 1)), 0.0, 1e-300
    for poll, own in zip(polls, outcomes, strict=True):
        stack = np.empty((len(pool) + 1, *own.shape))
        for recipe, estimates in poll.estimates(pool):
            stack[pool.index(recipe)] = estimates
        stack[-1] = own
        reference = stack[:-1][:_REFERENCE_CANDIDATES].mean(axis=0) + 0.3 * mean + 1e-6
        stack -= mean
        stack /= unit
        missed, total = missed + ((stack[0] - stack[-1]) ** 2).sum(), total + (stack[-1] ** 2).sum()
        if own.shape[1] > 1:
            stack /= np.sqrt(reference)
        rows = stack.reshape(len(stack), -1)
        gram += rows @ rows.T
    return gram / count, 1 - missed / total


def _forward_selection(
    gram: Floats, cases: int, priors: Floats, costs: Floats, most: int
) -> tuple[list[int], Floats]:
    """The chosen candidates and their weights, each under a normal prior."""
    products, pulls, total = gram[:-1, :-1], gram[-1, :-1], gram[-1, -1]
    best_alone = np.max(np.maximum(pulls, 0) ** 2 / (products.diagonal() + 1e-300))
    noise = max(total - best_alone, 1e-4 * total, 1e-300) / cases
    products = products / noise + np.eye(len(pulls)) / _PRIOR_SD**2
    pulls = pulls / noise + priors / _PRIOR_SD**2
    chosen, weights, explained = list[int](), np.ones(1), 0.0
    while len(chosen) < min(most, len(pulls)):
        panels = np.array([[*chosen, other] for other in range(len(pulls)) if other not in chosen])
        systems = products[panels[:, :, None], panels[:, None]]
        trials = np.linalg.solve(systems, pulls[panels][..., None])[..., 0]
        fits = np.where((trials > 0).all(axis=1), (trials * pulls[panels]).sum(axis=1), -np.inf)
        gains = fits - explained - costs[panels[:, -1]]
        best = int(np.argmax(gains >= gains.max() - 1e-6))  # Of equals, the one that ranks higher.
        if gains[best] <= (0 if chosen else -np.inf):
            break
        chosen, weights, explained = panels[best].tolist(), trials[best], fits[best]
    return chosen or [0], weights
