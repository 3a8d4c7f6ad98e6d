"""A k-d tree whose leaves are float32 blocks of 64 rows, stored column by column.

The root is node 1, and node i has the children 2i and 2i + 1. A node's number tells which
leaves it spans, so the tree holds no links.
"""

import math
from typing import NamedTuple

import numpy as np

from knnflow.neighbors.calling import trusted
from knnflow.neighbors.compiling import Floats, Integers, Singles, inlined, kernel
from knnflow.neighbors.points import Points
from knnflow.neighbors.simd import largest, last_bit, load, smallest
from knnflow.neighbors.threads import run_each

WIDTH = 64
ROOT = 1

_PEAK_EXPONENT = 40  # Far from float32's overflow when squared, and further from its underflow.
_SAMPLE = 16
_TIE_BREAK = 2.0**-12
_ROWS_PER_THREAD = 2**15
_ROW = 2**32 - 1  # While rows are being split, the bits above these hold the sort key.


class Tree(NamedTuple):
    """The distinct rows in the tree's coordinates: `value * scale - centre`."""

    scale: float  # A power of two, so scaling rounds nothing.
    centre: Floats  # (columns,)
    rows: Integers  # The row in each slot. Leaf i has the slots from 64 i on.
    blocks: Singles  # (leaves, columns, 64)
    boxes: Singles  # (nodes, 2, columns) The lowest and highest values under each node.
    cuts: Singles  # (nodes, 2) A column, and the value in it that parts the node's children.
    arranged: bool  # If not, the rows keep their order: quick to build, but slow to search.


