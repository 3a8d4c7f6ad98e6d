"""Finding features that give the label away."""

import math

import numpy as np

from knnflow.model.cases import Cases, Floats, Ints

_RECALL = 0.98
_ROWS_PER_CLASS = 2000
_ODDS_AGAINST_CHANCE = 1000


def leaking_columns(cases: Cases, labels: Ints) -> tuple[str, ...]:
    """The columns that alone sort nearly every case of every class, beyond what luck could do."""
    members = [np.flatnonzero(labels == code) for code in range(labels.max() + 1)]
    rows = np.concatenate([own[:: math.ceil(len(own) / _ROWS_PER_CLASS)] for own in members])
    values, labels = cases.values[rows], labels[rows]
    tries = math.log(_ODDS_AGAINST_CHANCE * len(cases.columns))
    return tuple(
        column.name
        for column, cells in zip(cases.columns, values.T, strict=True)
        if any(_sorts(bins, labels, tries) for bins in _binnings(cells, labels))
    )


def _binnings(values: Floats, labels: Ints) -> list[Ints]:
    """Each value as a bin, and a range for each class. Being missing is a bin too: it can tell."""
    known = ~np.isnan(values)
    distinct, by_value = np.unique(values, return_inverse=True)
    sizes = np.bincount(labels[known])
    mean_ranks = np.bincount(labels[known], by_value[known]) / np.maximum(sizes, 1)
    ends = np.cumsum(sizes[np.argsort(mean_ranks)])
    cuts = np.sort(values)[ends - 1]
    by_range = np.searchsorted(cuts, values).astype(np.int64)
    return [by_range, by_value] if len(distinct) <= len(values) / 4 else [by_range]


def _sorts(bins: Ints, labels: Ints, tries: float) -> bool:
    classes = int(labels.max()) + 1
    cells = np.bincount(bins * classes + labels, minlength=(bins.max() + 1) * classes)
    table = cells.reshape(-1, classes)
    table = table[table.any(axis=1)]
    recall = (table / table.sum(axis=0)).max(axis=1).sum() / classes
    if recall < _RECALL:
        return False
    # The log-likelihood gained must pay for choosing the column and a class for each bin.
    gain = _surprise(table.sum(axis=0, keepdims=True)) - _surprise(table)
    return gain > tries + len(table) * math.log(classes)


def _surprise(table: Ints) -> float:
    shares = table / table.sum(axis=1, keepdims=True)
    return -float((table[table > 0] * np.log(shares[table > 0])).sum())
