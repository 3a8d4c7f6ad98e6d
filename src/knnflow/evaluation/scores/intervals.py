"""Formulas for 95% intervals."""

import math
from collections.abc import Sequence

import numpy as np

from knnflow.evaluation.scores.summary import Estimate, Z
from knnflow.model.cases import Ints

_HALVINGS = 30
_LARGEST_RELATIVE_ERROR = 10  # Beyond it an interval says nothing more, and may overflow.


def effective_size(patients: Ints) -> float:
    """Kish's size, taking the rows of one patient to say the same thing."""
    rows = np.unique(patients, return_counts=True)[1].astype(float)
    return float(rows.sum() ** 2 / (rows @ rows))


def wilson(share: float, size: float) -> Estimate:
    pull = Z * Z / size
    centre = (share + pull / 2) / (1 + pull)
    half = Z * math.sqrt(max(share * (1 - share), 0) / size + pull / (4 * size)) / (1 + pull)
    return Estimate(share, max(min(centre - half, share), 0.0), min(max(centre + half, share), 1.0))


def area(value: float, members: float, others: float) -> Estimate:
    """Newcombe's score interval for ROC AUC, which stays wide for a perfect area on few cases."""
    half = (members + others) / 2

    def end(outside: float) -> float:
        inside = value
        for _ in range(_HALVINGS):
            a = (inside + outside) / 2
            shape = 1 + (half - 1) * ((1 - a) / (2 - a) + a / (1 + a))
            is_inside = (a - value) ** 2 <= Z * Z * a * (1 - a) * shape / (members * others)
            inside, outside = (a, outside) if is_inside else (inside, a)
        return inside

    return Estimate(value, end(0.0), end(1.0))


def normal(value: float, error: float) -> Estimate:
    return Estimate(value, value - Z * error, value + Z * error)


def log_normal(value: float, relative_error: float) -> Estimate:
    """For a ratio or a mean of errors, which is skewed and cannot fall below zero."""
    factor = math.exp(Z * min(relative_error, _LARGEST_RELATIVE_ERROR))
    return Estimate(value, value / factor, value * factor)


def average(parts: Sequence[Estimate], overlap: int = 1) -> Estimate:
    """A macro average. `overlap` is the number of parts that one wrong case moves."""
    value = sum(part.value for part in parts) / len(parts)
    scale = math.sqrt(min(overlap, len(parts))) / len(parts)
    down = scale * math.hypot(*(part.value - part.low for part in parts))
    up = scale * math.hypot(*(part.high - part.value for part in parts))
    return Estimate(value, max(value - down, 0.0), min(value + up, 1.0))
