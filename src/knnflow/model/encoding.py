"""Imputing and one-hot encoding: from input columns to complete numeric features."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Cases, Floats, Ints
from knnflow.model.quantiles import Quantiles
from knnflow.neighbors.columns import encode

MAX_LEVELS = 64
"""A column's rarer categories get no feature, so that one column cannot exhaust memory."""


@dataclass(frozen=True)
class Encoder:
    """From input columns to features: the numbers, then an indicator for each category.

    `owners`, `fills`: shape (features,). A feature's input column, and its value when missing.
    `levels`: shape (indicators,). The category code that each indicator stands for.
    """

    owners: Ints
    fills: Floats
    levels: Floats

    @property
    def numbers(self) -> int:
        return len(self.owners) - len(self.levels)

    def apply(self, values: Floats) -> Floats:
        """Shape (rows, columns) to (rows, features): the same array, if it needs no change."""
        if self.numbers == len(self.owners) == values.shape[1] and not np.isnan(values).any():
            return values
        return encode(values, self.owners, self.fills, self.levels)


def fit_encoder(cases: Cases, quantiles: Quantiles) -> Encoder:
    """A missing number becomes the median; a missing or unseen category, the category shares."""
    numbers = [place for place, column in enumerate(cases.columns) if column.categories is None]
    owners, levels = list(numbers), []
    fills = [quantiles.medians[numbers]]
    for place, column in enumerate(cases.columns):
        if column.categories is not None:
            codes, shares = _commonest(cases.values[:, place])
            owners += [place] * len(codes)
            levels += list(codes)
            fills.append(shares)
    return Encoder(np.array(owners, np.int64), np.concatenate(fills), np.array(levels, float))


def encoded(cases: Cases) -> tuple[Ints, Floats]:
    """The owners and features of these very cases, which may be their own values."""
    if any(column.categories for column in cases.columns) or np.isnan(cases.values).any():
        encoder = fit_encoder(cases, Quantiles(cases.values))
        return encoder.owners, encoder.apply(cases.values)
    return np.arange(len(cases.columns)), cases.values


def _commonest(codes: Floats) -> tuple[Ints, Floats]:
    counts = np.bincount(codes[codes >= 0].astype(np.int64), minlength=1)
    kept = np.sort(
        np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts), 1, MAX_LEVELS)]
    )
    return kept, counts[kept] / max(counts.sum(), 1)
