"""Rows that must share a fold: one patient's, and one case entered twice."""

import numpy as np
import pandas as pd

from knnflow.dataset.linking import linked
from knnflow.evaluation.fingerprints import Keys, keys_without_each_column, occurrences
from knnflow.model.cases import Bools, Floats, Ints

COINCIDENCE = 0.1
"""At most this share of the rows that are taken for one case again may be equal by chance."""

_DEPENDENCE = 5.0
"""The logarithm of how much commoner related columns can make a row than it seems to be."""

_ENOUGH_TO_TELL, _FEW_COPIES, _MEASURED_VALUES, _NEAR_MISSES = 16, 3, 20, 0.02


def fold_units(values: Floats, keys: Keys, groups: Ints | None) -> Ints:
    """Number the units in order of first appearance."""
    units = _twins(values, keys)
    if groups is not None:
        units = groups if len(np.unique(units)) == len(units) else linked(units, groups)
    return pd.factorize(units)[0]


def recognisable(values: Floats, keys: Keys, elsewhere: Keys) -> Ints:
    """The rows that recur among other keys, and there can only be the same case again."""
    rows = np.flatnonzero(occurrences(keys, among=elsewhere))
    return rows[_is_distinctive(values, rows, occurrences(keys[rows], among=keys))]


def _is_distinctive(values: Floats, rows: Ints, copies: Ints) -> Bools:
    """Whether each row is too particular for another patient to have the same values."""
    # The logarithm of how many rows chance would make equal to each.
    expected, is_measured = np.full(len(rows), np.log(len(values))), False
    beyond_doubt = np.log(COINCIDENCE / len(values))
    for column in values.T:
        codes, distinct = pd.factorize(column)
        others = np.maximum(np.bincount(codes + 1)[codes[rows] + 1] - copies, 1)
        # Cells go missing together, so a shared blank is no evidence.
        expected += np.where(codes[rows] < 0, 0, np.log(others / len(values)))
        is_measured |= len(distinct) > _MEASURED_VALUES
        if is_measured and (expected < beyond_doubt - _DEPENDENCE).all():
            break
    # Every row had its chance to be matched, so the fewer that are, the surer each must be.
    ordered = np.sort(expected)
    passing = ordered[ordered < beyond_doubt + np.log(np.arange(1, len(rows) + 1))]
    is_rare = expected <= passing.max(initial=-np.inf)
    in_doubt = expected > beyond_doubt - _DEPENDENCE
    in_doubt |= (copies > _FEW_COPIES) & (not is_measured)
    if (typical := is_rare & in_doubt).any():
        is_rare[typical] = _stand_alone(values, rows[typical], copies[typical])
    return np.asarray(is_rare)


def _stand_alone(values: Floats, rows: Ints, copies: Ints) -> Bools:
    """Symptoms go together, so a typical set of answers is far commoner than each answer implies.

    But then many rows differ from it in a single answer, which is not so for a pasted row.
    """
    near = sum(occurrences(k[rows], among=k) - copies for k in keys_without_each_column(values))
    return np.asarray(near <= _NEAR_MISSES * copies)


def _twins(values: Floats, keys: Keys) -> Ints:
    _, first, patterns, copies = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    # Chance never makes every count a multiple of one number, but a table pasted twice does.
    if len(copies) >= _ENOUGH_TO_TELL and np.gcd.reduce(copies) > 1:
        return patterns
    if (is_one_case := copies > 1).any():
        is_one_case[is_one_case] = _is_distinctive(values, first[is_one_case], copies[is_one_case])
    return np.where(is_one_case[patterns], first[patterns], np.arange(len(keys)))
