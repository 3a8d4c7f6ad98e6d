"""The rows to be searched, with equal rows chained together.

Only the first of a set of equal rows is searched, so a million rows of three yes/no
columns cost no more than eight.
"""

import math
from typing import NamedTuple

import numpy as np

from knnflow.errors import InputError
from knnflow.neighbors.compiling import Floats, Integers, inlined, kernel

END = -1

_ROW = 2**32 - 1  # A hash table entry holds a row in these bits, and its hash in the others.
_ODD, _OTHER_ODD = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D


class Points(NamedTuple):
    """A table as compiled code sees it."""

    values: Floats  # (rows, columns)
    metric: int
    distinct: Integers  # The first row of each set of equal rows, ascending.
    next_copy: Integers  # (rows,) The next row equal to this one, or END.
    peak: float  # The largest magnitude among the values.


def find_copies(values: Floats, metric: int) -> Points:
    """Find the equal rows and the largest magnitude, in one pass."""
    distinct, next_copy = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    table = np.zeros(1 << (2 * len(values)).bit_length(), np.int64)
    count, peak = _chain_copies(values.view(np.int64), table, distinct, next_copy)
    if not math.isfinite(peak):
        raise InputError("The rows to search hold NaN or infinity. Fill or drop those cells.")
    return Points(values, metric, distinct[:count], next_copy, peak)


@kernel
def _chain_copies(
    bits: Integers, table: Integers, distinct: Integers, next_copy: Integers
) -> tuple[int, float]:
    count = peak = 0
    for row in range(len(bits)):
        code, peak = _digest(bits[row], peak)
        slot = _find(table, bits, row, code)
        if table[slot]:
            next_copy[table[slot] & _ROW] = row
        else:
            distinct[count] = row
            count += 1
        table[slot] = code & ~_ROW | row
        next_copy[row] = END
    return count, np.int64(peak).view(np.float64)


@inlined
def _digest(row: Integers, peak: int) -> tuple[int, int]:
    """The row's hash, never 0 in its upper half, and the bits of the largest magnitude yet."""
    code = 0
    for column in range(len(row)):
        word = row[column] + column * _ODD
        word = (word ^ word >> 32) * _OTHER_ODD
        code += word ^ word >> 29
        peak = max(peak, row[column] & 2**63 - 1)
    return code | _ROW + 1, peak


@inlined
def _find(table: Integers, bits: Integers, row: int, code: int) -> int:
    """The slot that holds the latest copy of the row, or else an empty one."""
    slot = code & len(table) - 1
    while table[slot]:
        if (table[slot] ^ code) >> 32 == 0 and _equal(bits[row], bits[table[slot] & _ROW]):
            break
        slot = slot + 1 & len(table) - 1
    return slot


@inlined
def _equal(row: Integers, other: Integers) -> bool:
    differences = 0
    for column in range(len(row)):
        differences |= row[column] ^ other[column]
    return differences == 0


class Ballots(NamedTuple):
    """What each row votes with, added up beforehand for each set of equal rows."""

    labels: Integers  # (rows,)
    tallies: Integers  # (rows, 2) A class and its count, along each chain until a count of 0.
    amounts: Floats  # (rows, amounts) At the first row of a chain, the sum along it.


def add_up_ballots(points: Points, labels: Integers, n_classes: int, amounts: Floats) -> Ballots:
    """Prepare for `add_ballots`."""
    repeats = len(labels) > len(points.distinct)
    tallies = np.zeros((len(labels) * repeats, 2), np.int64)
    ballots = Ballots(labels, tallies, np.array(amounts, np.float64, order="C"))
    if repeats:
        _tally(points, ballots, np.zeros(n_classes, np.int64))
    return ballots


@kernel
def _tally(points: Points, ballots: Ballots, counts: Integers) -> None:
    next_copy, (labels, tallies, amounts) = points.next_copy, ballots
    for first in points.distinct:
        if next_copy[first] == END:
            continue
        row = first
        while row != END:
            counts[labels[row]] += 1
            for column in range(amounts.shape[1] if row != first else 0):
                amounts[first, column] += amounts[row, column]
            row = next_copy[row]
        row = entry = first
        while row != END:
            label = labels[row]
            if counts[label]:
                tallies[entry, 0], tallies[entry, 1] = label, counts[label]
                counts[label], entry = 0, next_copy[entry]
            row = next_copy[row]


@inlined
def add_ballots(
    counts: Integers, totals: Floats, next_copy: Integers, ballots: Ballots, row: int
) -> None:
    """Count a distinct row and all its copies, in at most one step for each class."""
    for column in range(len(totals)):
        totals[column] += ballots.amounts[row, column]
    if next_copy[row] == END:
        counts[ballots.labels[row]] += 1
        return
    while row != END and ballots.tallies[row, 1]:
        counts[ballots.tallies[row, 0]] += ballots.tallies[row, 1]
        row = next_copy[row]