def build_tree(points: Points, arranged: bool, jobs: int) -> Tree:
    """Build the tree: its top first, then the branches below that in parallel."""
    rows, columns = points.distinct.copy(), points.values.shape[1]
    leaves = -(-len(rows) // WIDTH)
    nodes = 2 << (leaves - 1).bit_length()
    tree = Tree(
        scale=2.0 ** min(_PEAK_EXPONENT - math.frexp(points.peak)[1], 1000),
        centre=np.empty(columns),
        rows=rows,
        blocks=aligned((leaves, columns, WIDTH)),
        boxes=np.empty((nodes, 2, columns), np.float32),
        cuts=np.zeros((nodes, 2), np.float32),
        arranged=arranged,
    )
    branches = 1 << (min(jobs, 1 + len(rows) // _ROWS_PER_THREAD) - 1).bit_length()
    spread = np.empty((branches, columns))
    _build(points.values, tree, ROOT, branches if branches > 1 else nodes, spread[0])
    if branches > 1:
        run_each(
            lambda i: _build(points.values, tree, branches + i, nodes, spread[i]),
            range(branches),
            jobs,
        )
    return tree


def aligned(shape: tuple[int, ...]) -> Singles:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


@inlined
def span(node: int, leaves: int) -> tuple[int, int]:
    """The first leaf under the node, and the one after its last."""
    depth = last_bit(node)
    place = node - (1 << depth)
    return place * leaves >> depth, (place + 1) * leaves >> depth


@trusted
@kernel
def _build(values: Floats, tree: Tree, top: int, stop: int, spread: Floats) -> None:
    """Build the branch under `top`, depth first, leaving out the nodes from `stop` on."""
    if top == ROOT:
        _find_centre(values, tree)
    node = top
    while True:
        first, last = span(node, len(tree.blocks))
        if node >= stop:
            _open_box(tree.boxes[node])
        elif last - first == 1:
            _fill_leaf(values, tree, first, tree.boxes[node])
        else:
            if tree.arranged:
                _split(values, tree, node, spread)
            node *= 2
            continue
        while node != top and node % 2:
            node //= 2
            _join_boxes(tree.boxes, node)
        if node == top:
            return
        node += 1


@inlined
def _find_centre(values: Floats, tree: Tree) -> None:
    """Take a rough median, which an outlier cannot drag away from the other rows."""
    step = (len(values) - 1) // 8
    for column in range(values.shape[1]):
        cells = values[:, column]
        middle = _median(
            _median(cells[0], cells[3 * step], cells[6 * step]),
            _median(cells[step], cells[4 * step], cells[7 * step]),
            _median(cells[2 * step], cells[5 * step], cells[8 * step]),
        )
        tree.centre[column] = middle * tree.scale


@inlined
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@inlined
def coordinate(tree: Tree, value: float, column: int) -> float:
    """A value in the tree's coordinates, before it is rounded to float32."""
    return float(value * tree.scale - tree.centre[column])


@inlined
def _split(values: Floats, tree: Tree, node: int, spread: Floats) -> None:
    """Give the left child the rows that are lowest in the widest column, then in the next."""
    first, last = span(node, len(tree.blocks))
    rows = tree.rows[first * WIDTH : last * WIDTH]
    middle = (span(2 * node, len(tree.blocks))[1] - first) * WIDTH
    _measure_spread(values, rows, tree.scale, spread)
    column, second = _take_widest(spread), _take_widest(spread)
    for i in range(len(rows)):
        row = rows[i] & _ROW
        key = coordinate(tree, values[row, column], column)
        key += coordinate(tree, values[row, second], second) * _TIE_BREAK
        bits = np.float32(key).view(np.int32)
        rows[i] = (bits ^ bits >> 31 & 2**31 - 1) << 32 | row  # Sorts as the float does.
    _partition(rows, middle)
    tree.cuts[node, 0] = column
    tree.cuts[node, 1] = coordinate(tree, values[rows[middle] & _ROW, column], column)


@inlined
def _measure_spread(values: Floats, rows: Integers, scale: float, spread: Floats) -> None:
    """Fill `spread` with how much a sample of pairs of rows differs in each column.

    Squares would favour a column with a few outliers, in which most rows are alike.
    """
    for column in range(len(spread)):
        spread[column] = 0
    step = len(rows) // (2 * _SAMPLE)
    for i in range(_SAMPLE):
        one, other = values[rows[i * step] & _ROW], values[rows[(i + _SAMPLE) * step] & _ROW]
        for column in range(len(spread)):
            spread[column] += abs(one[column] - other[column]) * scale


@inlined
def _take_widest(spread: Floats) -> int:
    widest = 0
    for column in range(len(spread)):
        widest = column if spread[column] > spread[widest] else widest
    spread[widest] = -1
    return widest


@inlined
def _partition(keys: Integers, middle: int) -> None:
    """Quickselect on distinct keys. Its inner loop has no branch to mispredict."""
    low, high, seed = 0, len(keys), 1
    while low < middle < high:
        seed = seed * 48271 % (2**31 - 1)
        chosen = low + (seed * (high - low) >> 31)
        pivot, keys[chosen] = keys[chosen], keys[low]
        below = np.uint64(low + 1)  # Unsigned, to spare the test for a negative index.
        for i in range(np.uint64(low + 1), np.uint64(high)):
            key = keys[i]
            keys[i], keys[below] = keys[below], key
            below += np.uint64(key < pivot)
        place = int(np.int64(below)) - 1
        keys[low], keys[place] = keys[place], pivot
        low, high = (place + 1, high) if place < middle else (low, place)


@inlined
def _fill_leaf(values: Floats, tree: Tree, leaf: int, box: Singles) -> None:
    """Copy the leaf's rows into its block. The last leaf repeats a row to fill up."""
    block, rows = tree.blocks[leaf], tree.rows[leaf * WIDTH : (leaf + 1) * WIDTH]
    for slot in range(len(rows)):
        rows[slot] &= _ROW
    for slot in range(WIDTH):
        point = values[rows[min(slot, len(rows) - 1)]]
        for column in range(len(block)):
            block[column, slot] = coordinate(tree, point[column], column)
    for column in range(len(block)):
        cells = load(block[column], 0, WIDTH)
        box[0, column], box[1, column] = smallest(cells), largest(cells)


@inlined
def _open_box(box: Singles) -> None:
    for column in range(box.shape[1]):
        box[0, column], box[1, column] = -np.inf, np.inf


@inlined
def _join_boxes(boxes: Singles, node: int) -> None:
    left, right = boxes[2 * node], boxes[2 * node + 1]
    for column in range(boxes.shape[2]):
        boxes[node, 0, column] = min(left[0, column], right[0, column])
        boxes[node, 1, column] = max(left[1, column], right[1, column])


@kernel
def find_leaves(tree: Tree, queries: Floats, leaves: Integers) -> None:
    """Write down the leaf that each query falls in."""
    for query in range(len(queries)):
        node, first, last = ROOT, 0, len(tree.blocks)
        while last - first > 1:
            column = int(tree.cuts[node, 0])
            beyond = coordinate(tree, queries[query, column], column) > tree.cuts[node, 1]
            node = 2 * node + beyond
            first, last = span(node, len(tree.blocks))
        leaves[query] = first
