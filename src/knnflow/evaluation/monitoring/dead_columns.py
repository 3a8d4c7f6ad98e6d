"""Columns that the model leans on, and that have stopped telling it anything.

Losing one column often moves the ROC AUC by less than a month's cases can show. Asking of each
main column whether its effect still holds is far more sensitive, and names the column.
"""

import math
from collections.abc import Iterator

import numpy as np

from knnflow.evaluation.scores.outcomes import AnyOutcomes
from knnflow.model.cases import Cases, Floats, thinned
from knnflow.model.predictor import Predictor
from knnflow.model.targets import Labels

_MAIN_SHARE = 0.1
"""A main column has this share of the variance of all effects, so at most ten are tested."""

_LOST_SHARE = 0.5
"""A column has faded when it has lost this much of its effect."""

_FLAT_SPREAD, _FLAT_CHANCE = 0.25, 1e-6
"""A column is flat below this share of its effect's usual spread, unless chance could be why."""

_EFFECTS_AT_ONCE, _FEWEST_ROWS, _TRAINING_ROWS = 1 << 22, 30, 2_000


def dead_columns(
    predictor: Predictor, cases: Cases, outcomes: AnyOutcomes, sigmas: float
) -> Iterator[str]:
    """A sentence for each. `outcomes` holds the model's answers for these cases, and the truth."""
    outputs = outcomes.answers.expected.shape[1]
    most = max(_EFFECTS_AT_ONCE // (len(cases.columns) * outputs), _FEWEST_ROWS)
    rows = thinned(np.arange(len(cases)), most)
    training = thinned(np.arange(len(predictor.cases)), min(most, _TRAINING_ROWS))
    usual, found = (
        predictor.effects(c) for c in (predictor.cases.take(training), cases.take(rows))
    )
    variances, outcomes = usual.var(axis=0).sum(axis=1), outcomes.take(rows)
    # The effects were estimated too, from so many training rows.
    strictness = sigmas * math.sqrt(1 + len(rows) / len(predictor.cases))
    for place in np.flatnonzero(variances > _MAIN_SHARE * variances.sum()):
        name = cases.columns[place].name
        if _is_flat(usual[:, place], found[:, place]):
            yield f"Column {name!r} hardly varies in the new rows, but the model leans on it."
        elif _has_faded(found[:, place], outcomes, strictness):
            yield f"Column {name!r} has lost most of its link with the outcome in the new rows."


def _is_flat(usual: Floats, found: Floats) -> bool:
    """Both have shape (rows, outputs). A column that is stuck at one value, or blank, is flat."""
    alike = ((found.min(axis=0) <= usual) & (usual <= found.max(axis=0))).all(axis=1).mean()
    is_narrow = found.var(axis=0).sum() < _FLAT_SPREAD**2 * usual.var(axis=0).sum()
    return bool(is_narrow and alike ** len(found) < _FLAT_CHANCE)


def _has_faded(effects: Floats, outcomes: AnyOutcomes, sigmas: float) -> bool:
    """A score test of the errors' slope on the effect: 0 if the effect holds, -1 if it is gone."""
    outputs, weights = effects.shape[1], outcomes.weights[:, None]
    expected = outcomes.expected[:, :outputs]
    errors = outcomes.observed[:, :outputs] - expected
    is_share = isinstance(outcomes.truth, Labels)
    information = weights * (expected * (1 - expected) if is_share else np.ones_like(expected))
    if not information.sum(axis=0).all():
        return False
    centred = effects - np.average(effects, axis=0, weights=information)
    terms = (weights * errors * centred).sum(axis=1)
    loss, whole = -terms.sum(), (information * centred**2).sum()
    # Where events are few, the errors' own spread is too small just when none happened to occur.
    error = max(outcomes.error(terms - terms.mean()), math.sqrt(whole / outputs) * is_share)
    return bool(loss > max(_LOST_SHARE * whole, sigmas * error))
