"""Rows that must share a fold: one patient's, and one case entered twice."""

import numpy as np
import pandas as pd

from knnflow.evaluation.fingerprints import Keys, occurrences
from knnflow.model.cases import Bools, Floats, Ints

COINCIDENCE = 0.1
"""Equal rows are one case when chance would be expected to give fewer such rows than this."""

_ENOUGH_TO_TELL, _FEW_COPIES, _MEASURED_VALUES = 16, 3, 20


def fold_units(values: Floats, keys: Keys, groups: Ints | None) -> Ints:
    """Number the units in order of first appearance."""
    units = _twins(values, keys)
    if groups is not None:
        units = groups if len(np.unique(units)) == len(units) else _joined(units, groups)
    return pd.factorize(units)[0]


def recognisable(values: Floats, keys: Keys, elsewhere: Keys) -> Ints:
    """The rows that recur among other keys, and there can only be the same case again."""
    rows = np.flatnonzero(occurrences(keys, among=elsewhere))
    return rows[_is_distinctive(values, rows, occurrences(keys[rows], among=keys))]


def _is_distinctive(values: Floats, rows: Ints, copies: Ints) -> Bools:
    """Whether each row is too particular for another patient to have the same values."""
    expected, is_measured = np.full(len(rows), np.log(len(values))), False
    for column in values.T:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        expected += np.log(np.bincount(codes)[codes[rows]] / len(values))
        is_measured |= len(distinct) > _MEASURED_VALUES
        if is_measured and (expected < np.log(COINCIDENCE)).all():
            break
    # Symptoms go together, so a typical set of answers is far commoner than each answer implies.
    return np.asarray((expected < np.log(COINCIDENCE)) & (is_measured | (copies <= _FEW_COPIES)))


def _twins(values: Floats, keys: Keys) -> Ints:
    _, first, patterns, copies = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    # Chance never makes every count a multiple of one number, but a table pasted twice does.
    if len(copies) >= _ENOUGH_TO_TELL and np.gcd.reduce(copies) > 1:
        return patterns
    is_one_case = copies > 1
    is_one_case[is_one_case] = _is_distinctive(values, first[is_one_case], copies[is_one_case])
    return np.where(is_one_case[patterns], first[patterns], np.arange(len(keys)))


def _joined(twins: Ints, groups: Ints) -> Ints:
    """Two patients who share a twin row become one unit."""
    from scipy.sparse import coo_array, csgraph  # Few tables get here, and the import is slow.

    offset = twins.max() + 1
    size = offset + groups.max() + 1
    links = coo_array((np.ones(len(twins)), (twins, offset + groups)), shape=(size, size))
    return np.asarray(csgraph.connected_components(links, directed=False)[1][twins], np.int64)
