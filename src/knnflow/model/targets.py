"""What a model predicts: classes or amounts, behind one interface."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Floats, Ints

_AMOUNT_STRATA = 5


@dataclass(frozen=True)
class Labels:
    """The rows' classes. `codes` has shape (rows,) and indexes `classes`, as does `positive`."""

    classes: tuple[str, ...]
    codes: Ints
    positive: int | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Ints) -> "Labels":
        return Labels(self.classes, self.codes[rows], self.positive)

    @property
    def strata(self) -> Ints:
        """The groups of rows that each fold should hold in like shares."""
        return self.codes

    @property
    def matrix(self) -> Floats:
        """What neighbours average, shape (rows, outputs): here an indicator for each class."""
        return np.asarray(self.codes[:, None] == np.arange(len(self.classes)), float)

    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.classes))


@dataclass(frozen=True)
class Amounts:
    """The rows' amounts, such as days in hospital. `values` has shape (rows,), and is finite."""

    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> "Amounts":
        return Amounts(self.values[rows])

    @property
    def strata(self) -> Ints:
        """The fifth of the rows in which each amount lies. Equal amounts lie in the same one."""
        below = np.sort(self.values).searchsorted(self.values)
        return np.unique(below * _AMOUNT_STRATA // len(self), return_inverse=True)[1]

    @property
    def matrix(self) -> Floats:
        return self.values[:, None]


Target = Labels | Amounts
