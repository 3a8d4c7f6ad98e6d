"""95% intervals in which each patient counts once, whatever their rows and the repeats."""

import math
from collections.abc import Sequence

import numpy as np

from knnflow.evaluation.scores.summary import Estimate
from knnflow.model.cases import Floats, Ints

Z = 1.959964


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
    areas = np.linspace(0, 1, 20_001)
    shape = (1 - areas) / (2 - areas) + areas / (1 + areas)
    variances = (
        areas * (1 - areas) * (1 + ((members + others) / 2 - 1) * shape) / (members * others)
    )
    inside = np.append(areas[(areas - value) ** 2 <= Z * Z * variances], value)
    return Estimate(value, float(inside.min()), float(inside.max()))


def standard_error(values: Floats, patients: Ints) -> float:
    """Of the mean, with patients as the independent draws."""
    sums = np.bincount(np.unique(patients, return_inverse=True)[1], values - values.mean())
    return math.sqrt(sums @ sums * len(sums) / max(len(sums) - 1, 1)) / len(values)


def bounded_mean(values: Floats, patients: Ints, top: float, dependence: float) -> Estimate:
    """The mean of values from 0 to `top`, with the skew of a share of the same variance."""
    share, size = float(values.mean()) / top, effective_size(patients)
    # One more patient at the far end keeps a few lucky cases from giving a narrow interval.
    variance = (standard_error(values, patients) / top) ** 2 + (0.5 / size) ** 2
    scaled = wilson(share, max(share * (1 - share) / variance, size) / dependence)
    return Estimate(share * top, scaled.low * top, scaled.high * top)


def average(parts: Sequence[Estimate], overlap: int = 1) -> Estimate:
    """A macro average. `overlap` is the number of parts that one wrong case moves."""
    value = sum(part.value for part in parts) / len(parts)
    scale = math.sqrt(min(overlap, len(parts))) / len(parts)
    down = scale * math.hypot(*(part.value - part.low for part in parts))
    up = scale * math.hypot(*(part.high - part.value for part in parts))
    return Estimate(value, max(value - down, 0.0), min(value + up, 1.0))
