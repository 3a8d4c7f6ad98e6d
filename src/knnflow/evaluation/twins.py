"""Rows that must share a fold: one patient's, and one case entered twice."""

import numpy as np
import pandas as pd

from knnflow.evaluation.fingerprints import Keys
from knnflow.model.cases import Bools, Floats, Ints

COINCIDENCE = 0.1
"""Equal rows are one case when chance would be expected to give fewer such rows than this."""

_ENOUGH_TO_TELL = 16


def fold_units(values: Floats, keys: Keys, groups: Ints | None) -> Ints:
    """Number the units in order of first appearance."""
    units = _twins(values, keys)
    if groups is not None:
        units = groups if len(np.unique(units)) == len(units) else _joined(units, groups)
    return pd.factorize(units)[0]


def is_distinctive(values: Floats, rows: Ints) -> Bools:
    """Whether each row is too particular for another patient to have the same values."""
    expected = np.full(len(rows), np.log(len(values)))
    for column in values.T:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected += np.log(np.bincount(codes)[codes[rows]] / len(values))
        if (expected < np.log(COINCIDENCE)).all():
            break
    return np.asarray(expected < np.log(COINCIDENCE))


def _twins(values: Floats, keys: Keys) -> Ints:
    _, first, patterns, copies = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    # Chance never makes every count a multiple of one number, but a table pasted twice does.
    if len(copies) >= _ENOUGH_TO_TELL and np.gcd.reduce(copies) > 1:
        return patterns
    is_one_case = copies > 1
    is_one_case[is_one_case] = is_distinctive(values, first[is_one_case])
    return np.where(is_one_case[patterns], first[patterns], np.arange(len(keys)))


def _joined(twins: Ints, groups: Ints) -> Ints:
    """Two patients who share a twin row become one unit."""
    from scipy.sparse import coo_array, csgraph  # Few tables get here, and the import is slow.

    offset = twins.max() + 1
    size = offset + groups.max() + 1
    links = coo_array((np.ones(len(twins)), (twins, offset + groups)), shape=(size, size))
    return np.asarray(csgraph.connected_components(links, directed=False)[1][twins], np.int64)
