"""Column statistics, encoding and scaling, each in one call.

A fold of a small table spends longer between NumPy's calls than in them.
"""

from dataclasses import dataclass

import numpy as np

from knnflow.neighbors.compiling import Floats, Integers, as_input, kernel

_FAR = 1e100  # A z-score is held to this, so that no distance overflows.


@dataclass(frozen=True)
class Moments:
    """How each column's values deviate from their mean."""

    means: Floats  # (columns,)
    squares: Floats  # (columns,) The sum of squared deviations: exactly 0 for a constant column.
    peaks: Floats  # (columns,) The largest squared deviation.
    class_sums: Floats  # (classes, columns) The sum of each class's deviations.


def moments(values: Floats, codes: Integers | None = None, classes: int = 1) -> Moments:
    """Of complete `values`, shape (rows, columns), whose rows have the class `codes`."""
    columns = values.shape[1]
    (offsets, squares, peaks), sums = np.zeros((3, columns)), np.zeros((classes, columns))
    codes = as_input(np.zeros(len(values), np.int64) if codes is None else codes, np.int64)
    _add_moments(as_input(values, np.float64), codes, offsets, squares, peaks, sums)
    return Moments(values[0] + offsets, squares, peaks, sums)


def encode(values: Floats, owners: Integers, fills: Floats, levels: Floats) -> Floats:
    """The columns that `owners` lists, of which the last become indicators of the `levels`.

    A missing value, or a negative code, becomes that feature's entry in `fills`.
    """
    if values.shape[1] <= owners.max(initial=-1):
        raise ValueError(f"Shape {values.shape} lacks column {owners.max()}.")
    features = np.empty((len(values), len(owners)))
    values, fills, levels = (as_input(array, np.float64) for array in (values, fills, levels))
    _encode(values, as_input(owners, np.int64), fills, levels, features)
    return features


def standardise(values: Floats, centres: Floats, spreads: Floats) -> Floats:
    scores = np.empty(values.shape)
    values, centres, spreads = (as_input(array, np.float64) for array in (values, centres, spreads))
    _standardise(values, centres, spreads, scores)
    return scores


@kernel
def _add_moments(
    values: Floats, codes: Integers, offsets: Floats, squares: Floats, peaks: Floats, sums: Floats
) -> None:
    # Measuring from the first row leaves a constant column exactly zero, which its mean would not.
    rows, columns = values.shape
    for row in range(rows):
        for column in range(columns):
            offsets[column] += values[row, column] - values[0, column]
    for column in range(columns):
        offsets[column] /= rows
    for row in range(rows):
        own = sums[codes[row]]
        for column in range(columns):
            deviation = values[row, column] - values[0, column] - offsets[column]
            squares[column] += deviation * deviation
            peaks[column] = max(peaks[column], deviation * deviation)
            own[column] += deviation


@kernel
def _encode(
    values: Floats, owners: Integers, fills: Floats, levels: Floats, features: Floats
) -> None:
    numbers = len(owners) - len(levels)
    for row in range(len(values)):
        cells, own = values[row], features[row]
        for feature in range(len(owners)):
            own[feature] = cells[np.uint64(owners[feature])]
        for feature in range(numbers):
            own[feature] = fills[feature] if np.isnan(own[feature]) else own[feature]
        codes, shares = own[numbers:], fills[numbers:]
        for level in range(len(levels)):
            codes[level] = codes[level] == levels[level] if codes[level] >= 0 else shares[level]


@kernel
def _standardise(values: Floats, centres: Floats, spreads: Floats, scores: Floats) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            score = (values[row, column] - centres[column]) / spreads[column]
            scores[row, column] = min(max(score, -_FAR), _FAR)
