"""Z-scores, with an optional log transform of skewed columns."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Cases, Floats, Ints, thinned
from knnflow.model.encoding import Encoder, fit_encoder, medians

SKEWED = 1.0
_FAR = 1e100  # A z-score is held to this, so that no distance overflows.


@dataclass(frozen=True)
class Scaler:
    """`logged` lists the skewed features, and `knees` the value at which each turns logarithmic."""

    encoder: Encoder
    logged: Ints
    knees: Floats
    centres: Floats
    spreads: Floats

    def apply(self, values: Floats) -> Floats:
        """Input columns, shape (rows, columns), to z-scores, shape (rows, features)."""
        features = self.encoder.apply(values)
        with np.errstate(over="ignore"):
            _take_logs(features, self.logged, self.knees)
            features -= self.centres
            features /= self.spreads
        return np.clip(features, -_FAR, _FAR, out=features)


def fit_scaler(cases: Cases, log: bool = False) -> Scaler:
    """Centre each feature and divide it by its sample standard deviation."""
    encoder = fit_encoder(cases)
    features = encoder.apply(cases.values)
    logged, knees = _skewed(thinned(features, 20_000)[:, : encoder.numbers if log else 0])
    _take_logs(features, logged, knees)
    first = features[0].copy()
    features -= first
    offsets = features.mean(axis=0)
    features -= offsets
    variances = np.einsum("ij,ij->j", features, features) / max(len(features) - 1, 1)
    # A column's indicators share one spread: it counts as one feature however many there are.
    spreads = np.sqrt(np.bincount(encoder.owners, variances)[encoder.owners])
    return Scaler(encoder, logged, knees, first + offsets, np.where(spreads > 0, spreads, 1.0))


def _skewed(features: Floats) -> tuple[Ints, Floats]:
    """The columns that are never negative and have a long upper tail, with their knees."""
    if not features.size:
        return np.empty(0, np.int64), np.empty(0)
    deviations = features - features.mean(axis=0)
    squares = deviations * deviations
    long_tail = (squares * deviations).mean(axis=0) > SKEWED * squares.mean(axis=0) ** 1.5
    logged = np.flatnonzero(long_tail & (features.min(axis=0) >= 0))
    skewed = features[:, logged]
    return logged, medians(np.where(skewed > 0, skewed, np.nan)) / 4


def _take_logs(features: Floats, logged: Ints, knees: Floats) -> None:
    # The inverse sinh is a logarithm that stays finite at zero and below.
    if len(logged):
        features[:, logged] = np.arcsinh(features[:, logged] / knees)
