"""64-bit keys of rows and columns. Equal values give equal keys."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array

from knnflow.model.cases import Floats, Ints

Keys = NDArray[np.uint64]

_CELLS_AT_ONCE = 1 << 15


def row_keys(values: Floats, columns: Ints | None = None) -> Keys:
    """A key for each row, as if the columns stood in the given order."""
    places = np.arange(values.shape[1]) if columns is None else np.argsort(columns)
    factors = _factors(places)
    return np.concatenate([cells @ factors for cells in _cell_keys(values)])


def keys_without_each_column(values: Floats) -> Iterator[Keys]:
    """For each column in turn, keys that are equal for rows that differ in nothing else."""
    keys, factors = row_keys(values), _factors(np.arange(values.shape[1]))
    for column, factor in zip(values.T, factors, strict=True):
        yield keys - np.concatenate(list(_cell_keys(column))) * factor


def column_keys(values: Floats) -> Keys:
    """A key for each column that does not depend on the order of rows or columns."""
    parts = [hash_array(cells.sum(axis=1)) @ cells for cells in _cell_keys(values)]
    return np.asarray(np.sum(parts, axis=0))


def totals(keys: Keys, codes: Ints) -> Keys:
    """A key for each group of rows that does not depend on how the groups are numbered."""
    sums = np.zeros(codes.max() + 1, np.uint64)
    np.add.at(sums, codes, keys)
    return sums


def occurrences(keys: Keys, among: Keys) -> Ints:
    """How often each key is among the others."""
    return np.asarray(pd.Series(among).value_counts().reindex(keys, fill_value=0))


def _factors(places: Ints) -> Keys:
    return np.asarray(hash_array(places + 1) | np.uint64(1))


def _cell_keys(values: Floats) -> Iterator[Keys]:
    for block in np.array_split(values, values.size // _CELLS_AT_ONCE + 1):
        # Zero has two bit patterns and NaN has many.
        cells = np.where(np.isnan(block), np.inf, block + 0.0)
        yield hash_array(cells.ravel()).reshape(block.shape)
