"""What a model says of some cases."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from knnflow.model.cases import Bools, Floats, Ints

NO_PREDICTION = -1


@dataclass(frozen=True)
class _Answers:
    """Answers of either kind. `flags` holds a mask of the cases for each flag's name."""

    flags: dict[str, Bools]

    @property
    def answered(self) -> Bools:
        return ~self.flags["too_many_missing"]

    def take(self, cases: Ints | Bools | slice) -> Self:
        arrays = (getattr(self, field.name)[cases] for field in fields(self)[1:])
        return type(self)({name: on[cases] for name, on in self.flags.items()}, *arrays)

    def withheld(self, cases: Bools) -> Self:
        """With no answer, and no flag but `too_many_missing`, for these cases."""
        arrays = [getattr(self, field.name) for field in fields(self)[1:]]
        flags = self.flags
        if cases.any():
            flags = {name: on & ~cases for name, on in flags.items()}
            arrays = [array.copy() for array in arrays]
            for array in arrays:
                array[cases] = np.nan if array.dtype.kind == "f" else NO_PREDICTION
        return type(self)(flags | {"too_many_missing": cases}, *arrays)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        flags = {name: np.concatenate([p.flags[name] for p in parts]) for name in parts[0].flags}
        arrays = (
            np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(cls)[1:]
        )
        return cls(flags, *arrays)


@dataclass(frozen=True)
class ClassAnswers(_Answers):
    """Class codes, shape (cases,), and probabilities, shape (cases, classes).

    A case that is not answered has NO_PREDICTION and NaN.
    """

    predicted: Ints
    probabilities: Floats

    @property
    def expected(self) -> Floats:
        """The estimate of the target's `matrix`, shape (cases, outputs)."""
        return self.probabilities


@dataclass(frozen=True)
class AmountAnswers(_Answers):
    """Amounts and the ends of their intervals, each of shape (cases,), and NaN if not answered."""

    predicted: Floats
    low: Floats
    high: Floats

    @property
    def expected(self) -> Floats:
        return self.predicted[:, None]


Answers = ClassAnswers | AmountAnswers
