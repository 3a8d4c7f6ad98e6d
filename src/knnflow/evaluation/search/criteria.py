"""The scores that can rank the grid, for many candidates on one fold at once.

Each returns terms of shape (candidates, terms), higher being better. A term is NaN
where the fold cannot tell, as for a class that it lacks. A candidate's score is the
mean over terms of the mean over the folds that can tell.
"""

from collections.abc import Callable

import numpy as np

from knnflow.config.training import Score
from knnflow.model.cases import Bools, Floats, Ints
from knnflow.model.targets import Amounts, Labels, Target


def negative_brier(shares: Floats, winners: Ints, truth: Labels) -> Floats:
    """`shares` has shape (candidates, cases, classes), and `winners` (candidates, cases)."""
    cases, flat = len(truth), shares.reshape(len(shares), -1)
    own = flat.take(np.arange(cases) * truth.outputs + truth.codes, axis=1).sum(axis=1)
    squared_errors = np.einsum("ij,ij->i", flat, flat) - 2 * own + cases
    return np.asarray(squared_errors[:, None] / (-cases * brier_range(truth.outputs)))


def accuracy(shares: Floats, winners: Ints, truth: Labels) -> Floats:
    return np.asarray((winners == truth.codes).sum(axis=1, keepdims=True) / len(truth.codes))


def recalls(shares: Floats, winners: Ints, truth: Labels) -> Floats:
    return ratio(_hits(winners, truth), truth.counts())


def f1(shares: Floats, winners: Ints, truth: Labels) -> Floats:
    called = np.stack([np.bincount(row, minlength=len(truth.classes)) for row in winners])
    return ratio(2 * _hits(winners, truth), called + truth.counts())[:, scored_classes(truth)]


def roc_auc(shares: Floats, winners: Ints, truth: Labels) -> Floats:
    candidates = np.repeat(np.arange(len(shares)), len(truth.codes))
    codes = np.tile(truth.codes, len(shares))
    areas = []
    for code in scored_classes(truth):
        beaten, met = concordance(shares[..., code].ravel(), codes == code, candidates)
        own = candidates[codes == code]
        right, pairs = (np.bincount(own, each, len(shares)).astype(float) for each in (beaten, met))
        areas.append(ratio(right, pairs))
    return np.column_stack(areas)


def negative_rmse(errors: Floats, truth: Amounts) -> Floats:
    """`errors` has shape (candidates, cases)."""
    return np.asarray(-np.sqrt((errors**2).mean(axis=1)))


def negative_mae(errors: Floats, truth: Amounts) -> Floats:
    return np.asarray(-np.abs(errors).mean(axis=1))


def r2(errors: Floats, truth: Amounts) -> Floats:
    return np.asarray(1 - (errors**2).mean(axis=1) / (truth.values.var() or np.nan))


_OF_CLASSES: dict[Score | None, Callable[[Floats, Ints, Labels], Floats]] = {
    "brier": negative_brier,
    "accuracy": accuracy,
    "balanced_accuracy": recalls,
    "f1": f1,
    "roc_auc": roc_auc,
}
_OF_AMOUNTS: dict[Score | None, Callable[[Floats, Amounts], Floats]] = {
    "rmse": negative_rmse,
    "mae": negative_mae,
    "r2": r2,
}

OF_CALLS = ("accuracy", "balanced_accuracy", "f1")
"""The scores that count right and wrong calls, and ignore the probabilities."""

LOSSES = ("brier", "rmse", "mae")
"""The scores that are negated here."""


def scores_for(target: Target) -> list[Score | None]:
    """The scores that suit a target, its default first."""
    return list(_OF_CLASSES if isinstance(target, Labels) else _OF_AMOUNTS)


def criteria(score: Score | None, estimates: Floats, winners: Ints, truth: Target) -> Floats:
    """Shape (candidates, 1 + terms): the accuracy, which amounts lack, then the score's terms."""
    if isinstance(truth, Labels):
        right = accuracy(estimates, winners, truth)
        return np.concatenate([right, _OF_CLASSES[score](estimates, winners, truth)], axis=1)
    terms = _OF_AMOUNTS[score](estimates[..., 0] - truth.values, truth)
    return np.column_stack([np.full(len(terms), np.nan), terms])


def scored_classes(labels: Labels) -> list[int]:
    """The positive class or, for a macro average, all."""
    return list(range(len(labels.classes))) if labels.positive is None else [labels.positive]


def brier_range(classes: int) -> int:
    """By convention the squared error is summed over classes, but halved when there are two."""
    return 2 if classes == 2 else 1


def concordance(chances: Floats, is_member: Bools, blocks: Ints) -> tuple[Floats, Ints]:
    """How many others of its block each member ranks above, and meets. A tie counts half."""
    keys = np.round(chances, 12) + 2 * blocks  # Chances span at most 1, so one sort serves all.
    others, members, own = np.sort(keys[~is_member]), keys[is_member], blocks[is_member]
    sizes = np.bincount(blocks[~is_member], minlength=blocks.max() + 1)
    below = (others.searchsorted(members, "left") + others.searchsorted(members, "right")) / 2
    return below - (sizes.cumsum() - sizes)[own], sizes[own]


def ratio(part: Floats, whole: Ints | Floats) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def _hits(winners: Ints, truth: Labels) -> Floats:
    return np.asarray((winners == truth.codes) @ truth.matrix)
