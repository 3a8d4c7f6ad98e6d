"""Joining rows that belong together, directly or by way of other rows."""

import numpy as np

from knnflow.model.cases import Ints


def linked(*columns: Ints) -> Ints:
    """A group for each row. Rows that share a code in any column share a group; -1 is no code."""
    rows = np.arange(len(columns[0]))
    leaders = []
    for codes in columns:
        _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        leaders.append(np.where(codes < 0, rows, first[inverse]))
    if len(leaders) == 1:
        return np.unique(leaders[0], return_inverse=True)[1]
    return components(len(rows), np.tile(rows, len(leaders)), np.concatenate(leaders))


def components(rows: int, one: Ints, other: Ints) -> Ints:
    """A group for each row, where `one[i]` and `other[i]` share a group."""
    from scipy.sparse import coo_array, csgraph  # Few tables get here, and the import is slow.

    links = coo_array((np.ones(len(one)), (one, other)), shape=(rows, rows))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)
