"""Labelled cases in an order that depends on their content alone.

Folds are dealt and sums are added in this order, so the order of a file's rows and
columns, and the names of its columns and classes, decide nothing.
"""

from dataclasses import dataclass

import numpy as np

from knnflow.errors import InputError
from knnflow.evaluation.fingerprints import column_keys, row_keys, totals
from knnflow.evaluation.twins import fold_units
from knnflow.model.cases import LARGEST_NUMBER, Cases, Column, Floats, Ints
from knnflow.model.targets import Labels, Target


@dataclass(frozen=True)
class Sample:
    """Training rows with their outcomes.

    Rows that share an entry in `units` are one patient's, or one case entered twice.

    `rows` and `columns` give the place of each in the table that it came from.
    """

    cases: Cases
    target: Target
    units: Ints
    rows: Ints
    columns: Ints

    def __len__(self) -> int:
        return len(self.cases)

    def take(self, rows: Ints) -> "Sample":
        cases, target = self.cases.take(rows), self.target.take(rows)
        return Sample(cases, target, self.units[rows], self.rows[rows], self.columns)

    @property
    def unit_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.units)))

    def patients(self) -> Ints:
        """How many units each class, or each stratum of amounts, has."""
        labels = self.target.as_classes
        pairs = np.unique(self.units * labels.outputs + labels.codes)
        return np.bincount(pairs % labels.outputs, minlength=labels.outputs)


def arrange(cases: Cases, target: Target, groups: Ints | None = None) -> Sample:
    """Put a table in its canonical order, and find the rows that must share a fold."""
    _refuse_huge(cases)
    if not isinstance(target, Labels):
        _refuse_huge(Cases((Column("the target"),), target.matrix))
    names = np.array([column.name for column in cases.columns])
    columns = np.lexsort((names, column_keys(cases.values)))
    keys = row_keys(cases.values, columns)
    rows = np.argsort(keys)
    if (np.diff(keys[rows]) == 0).any():
        by_group = [] if groups is None else [totals(keys, groups)[groups]]
        outcomes = (
            totals(keys, target.codes)[target.codes]
            if isinstance(target, Labels)
            else target.values
        )
        rows = np.lexsort((*by_group, outcomes, keys))
    ordered = Cases(
        tuple(cases.columns[c] for c in columns), _reordered(cases.values, rows, columns)
    )
    units = fold_units(ordered.values, keys[rows], None if groups is None else groups[rows])
    return Sample(ordered, target.take(rows), units, rows, columns)


def _reordered(values: Floats, rows: Ints, columns: Ints) -> Floats:
    ordered = np.empty(values.shape)
    for start in range(0, len(rows), 4096):
        block = slice(start, start + 4096)
        ordered[block] = values[rows[block]].take(columns, axis=1)
    return ordered


def _refuse_huge(cases: Cases) -> None:
    sizes = np.fmax(np.fmax.reduce(cases.values), -np.fmin.reduce(cases.values))
    for place in np.flatnonzero(sizes > LARGEST_NUMBER):
        raise InputError(
            f"Column {cases.columns[place].name!r} holds a number beyond {LARGEST_NUMBER:g}, "
            "whose square cannot be computed with. Correct it, or rescale the column."
        )
