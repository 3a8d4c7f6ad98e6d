"""The quantiles of every column, from one sort."""

import numpy as np

from knnflow.model.cases import Floats, thinned
from knnflow.neighbors.columns import moments

_ROWS = 20_000
_BULK = (0.05, 0.95)
_FENCE = 2.0
"""A value is wild when it lies this many widths of the bulk beyond the bulk."""

_FAR_FENCE, _SUSPECT, _DOMINANT = 20.0, 0.1, 0.75  # The last two are shares of a sum of squares.


class Quantiles:
    """The sorted values of a table of shape (rows, columns). An empty column counts as zeros."""

    def __init__(self, values: Floats) -> None:
        self._sorted = thinned(values, _ROWS).T.copy()
        self._sorted.sort(axis=1)  # NaN goes last.
        self._last = np.full(len(self._sorted), self._sorted.shape[1] - 1)
        if len(gaps := np.flatnonzero(np.isnan(self._sorted[:, -1]))):
            self._last[gaps] -= np.isnan(self._sorted[gaps]).sum(axis=1)
            self._sorted[self._last < 0] = 0

    @property
    def medians(self) -> Floats:
        columns = np.arange(len(self._sorted))
        below, above = self._last // 2, (self._last + 1) // 2
        return np.asarray((self._sorted[columns, below] + self._sorted[columns, above]) / 2)

    def at(self, levels: Floats | tuple[float, ...]) -> Floats:
        """The value of each column that is nearest to each level, shape (columns, levels)."""
        places = np.rint(np.outer(self._last, levels)).astype(np.int64)
        return self._sorted[np.arange(len(places))[:, None], places]

    def fences(self, widths: float = _FENCE) -> tuple[Floats, Floats]:
        """The least and the greatest value of each column that is not wild."""
        low, high = self.at(_BULK).T
        reach = np.where(high > low, widths * (high - low), np.inf)
        return low - reach, high + reach


def without_blunders(features: Floats) -> Floats:
    """With the median in place of the rare cell that is so far out that it makes up its column.

    Such a cell would decide the column's correlation and its standard deviation. A merely long
    tail is left alone, so that on a sound table both are the textbook's.
    """
    found = moments(features)
    suspects = np.flatnonzero(found.peaks > _SUSPECT * found.squares)
    if not len(suspects):
        return features
    cells = features[:, suspects]
    quantiles = Quantiles(cells)
    low, high = quantiles.fences(_FAR_FENCE)
    mended = np.where((cells < low) | (cells > high), quantiles.medians, cells)
    is_spoilt = moments(mended).squares < (1 - _DOMINANT) * found.squares[suspects]
    if is_spoilt.any():
        features = features.copy()
        features[:, suspects[is_spoilt]] = mended[:, is_spoilt]
    return features
