"""Which cases are unlike the training rows, in one value or in the pattern of their values."""

from dataclasses import dataclass, replace

import numpy as np

from knnflow.config.threads import one_blas_thread
from knnflow.model.cases import Bools, Cases, Floats, thinned
from knnflow.model.conformal import lower_bound
from knnflow.model.quantiles import Quantiles
from knnflow.model.scaling import Scaler, fit_scaler
from knnflow.neighbors.projection import project

UNUSUAL_RATE = 0.01
"""About this share of cases like the training rows is unusual in its pattern."""

_ROWS, _COLUMNS = 5_000, 96
_SHRINKAGE = 0.02
_TAILS = 1.5  # Past an exponential tail of a hundred rows, one value in ten thousand lies so far.
_FAR_TOO_SMALL = 5  # Times less than the least that a column of positive values has had.


@dataclass(frozen=True)
class NoveltyDetector:
    """What tells a case that is unlike the training rows.

    A case is unusual with a value beyond `lows` or `highs`, shape (columns,), or when its squared
    Mahalanobis distance, the squared length of its z-scores times `whitening`, is over `limit`.
    """

    lows: Floats
    highs: Floats
    scaler: Scaler
    whitening: Floats
    limit: float

    def is_unusual(self, values: Floats) -> Bools:
        points = project(self.scaler.apply(values), self.whitening)
        is_far = np.einsum("ij,ij->i", points, points) > self.limit
        return np.asarray(is_far | ((values < self.lows) | (values > self.highs)).any(axis=1))


@one_blas_thread()
def fit_novelty_detector(training: Cases) -> NoveltyDetector:
    cases = replace(training, values=thinned(training.values, _ROWS))
    numbers = np.flatnonzero([column.categories is None for column in cases.columns])
    mixed = thinned(numbers if len(numbers) else np.arange(len(cases.columns)), _COLUMNS)
    scaler = fit_scaler(cases.only(mixed), log=True, fence=True)
    scores = scaler.apply(cases.only(mixed).values)
    scatter = scores.T @ scores / len(scores) + _SHRINKAGE * np.eye(scores.shape[1])
    whitening = np.linalg.inv(np.linalg.cholesky(scatter)).T
    # Wild training cells have not widened the scatter. New ones must not be held back.
    scaler = replace(scaler, fences=np.empty((2, 0)))
    leverages = (project(scores, whitening) ** 2).sum(axis=1) / len(scores)
    unfenced = (project(scaler.apply(cases.only(mixed).values), whitening) ** 2).sum(axis=1)
    left_out = unfenced / np.maximum(1 - leverages, 1e-9)  # As if the row had not been fitted.
    limit = -lower_bound(-left_out, 1 - UNUSUAL_RATE)
    return NoveltyDetector(*_ranges(training), scaler.reading(mixed), whitening, limit)


def _ranges(cases: Cases) -> tuple[Floats, Floats]:
    """Beyond all that was seen, by more than the tail is long, or too small to be a measurement."""
    least, most = np.fmin.reduce(cases.values), np.fmax.reduce(cases.values)
    bottom, low, high, top = Quantiles(cases.values).at((0.002, 0.25, 0.75, 0.998)).T
    span = np.maximum(most - least, np.abs(most))  # For a column of few values, which has no tail.
    below, above = (np.where(tail > 0, _TAILS * tail, span) for tail in (low - bottom, top - high))
    # A column that comes close to zero may reach it.
    floors = np.where(least * _FAR_TOO_SMALL**3 > top, least / _FAR_TOO_SMALL, 0)
    lows = np.maximum(np.minimum(bottom - below, least), np.where(least >= 0, floors, -np.inf))
    highs = np.maximum(top + above, most)
    is_number = np.array([column.categories is None for column in cases.columns])
    return np.where(is_number, lows, -np.inf), np.where(is_number, highs, np.inf)
