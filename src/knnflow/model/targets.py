"""What a model predicts: classes or amounts, behind one interface."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Floats, Ints, thinned
from knnflow.model.lazy import lazy
from knnflow.neighbors.columns import moments
from knnflow.neighbors.electorate import Electorate

_AMOUNT_STRATA = 5


@dataclass(frozen=True)
class Labels:
    """The rows' classes. `codes` has shape (rows,) and indexes `classes`, as does `positive`."""

    classes: tuple[str, ...]
    codes: Ints
    positive: int | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Ints | slice) -> "Labels":
        return Labels(self.classes, self.codes[rows], self.positive)

    @property
    def outcomes(self) -> Ints:
        """One number for each row, as it is stored and compared."""
        return self.codes

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @property
    def strata(self) -> Ints:
        """The groups of rows that each fold should hold in like shares."""
        return self.codes

    @property
    def matrix(self) -> Floats:
        """What is estimated, shape (rows, outputs): here an indicator for each class."""
        return np.asarray(self.codes[:, None] == np.arange(len(self.classes)), float)

    @property
    def as_classes(self) -> "Labels":
        return self

    @lazy
    def electorate(self) -> Electorate:
        """What the rows vote with."""
        return Electorate.of_classes(self.codes, len(self.classes))

    def ballots(self, shares: Floats) -> Floats:
        """From the electorate's votes to ballots, whose first columns estimate `matrix`."""
        return shares

    def explained(self, features: Floats) -> tuple[Floats, Floats]:
        """The part of each feature's sum of squares that the target explains, and the whole."""
        found = moments(features, self.codes, len(self.classes))
        return (1 / np.maximum(self.counts(), 1)) @ found.class_sums**2, found.squares

    def informative_rows(self, limit: int) -> Ints:
        """About `limit` rows to learn effects from. Only the common classes are thinned."""
        if len(self) <= limit:
            return np.arange(len(self))
        sizes = np.sort(self.counts())
        caps = (limit - sizes.cumsum() + sizes) // np.arange(len(sizes), 0, -1)
        cap = max(int(caps[np.argmax(caps < sizes)]), 1)
        by_class = np.split(np.argsort(self.codes, kind="stable"), self.counts().cumsum()[:-1])
        return np.sort(np.concatenate([thinned(rows, cap) for rows in by_class]))

    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.classes))


@dataclass(frozen=True)
class Amounts:
    """The rows' amounts, such as days in hospital. `values` has shape (rows,), and is finite."""

    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints | slice) -> "Amounts":
        return Amounts(self.values[rows])

    @property
    def outcomes(self) -> Floats:
        return self.values

    @property
    def outputs(self) -> int:
        return 1

    @lazy
    def strata(self) -> Ints:
        """The fifth of the rows in which each amount lies. Equal amounts lie in the same one."""
        below = np.sort(self.values).searchsorted(self.values)
        return np.unique(below * _AMOUNT_STRATA // len(self), return_inverse=True)[1]

    @property
    def matrix(self) -> Floats:
        return self.values[:, None]

    @property
    def as_classes(self) -> Labels:
        """The strata, for what can only be learned from classes."""
        return Labels(tuple(map(str, range(self.strata.max() + 1))), self.strata)

    @lazy
    def electorate(self) -> Electorate:
        excess = (self.values - self._centre) / self._unit
        return Electorate.of_amounts(np.column_stack([excess, excess**2]))

    def ballots(self, shares: Floats) -> Floats:
        """A ballot holds the mean of the neighbours' amounts, and their variance."""
        means, squares = shares[..., 0], shares[..., 1]
        variances = np.maximum(squares - means**2, 0)
        return np.stack([means * self._unit + self._centre, variances * self._unit**2], axis=-1)

    def explained(self, features: Floats) -> tuple[Floats, Floats]:
        found, deviations = moments(features), self.values - self.values.mean()
        direction = deviations / (np.linalg.norm(deviations) or 1)
        return (direction @ (features - found.means)) ** 2, found.squares

    def informative_rows(self, limit: int) -> Ints:
        return thinned(np.arange(len(self)), limit)

    @lazy
    def _centre(self) -> float:
        """Amounts vote as their excess over this, so that a large offset costs no precision."""
        return float(np.median(self.values))

    @lazy
    def _unit(self) -> float:
        """A power of two, so that dividing by it rounds nothing."""
        return float(2.0 ** np.frexp(np.ptp(self.values))[1])


Target = Labels | Amounts
