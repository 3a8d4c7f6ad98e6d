"""The classes or amounts of the searched rows, as compiled code sees them."""

from typing import Any, NamedTuple

import numpy as np

from knnflow.errors import InputError
from knnflow.neighbors.compiling import Floats, Integers, as_input


class Electorate(NamedTuple):
    """What the searched rows vote with: a class each or, as one class, amounts."""

    labels: Integers  # (rows,)
    classes: int
    amounts: Floats  # (rows, amounts)

    @staticmethod
    def of_classes(codes: Integers, classes: int) -> "Electorate":
        labels = as_input(codes, np.int64)
        if labels.ndim != 1 or labels.view(np.uint64).max() >= classes:
            raise InputError(f"Each row needs one label, from 0 to {classes - 1}.")
        return _electorate(labels, classes, np.empty((len(labels), 0)))

    @staticmethod
    def of_amounts(amounts: Floats) -> "Electorate":
        """The amounts have the shape (rows, amounts)."""
        return _electorate(np.zeros(len(amounts), np.int64), 1, amounts)

    def __reduce__(self) -> tuple[Any, ...]:
        return _electorate, tuple(self)


def _electorate(labels: Integers, classes: int, amounts: Floats) -> Electorate:
    return Electorate(as_input(labels, np.int64), int(classes), as_input(amounts, np.float64))
