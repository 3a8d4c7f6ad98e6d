"""The scalers: z-scores for the linear spaces, and quantiles for the risk and forest spaces."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from knnflow.model.cases import UNSEEN, Cases, Floats, Ints, thinned
from knnflow.model.encoding import Encoder, fit_encoder
from knnflow.model.quantiles import Quantiles, without_blunders
from knnflow.model.recipe import View
from knnflow.model.selection import Selection, is_learned
from knnflow.neighbors.columns import moments, standardise
from knnflow.neighbors.growing import BINS
from knnflow.neighbors.interpolation import Knots

SKEWED = 1.0

Scaling = Literal["plain", "log-plain", "fenced", "log-fenced", "quantiles"]
"""Learned spaces hold wild values to the fences. `standard` keeps the textbook's z-scores."""

_LEVELS = np.linspace(0, 1, BINS - 1)  # One bin is left for a missing value.


@dataclass(frozen=True)
class Scaler:
    """From input columns to z-scores.

    `fences` has shape (2, features), or is empty. `logged` lists the skewed features, and
    `knees` the value at which each turns logarithmic.
    """

    encoder: Encoder
    fences: Floats
    logged: Ints
    knees: Floats
    centres: Floats
    spreads: Floats

    def apply(self, values: Floats) -> Floats:
        """Input columns, shape (rows, columns), to z-scores, shape (rows, features)."""
        features = _fenced(self.encoder.apply(values), self.fences)
        return standardise(
            _with_logs(features, self.logged, self.knees), self.centres, self.spreads
        )

    def reading(self, columns: Ints) -> "Scaler":
        """For a wider table, in which this scaler's columns stand at these places."""
        return replace(self, encoder=replace(self.encoder, owners=columns[self.encoder.owners]))


Scalers = dict[Scaling, Scaler | Knots]


def scaling_of(space: str) -> Scaling:
    if space in ("risk", "forest"):
        return "quantiles"
    if space.startswith("log-"):
        return "log-fenced" if is_learned(space) else "log-plain"
    return "fenced" if is_learned(space) else "plain"


def fit_scalers(selected: Cases, selection: Selection, views: Iterable[View]) -> Scalers:
    """A scaler for each kind of space among the views, of the columns that it reads."""
    alike: dict[Scaling, list[View]] = {}
    for view in views:
        alike.setdefault(scaling_of(view.space), []).append(view)
    scalers: Scalers = {}
    for scaling, own in alike.items():
        columns = selection.read_by(own)
        cases = selected.only(columns)
        if scaling == "quantiles":
            scalers[scaling] = replace(fit_knots(cases), columns=columns)
        else:
            scaler = fit_scaler(cases, log=scaling.startswith("log"), fence="fenced" in scaling)
            scalers[scaling] = scaler.reading(columns)
    return scalers


def fit_scaler(cases: Cases, *, log: bool = False, fence: bool = False) -> Scaler:
    """Centre each feature and divide it by its sample standard deviation."""
    quantiles = Quantiles(cases.values)
    encoder, fences = fit_encoder(cases, quantiles), np.empty((2, 0))
    if fence:
        fences = np.array(quantiles.fences())[:, encoder.owners]
        fences[:, encoder.numbers :] = [[0], [1]]
    features = encoder.apply(cases.values)
    features = _fenced(features, fences) if fence else without_blunders(features)
    logged, knees = _skewed(thinned(features, 20_000)[:, : encoder.numbers if log else 0])
    found = moments(_with_logs(features, logged, knees))
    variances = found.squares / max(len(features) - 1, 1)
    # A column's indicators share one spread: it counts as one feature however many there are.
    spreads = np.sqrt(np.bincount(encoder.owners, variances)[encoder.owners])
    return Scaler(encoder, fences, logged, knees, found.means, np.where(spreads > 0, spreads, 1.0))


def fit_knots(cases: Cases) -> Knots:
    """A number column's knots are its distinct quantiles, and a category column's its codes."""
    quantiles = Quantiles(cases.values)
    low, high = quantiles.fences()
    values = np.clip(quantiles.at(np.r_[_LEVELS, 1]), low[:, None], high[:, None])
    is_entry = np.ones(values.shape, bool)
    is_entry[:, 1:-1] = values[:, 1:-1] > values[:, :-2]
    entries = [
        values[place, is_entry[place]]
        if column.categories is None
        else np.arange(UNSEEN, len(column.categories) + 1)
        for place, column in enumerate(cases.columns)
    ]
    starts = np.cumsum([0, *map(len, entries)])
    return Knots(np.arange(len(entries)), starts, np.concatenate(entries))


def _fenced(features: Floats, fences: Floats) -> Floats:
    return np.minimum(np.maximum(features, fences[0]), fences[1]) if fences.size else features


def _skewed(features: Floats) -> tuple[Ints, Floats]:
    """The columns that are never negative and have a long upper tail, with their knees."""
    if not features.size:
        return np.empty(0, np.int64), np.empty(0)
    deviations = features - features.mean(axis=0)
    squares = deviations * deviations
    long_tail = (squares * deviations).mean(axis=0) > SKEWED * squares.mean(axis=0) ** 1.5
    logged = np.flatnonzero(long_tail & (features.min(axis=0) >= 0))
    skewed = features[:, logged]
    return logged, Quantiles(np.where(skewed > 0, skewed, np.nan)).medians / 4


def _with_logs(features: Floats, logged: Ints, knees: Floats) -> Floats:
    if not len(logged):
        return features
    features = features.copy()
    with np.errstate(over="ignore"):
        # The inverse sinh is a logarithm that stays finite at zero and below.
        features[:, logged] = np.arcsinh(features[:, logged] / knees)
    return features
