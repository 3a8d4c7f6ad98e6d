"""Piecewise-linear functions of a table's columns, in two steps: locate, then interpolate.

Each column has some entries: its ascending knots, then one entry for a missing value.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knnflow.neighbors.compiling import Floats, Integers, as_input, inlined, kernel

UNUSED = -1
_ROWS_AT_ONCE = 64  # They bisect in step, so that none waits for another's loads.


@dataclass(frozen=True)
class Knots:
    """The knots of some of a table's `columns`, of which the j-th has its entries from `starts[j]`.

    The shapes are (columns,), (columns + 1,) and (entries,).
    """

    columns: Integers
    starts: Integers
    knots: Floats

    @cached_property
    def owners(self) -> Integers:
        """For each entry, the place of its column among `columns`."""
        return np.repeat(np.arange(len(self.columns)), np.diff(self.starts))

    def apply(self, values: Floats) -> Floats:
        """Each value's position among the entries: 7.5 is midway between knots 7 and 8."""
        if values.shape[1] <= self.columns[-1]:
            raise ValueError(f"Shape {values.shape} lacks column {self.columns[-1]}.")
        positions = np.empty((len(values), len(self.columns)))
        columns, starts = as_input(self.columns, np.int64), as_input(self.starts, np.int64)
        values, knots = as_input(values, np.float64), as_input(self.knots, np.float64)
        _locate(values, columns, starts, knots, np.empty(_ROWS_AT_ONCE, np.int64), positions)
        return positions


@dataclass(frozen=True)
class Curves:
    """The `heights` of a few curves at each entry, and the output that each is added to.

    Both have shape (entries, curves). `places` holds UNUSED for a curve that goes nowhere.
    """

    heights: Floats
    places: Integers

    def apply(self, positions: Floats) -> Floats:
        """From `Knots.apply` to shape (rows, outputs). A row's result depends on it alone."""
        heights, places = as_input(self.heights, np.float64), as_input(self.places, np.int64)
        outputs = np.zeros((len(positions), self._width))
        _interpolate(as_input(positions, np.float64), heights, places, outputs)
        return outputs

    @cached_property
    def _width(self) -> int:
        return int(self.places.max()) + 1


@kernel
def _locate(
    values: Floats,
    columns: Integers,
    starts: Integers,
    knots: Floats,
    lefts: Integers,
    positions: Floats,
) -> None:
    for first in range(0, len(values), len(lefts)):
        rows, found = values[first : first + len(lefts)], positions[first : first + len(lefts)]
        for place in range(len(columns)):
            cells, missing = rows[:, columns[place]], starts[place + 1] - 1
            _bisect(cells, knots, starts[place], missing, lefts)
            for row in range(len(cells)):
                left, value = lefts[row], cells[row]
                low, high = knots[np.uint64(left)], knots[np.uint64(left + 1)]
                part = (value - low) / (high - low)
                part = part if (left + 1 < missing) & (value > low) else 0.0
                found[row, place] = missing if np.isnan(value) else left + part


@inlined
def _bisect(cells: Floats, knots: Floats, start: int, stop: int, lefts: Integers) -> None:
    """Find the last knot that each cell reaches, or else the first, without branching."""
    for row in range(len(cells)):
        lefts[row] = start
    span = stop - start
    while span > 1:
        half = span >> 1
        for row in range(len(cells)):
            lefts[row] += half * np.int64(knots[np.uint64(lefts[row] + half)] <= cells[row])
        span -= half


@kernel
def _interpolate(positions: Floats, heights: Floats, places: Integers, outputs: Floats) -> None:
    for row in range(len(positions)):
        for position in positions[row]:
            left = np.uint64(position)
            part = position - left
            below, above = heights[left], heights[left + np.uint64(part > 0)]
            for curve in range(len(below)):
                place = places[left, curve]
                if place != UNUSED:
                    height = below[curve] + part * (above[curve] - below[curve])
                    outputs[row, np.uint64(place)] += height
