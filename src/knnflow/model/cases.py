"""Cases as the model takes them: named columns over one matrix of floats."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)

LARGEST_NUMBER = 1e100
"""Beyond this, the squares that distances need could overflow."""

UNSEEN = -1.0
"""The code of a category that the training table did not have."""


@dataclass(frozen=True)
class Column:
    """An input column, spelt as in the training table. Number columns have no categories."""

    name: str
    categories: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Cases:
    """`values` has shape (rows, columns). Missing is NaN, and a category is its place in a list."""

    columns: tuple[Column, ...]
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints | Bools | slice) -> "Cases":
        return Cases(self.columns, self.values[rows])

    def within(self, columns: tuple[Column, ...]) -> "Cases":
        """These cases in some of their own columns, such as those that a model reads."""
        if columns == self.columns:
            return self
        places = {column.name: place for place, column in enumerate(self.columns)}
        return Cases(columns, self.values.take([places[c.name] for c in columns], axis=1))

    def only(self, columns: Ints) -> "Cases":
        """The given columns, which must be in ascending order."""
        if len(columns) == len(self.columns):
            return self
        return Cases(tuple(self.columns[c] for c in columns), self.values.take(columns, axis=1))


def fewest_values(training: Floats) -> int:
    """How many values a case needs: half as many as nine in ten training rows have."""
    filled = np.sort((~np.isnan(thinned(training, 20_000))).sum(axis=1))
    return max(1, -(-int(filled[len(filled) // 10]) // 2))


def mostly_missing(values: Floats, fewest: int) -> Bools:
    return np.asarray(values.shape[1] - np.isnan(values).sum(axis=1) < fewest)


def thinned(rows: NDArray[Scalar], limit: int) -> NDArray[Scalar]:
    """At most `limit` evenly spaced rows, for estimates that more rows would not improve."""
    return rows[:: max(1, -(-len(rows) // limit))]
