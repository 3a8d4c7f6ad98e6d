"""The distances in float64, and the rule for when two of them tie.

Every search is by Euclidean or Manhattan length. Squared Euclidean has Euclidean's order,
and the cosine distance is half the squared length between two unit vectors.
"""

import math
import sys

import numpy as np

from knnflow.neighbors.compiling import Floats, inlined, kernel
from knnflow.neighbors.simd import Vector, filled, load, magnitude, total

EUCLIDEAN, MANHATTAN, COSINE = range(3)
METRICS = {
    "euclidean": EUCLIDEAN,
    "sqeuclidean": EUCLIDEAN,
    "manhattan": MANHATTAN,
    "cosine": COSINE,
}

TIE = 1e-12
# Unit vectors this close are one direction, rounded in two ways.
SAME_DIRECTION = 1e-14

_LARGEST = sys.float_info.max
_RESCALE = 2.0**600


@inlined
def tie_limit(first: float) -> float:
    """The largest distance that ties with `first`.

    Sorted distances fall into levels. Each starts at the first distance past the limit of the
    level before, so the levels do not depend on how many neighbours were asked for.
    """
    return first + first * TIE


@inlined
def distance(metric: int, query: Floats, point: Floats) -> float:
    """The distance by direct subtraction. For cosine, both come from `unit_vectors`."""
    length = _sum_of_gaps(query, point, 1.0, metric != MANHATTAN)
    if metric == COSINE:
        return 1.0 if point[-1] else 0.0 if length < SAME_DIRECTION**2 else length / 2
    if metric == EUCLIDEAN:
        length = math.sqrt(length) if 1e-280 < length < 1e280 else _rescaled(query, point, length)
    return length if length < _LARGEST else _LARGEST


@inlined
def _rescaled(query: Floats, point: Floats, square: float) -> float:
    """The Euclidean length, where the squares may have overflowed or vanished."""
    scale = _RESCALE if square < 1 else 1 / _RESCALE
    return math.sqrt(_sum_of_gaps(query, point, scale, True)) / scale


@inlined
def _sum_of_gaps(query: Floats, point: Floats, scale: float, squared: bool) -> float:
    sums, whole = filled(0.0, 4), len(query) & -4
    for column in range(0, whole, 4):
        gaps = (load(query, column, 4) - load(point, column, 4)) * scale
        sums = add_gaps(sums, gaps, squared)
    rest = 0.0
    for column in range(whole, len(query)):
        gap = (query[column] - point[column]) * scale
        rest += gap * gap if squared else abs(gap)
    return float(total(sums) + rest)


@inlined
def add_gaps(sums: Vector, gaps: Vector, squared: bool) -> Vector:
    """Add one column's part to each of the distances."""
    return sums + gaps * gaps if squared else sums + magnitude(gaps)


def unit_vectors(points: Floats) -> Floats:
    """Scale each row to length 1, and add a column that is 1 for a row of zeros.

    That column sets such a row at right angles to every other.
    """
    units = np.empty((len(points), points.shape[1] + 1))
    _normalise(points, units)
    units.setflags(write=False)
    return units


@kernel
def _normalise(points: Floats, units: Floats) -> None:
    for row in range(len(points)):
        point, unit = points[row], units[row]
        # Dividing by the peak first keeps the squares in range, and makes multiples equal.
        peak, square = _peak(point), 0.0
        for column in range(len(point)):
            unit[column] = point[column] / (peak or 1.0)
        for column in range(len(point)):
            square += unit[column] * unit[column]
        shrink = 1 / math.sqrt(square) if peak else 0.0
        for column in range(len(point)):
            unit[column] *= shrink
        unit[-1] = peak == 0


@inlined
def _peak(point: Floats) -> float:
    """The largest magnitude. Its bits are the largest too, and LLVM compares those in vectors."""
    bits = 0
    for column in range(len(point)):
        bits = max(bits, int(np.float64(point[column]).view(np.int64)) & 2**63 - 1)
    return float(np.int64(bits).view(np.float64))
