"""Finding features that give the outcome away."""

import math

import numpy as np

from knnflow.model.cases import Bools, Cases, Floats, Ints, thinned
from knnflow.model.targets import Amounts, Target

_RECALL = 0.98
"""A leak sorts this share of the cases, averaged over the classes."""
_EXPLAINED = 0.98
"""A leak explains this share of the variance of an amount's ranks."""
_TELLING_SHARE, _TELLING_RATIO = 0.2, 50
"""A leak may be filled, or blank, in this share of one class, and so many times less in others."""
_ROWS_PER_CLASS, _MOST_ROWS = 2000, 20_000
_ODDS_AGAINST_CHANCE = 1000
_MOST_SITES = 20
"""Fewer groups than this, with mixed outcomes, are too few to stand for their rows."""


def leaking_columns(
    cases: Cases, target: Target, groups: Ints, is_tick_box: Bools
) -> tuple[str, ...]:
    """The columns that alone tell the outcome, beyond what luck could do.

    `is_tick_box` marks the columns whose code 0, for no, was a blank cell.
    """
    tries, rows = math.log(_ODDS_AGAINST_CHANCE * len(cases.columns)), _apart(target, groups)
    if isinstance(target, Amounts):
        rows = thinned(rows, 2 * _ROWS_PER_CLASS)
        leaks = _track(cases.values[rows], target.values[rows], tries)
    else:
        each = max(50, min(_ROWS_PER_CLASS, _MOST_ROWS // target.outputs))
        codes = target.codes[rows]
        rows = np.concatenate([thinned(rows[codes == c], each) for c in range(target.outputs)])
        values, labels = cases.values[rows], target.codes[rows]
        leaks = _tell_by_absence(np.isnan(values) | (is_tick_box & (values == 0)), labels, tries)
        irrational_weights = np.sqrt(np.arange(values.shape[1]) + 2)
        different_rows = len(np.unique(np.nansum(values * irrational_weights, axis=1)))
        for place in np.flatnonzero(_cluster(values, labels)):
            binnings = _binnings(values[:, place], labels, different_rows)
            leaks[place] |= any(_sorts(bins, labels, tries) for bins in binnings)
    return tuple(cases.columns[place].name for place in np.flatnonzero(leaks))


def _apart(target: Target, groups: Ints) -> Ints:
    """One row for each patient and outcome, or any of their values would seem to tell it."""
    count, rows = groups.max() + 1, np.arange(len(groups))
    if count == len(groups):
        return rows
    firsts = np.unique(groups * len(groups) + target.strata, return_index=True)[1]
    are_sites = count < _MOST_SITES and len(firsts) > 1.5 * count
    return rows if are_sites else np.sort(firsts)


def _track(values: Floats, amounts: Floats, tries: float) -> Bools:
    """Which columns rise or fall with the amount almost exactly, as a copy in other units does."""
    ordered = values[np.argsort(amounts, kind="stable")]
    steps = np.abs(np.diff(np.argsort(np.argsort(ordered, axis=0, kind="stable"), axis=0), axis=0))
    leaks = np.zeros(values.shape[1], np.bool_)
    for place in np.flatnonzero(np.median(steps, axis=0) < len(values) / 5):
        known = ~np.isnan(values[:, place])
        if 2 * known.sum() > len(known) and np.ptp(values[known, place]) and np.ptp(amounts[known]):
            ours, theirs = _ranks(values[known, place]), _ranks(amounts[known])
            unexplained = max(1 - float(ours @ theirs) ** 2, 1e-3)
            evidence = -(known.sum() - 2) / 2 * math.log(unexplained)
            leaks[place] = unexplained <= 1 - _EXPLAINED and evidence > 2 * tries
    return leaks


def _ranks(values: Floats) -> Floats:
    """Centred, and scaled to a length of one, so that a product of two is their correlation."""
    ordered = np.sort(values)
    ranks = ordered.searchsorted(values) + ordered.searchsorted(values, "right") - len(values)
    return np.asarray(ranks / np.linalg.norm(ranks))


def _tell_by_absence(missing: Bools, labels: Ints, tries: float) -> Bools:
    """Which columns are filled for one class only, as a cause of death is, or blank for one."""
    sizes = np.bincount(labels)[:, None]
    blank = np.array([missing[labels == code].sum(axis=0) for code in range(len(sizes))])
    leaks = np.zeros(missing.shape[1], np.bool_)
    for own in (blank, sizes - blank):
        others = own.sum(axis=0) - own
        share, share_elsewhere = own / sizes, others / np.maximum(len(labels) - sizes, 1)
        is_sure = own * np.log(len(labels) / sizes) > tries + others * np.log(1 + own)
        tells = (share >= _TELLING_SHARE) & (share >= _TELLING_RATIO * share_elsewhere) & is_sure
        leaks |= tells.any(axis=0)
    return leaks


def _cluster(values: Floats, labels: Ints) -> Bools:
    """A quick first look: in a leak's order, a row nearly always has the class of the next."""
    # Rows come class by class, so they are shuffled, or equal values would seem to cluster.
    shuffled = np.random.default_rng(0).permutation(len(labels))
    ordered = labels[shuffled][np.argsort(values[shuffled].T, axis=1, kind="stable")]
    changes = (np.diff(ordered, axis=1) != 0).sum(axis=1)
    return np.asarray(changes <= 0.3 * len(labels) + labels.max())


def _binnings(values: Floats, labels: Ints, different_rows: int) -> list[Ints]:
    """Each value as a bin, and a range for each class. Being missing is a bin too: it can tell."""
    known = ~np.isnan(values)
    distinct, by_value = np.unique(values, return_inverse=True)
    sizes = np.bincount(labels[known])
    mean_ranks = np.bincount(labels[known], by_value[known]) / np.maximum(sizes, 1)
    ends = np.cumsum(sizes[np.argsort(mean_ranks)])
    cuts = np.sort(values)[ends - 1]
    by_range = np.searchsorted(cuts, values).astype(np.int64)
    return [by_range, by_value] if len(distinct) <= different_rows / 4 else [by_range]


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
