"""Ridge regression, linear for amounts and logistic for classes, that sets its own penalties.

A coefficient's prior variance is a product of factors, such as one for all features and one for
its column. After each Newton step, MacKay's update moves every factor towards the value under
which the training rows are most likely. So a column that tells nothing is shrunk hard, and no
rows have to be held out to find that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knnflow.model.cases import Floats, Ints
from knnflow.model.targets import Labels, Target
from knnflow.neighbors.threads import run_each

STEPS = 4
_CONVICTION = 2.0  # A factor is drawn towards 1, as if by this many coefficients.
_LEAST_NOISE = 1e-4  # Of the amounts' variance.
_ROWS_AT_ONCE = 2_048  # Fixed, so that the number of threads changes no sum.
_FLAT = 1e6  # The intercept's prior variance.

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Ridge:
    """A fitted model, with `coefficients` of shape (features, outputs)."""

    coefficients: Floats
    intercepts: Floats
    is_logistic: bool

    def predict(self, features: Floats) -> Floats:
        """Probabilities or amounts, shape (rows, outputs)."""
        linear = features @ self.coefficients + self.intercepts
        return softmax(linear.T).T if self.is_logistic else linear


def fit_ridge(
    features: Floats,
    target: Target,
    priors: Floats | None = None,
    groupings: Sequence[Ints] = (),
    steps: int = STEPS,
    jobs: int = 1,
) -> Ridge:
    """Fit to features of about unit size, shape (rows, features).

    `priors` gives each coefficient's variance before any row is seen. All share one factor, and
    each of the `groupings` adds a factor for each of its groups of features.
    """
    count, centres = features.shape[1], features.mean(axis=0)
    design = np.ones((len(features), count + 1), np.float32).T  # Single precision is twice as fast.
    np.subtract(features.T, centres[:, None], out=design[1:], casting="same_kind")
    family = (
        _Logistic(target, design, jobs) if isinstance(target, Labels) else _Linear(target, design)
    )
    variances = np.r_[_FLAT, np.full(count, 1 / max(count, 1)) if priors is None else priors]
    groupings = [np.zeros(count, np.int64), *groupings]
    factors = [np.ones(groups.max(initial=0) + 1) for groups in groupings]
    weights = np.zeros((target.outputs, count + 1))
    weights[:, 0] = family.intercepts
    for step in range(steps + 1):
        if step < steps:  # The last step only settles the weights under the final penalties.
            covariance = _inverse(family.information(), 1 / variances)
        weights = family.improve(weights, variances, covariance)
        if step < steps - 1:
            determined = family.freedom * np.clip(1 - covariance.diagonal() / variances, 0, 1)
            family.learn_noise(determined.sum())
            squares = (weights[:, 1:] ** 2).sum(axis=0)
            for groups, factor in zip(groupings, factors, strict=True):
                seen = np.bincount(groups, squares / variances[1:], len(factor)) * factor
                evidence = np.bincount(groups, determined[1:], len(factor))
                updated = (seen + _CONVICTION) / (evidence + _CONVICTION)
                variances[1:] *= (updated / factor)[groups]
                factor[:] = updated
    coefficients = family.unit * weights[:, 1:].T
    intercepts = family.origin + family.unit * weights[:, 0] - centres @ coefficients
    return Ridge(coefficients, intercepts, isinstance(target, Labels))


def softmax(logits: Floats) -> Floats:
    """Over the first axis."""
    odds = np.exp(logits - logits.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def _inverse(information: Singles, precisions: Floats) -> Floats:
    # Rounding must not leave features that are copies of each other without a penalty.
    penalties = precisions + 1e-6 * information.diagonal()
    return np.asarray(np.linalg.inv(information + np.diag(penalties)))


class _Linear:
    """The likelihood of amounts, brought to unit variance."""

    freedom, intercepts = 1, 0.0

    def __init__(self, target: Target, design: Singles) -> None:
        amounts = target.matrix.T
        self.origin, self.unit = float(amounts.mean()), float(amounts.std()) or 1.0
        self._amounts = ((amounts - self.origin) / self.unit).astype(np.float32)
        self._design, self._gram = design, design @ design.T
        self._noise, self._residuals = 0.5, self._amounts

    def information(self) -> Singles:
        return self._gram / np.float32(self._noise)

    def improve(self, weights: Floats, variances: Floats, covariance: Floats) -> Floats:
        gradient = self._residuals @ self._design.T / self._noise - weights / variances
        weights = weights + gradient @ covariance
        self._residuals = self._amounts - weights.astype(np.float32) @ self._design
        return weights

    def learn_noise(self, parameters: float) -> None:
        squares = float(np.vdot(self._residuals, self._residuals))
        self._noise = max(squares / max(self._residuals.size - parameters, 1), _LEAST_NOISE)


class _Logistic:
    """The likelihood of classes.

    All classes share one curvature for each row. That is exact for two classes, and lets one
    matrix serve any number.
    """

    origin, unit = 0.0, 1.0

    def __init__(self, labels: Labels, design: Singles, jobs: int) -> None:
        shares = (labels.counts() + 0.5) / (len(labels) + labels.outputs / 2)
        self.freedom, self.intercepts = labels.outputs - 1, np.log(shares) - np.log(shares).mean()
        self._design, self._own = design, (labels.codes, np.arange(len(labels)))
        self._logits = np.repeat(self.intercepts[:, None].astype(np.float32), len(labels), axis=1)
        self._probabilities = softmax(self._logits)
        self._jobs = jobs
        self._previous: tuple[Floats, Floats, float] | None = None

    def information(self) -> Singles:
        doubt = np.maximum(1 - (self._probabilities**2).sum(axis=0), 0)
        scales = np.sqrt(doubt / max(self.freedom, 1))

        def part(start: int) -> Singles:
            rows = slice(start, start + _ROWS_AT_ONCE)
            weighted = self._design[:, rows] * scales[rows]
            return np.asarray(weighted @ weighted.T)

        return np.asarray(sum(run_each(part, range(0, len(scales), _ROWS_AT_ONCE), self._jobs)))

    def improve(self, weights: Floats, variances: Floats, covariance: Floats) -> Floats:
        """Take a step of conjugate gradients, halving it until it lowers the loss.

        With two classes that is Newton's step. With more, it makes up for the rough curvature.
        """
        errors = self._probabilities.copy()
        errors[self._own] -= 1
        descent = -(errors @ self._design.T + weights / variances)
        step = newton = descent @ covariance
        if self._previous and self.freedom > 1:
            direction, earlier, size = self._previous
            step = newton + max(np.vdot(newton, descent - earlier) / size, 0) * direction
        self._previous = step, descent, float(np.vdot(newton, descent)) + 1e-300
        shift = step.astype(np.float32) @ self._design
        weighted = self._probabilities * shift
        curvature = np.vdot(weighted, shift) - (weighted.sum(axis=0) ** 2).sum()
        length = np.vdot(descent, step) / (curvature + (step**2 / variances).sum() + 1e-300)
        loss = self._loss(self._probabilities, weights, variances)
        for part in np.float32(length) * 0.5 ** np.arange(12, dtype=np.float32):
            logits = self._logits + part * shift
            probabilities = softmax(logits)
            if self._loss(probabilities, weights + part * step, variances) <= loss:
                self._logits, self._probabilities = logits, probabilities
                return np.asarray(weights + part * step)
        return weights

    def learn_noise(self, parameters: float) -> None:
        """Probabilities fix their own noise."""

    def _loss(self, probabilities: Floats, weights: Floats, variances: Floats) -> float:
        surprise = -np.log(probabilities[self._own] + 1e-30).sum(dtype=float)
        return float(surprise + (weights**2 / variances).sum() / 2)
