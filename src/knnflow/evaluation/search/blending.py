"""Choosing a panel, and its members' weights, from the candidates' held-out votes.

The outcomes are regressed on the votes, with weights that may not be negative, adding one member
at a time. Only the weights' ratios are kept, since calibration sets the scale afterwards.
"""

import math
from collections.abc import Sequence

import numpy as np

from knnflow.evaluation.search.criteria import SQUARED_ERRORS
from knnflow.evaluation.search.grid import STEADY_SPACES
from knnflow.evaluation.search.leaderboard import Leaderboard
from knnflow.evaluation.search.polling import Poll
from knnflow.model.cases import Bools, Floats
from knnflow.model.recipe import Member, Recipe
from knnflow.model.targets import Target

_LINEAR_SETUPS = 5
_PRIOR_SD, _STEADY_WEIGHT = (
    0.15,
    0.2,
)  # A linear member's prior weight is 0.
_STEADY_GAIN, _LINEAR_GAIN = 4.0, 10.0
"""By how many times its variance a member must lower the squared error.

Among the hundreds of linear candidates some look good by luck, so they must show more.
"""
_LEAST_WEIGHT = 0.02
_CELLS_AT_ONCE = 2**22


def choose_members(
    board: Leaderboard, polls: Sequence[Poll], truths: Sequence[Target], cases: int, most: int
) -> tuple[Member, ...]:
    """Heaviest first. `truths` are each poll's held-out outcomes, of so many distinct `cases`."""
    pool = _pool(board) if most > 1 else [board.recipes[board.best]]
    chosen, weights = [0], np.ones(1)
    if len(pool) > 1:
        gram = _gram(pool, polls, truths) * cases
        is_steady = np.array([recipe.space in STEADY_SPACES for recipe in pool])
        # A user who ranks by another score than squared error gets its winner in the panel.
        start = [] if board.score in SQUARED_ERRORS else [0]
        chosen, weights = _forward_selection(gram, cases, is_steady, start, most)
    weights[weights < _LEAST_WEIGHT * weights.sum()] = 0
    weights /= weights.sum()
    order = np.argsort(-weights.round(9), kind="stable")[: np.count_nonzero(weights)]
    return tuple(Member(**vars(pool[chosen[i]]), weight=float(weights[i])) for i in order)


def _pool(board: Leaderboard) -> list[Recipe]:
    """The best candidate of the best setups, and of some the best for each tripling of k."""
    leaders = [board.recipes[place] for place in board.setup_leaders]
    linear = [(r.view, r.distance) for r in leaders if r.space not in STEADY_SPACES]
    best: dict[object, Recipe] = {}
    for recipe in (board.recipes[place] for place in board.order):
        if recipe.space in STEADY_SPACES or (recipe.view, recipe.distance) in linear[:1]:
            best.setdefault(
                (recipe.view, recipe.distance, int(math.log(recipe.k + 0.5, 3))), recipe
            )
        elif (recipe.view, recipe.distance) in linear[:_LINEAR_SETUPS]:
            best.setdefault((recipe.view, recipe.distance), recipe)
    return list(best.values())


def _gram(pool: list[Recipe], polls: Sequence[Poll], truths: Sequence[Target]) -> Floats:
    """The mean products of the candidates' centred estimates, and lastly of the outcomes.

    An error in a probability counts for more where that is small, as it does in the likelihood.
    """
    gram, count = np.zeros((len(pool) + 1, len(pool) + 1)), sum(map(len, truths))
    mean = sum(truth.matrix.sum(axis=0) for truth in truths) / count
    unit = max(np.abs(truth.matrix - mean).max() for truth in truths) or 1  # For single precision.
    for each, truth in zip(polls, truths, strict=True):
        stack = np.empty((len(pool) + 1, len(truth), truth.outputs), np.float32)
        for recipe, estimates in each.estimates(pool):
            stack[pool.index(recipe)] = (estimates - mean) / unit
        stack[-1] = (truth.matrix - mean) / unit
        if truth.outputs > 1:
            stack /= np.sqrt(unit * stack[:-1].mean(axis=0) + 1.3 * mean + 1e-6)
        rows = stack.reshape(len(stack), -1)
        for start in range(0, rows.shape[1], step := _CELLS_AT_ONCE // len(rows)):
            block = rows[:, start : start + step].astype(float)
            gram += block @ block.T
    return gram / count


def _forward_selection(
    gram: Floats, cases: int, is_steady: Bools, chosen: list[int], most: int
) -> tuple[list[int], Floats]:
    """The chosen candidates and their weights, under a normal prior."""
    products, pulls, total = gram[:-1, :-1], gram[-1, :-1], gram[-1, -1]
    best_alone = np.max(np.maximum(pulls, 0) ** 2 / (products.diagonal() + 1e-300))
    noise = max(total - best_alone, 1e-4 * total, 1e-300) / cases
    products = products / noise + np.eye(len(pulls)) / _PRIOR_SD**2
    pulls = pulls / noise + is_steady * _STEADY_WEIGHT / _PRIOR_SD**2
    costs = np.where(is_steady, _STEADY_GAIN, _LINEAR_GAIN)
    weights, explained = np.ones(len(chosen)), sum(pulls[c] ** 2 / products[c, c] for c in chosen)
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
    return (chosen, weights) if chosen else ([0], np.ones(1))
