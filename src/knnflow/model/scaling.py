"""Z-scores, with an optional log transform of skewed columns."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Cases, Floats, Ints, thinned
from knnflow.model.encoding import Encoder, fit_encoder, medians
from knnflow.neighbors.columns import moments, standardise

SKEWED = 1.0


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
        features = _with_logs(self.encoder.apply(values), self.logged, self.knees)
        return standardise(features, self.centres, self.spreads)


def fit_scaler(cases: Cases, log: bool = False) -> Scaler:
    """Centre each feature and divide it by its sample standard deviation."""
    encoder = fit_encoder(cases)
    features = encoder.apply(cases.values)
    logged, knees = _skewed(thinned(features, 20_000)[:, : encoder.numbers if log else 0])
    found = moments(_with_logs(features, logged, knees))
    variances = found.squares / max(len(features) - 1, 1)
    # A column's indicators share one spread: it counts as one feature however many there are.
    spreads = np.sqrt(np.bincount(encoder.owners, variances)[encoder.owners])
    return Scaler(encoder, logged, knees, found.means, np.where(spreads > 0, spreads, 1.0))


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


def _with_logs(features: Floats, logged: Ints, knees: Floats) -> Floats:
    if not len(logged):
        return features
    features = features.copy()
    with np.errstate(over="ignore"):
        # The inverse sinh is a logarithm that stays finite at zero and below.
        features[:, logged] = np.arcsinh(features[:, logged] / knees)
    return features
