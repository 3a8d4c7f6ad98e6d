"""Walk the tree with a tile of 64 queries at once, and fill their shortlists.

A node's box is tested against the whole tile in one pass over the columns. That costs about
as much as a few queries' scan of one leaf, so where boxes rule out nothing, as with many
independent columns, the walk is simply a blocked scan of every row.
"""

import numpy as np
from numba.core.codegen import get_host_cpu_features

from knnflow.neighbors.compiling import Integers, Singles, inlined
from knnflow.neighbors.distances import add_gaps
from knnflow.neighbors.shortlists import Shortlists, add_rows, offer
from knnflow.neighbors.simd import Vector, count_bits, filled, first_bit, load, low_bits
from knnflow.neighbors.tree import ROOT, WIDTH, Tree, span

# Only AVX-512 has the registers to hold the scores of three queries.
_THREE_AT_ONCE = "+avx512f" in get_host_cpu_features()
_HALF = WIDTH // 2


def new_stack() -> Integers:
    """Room for the visits put off: at most two for each level of the tree."""
    return np.empty((64, 3), np.int64)


@inlined
def screen(tree: Tree, lists: Shortlists, tile: int, stack: Integers) -> None:
    """Show each query in the mask `tile` every leaf that could hold one of its neighbours."""
    # With a constant, each copy of the walk is compiled without the other's arithmetic.
    if lists.squared:
        _walk(tree, lists, tile, stack, True)
    else:
        _walk(tree, lists, tile, stack, False)


@inlined
def _walk(tree: Tree, lists: Shortlists, tile: int, stack: Integers, squared: bool) -> None:
    """Visit the nodes depth first.

    A visit is a node, the mask of the queries that make it, and the mask of those among them
    that are at home: they fall inside the node, and have seen no leaf yet.
    """
    depth = _push(stack, 0, ROOT, tile, tile if tree.arranged else 0)
    while depth:
        depth -= 1
        node, visitors, at_home = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        first, last = span(node, len(tree.blocks))
        # For one query and one leaf, the test would take as long as the scan.
        if tree.arranged and visitors != at_home and count_bits(visitors) * (last - first) > 1:
            visitors &= _near_box(lists, tree.boxes[node], visitors, squared)
        if not visitors:
            continue
        if last - first == 1:
            _scan_leaf(tree, lists, first, visitors, squared)
        else:
            column, cut = int(tree.cuts[node, 0]), tree.cuts[node, 1]
            leftward = load(lists.queries[column], 0, WIDTH) <= cut
            depth = _push_children(stack, depth, node, visitors, at_home, leftward)


@inlined
def _push_children(
    stack: Integers, depth: int, node: int, visitors: int, at_home: int, leftward: int
) -> int:
    """Go first where most queries lie. Each starts at home, so that its limit falls early."""
    voters = at_home if at_home else visitors
    go_left = 2 * count_bits(voters & leftward) >= count_bits(voters)
    near, nearward = (2 * node, leftward) if go_left else (2 * node + 1, ~leftward)
    late = at_home & ~nearward
    if late:
        depth = _push(stack, depth, near, late, 0)
    depth = _push(stack, depth, near ^ 1, visitors, late)
    return _push(stack, depth, near, visitors & ~late, at_home & nearward)


@inlined
def _push(stack: Integers, depth: int, node: int, visitors: int, at_home: int) -> int:
    stack[depth, 0], stack[depth, 1], stack[depth, 2] = node, visitors, at_home
    return depth + 1


@inlined
def _near_box(lists: Shortlists, box: Singles, visitors: int, squared: bool) -> int:
    """The mask of the queries whose limit reaches the box. Half a tile fits in the registers."""
    near = 0
    for start in range(0, WIDTH, _HALF):
        if visitors >> start & low_bits(_HALF):
            scores = filled(np.float32(0), _HALF)
            for column in range(box.shape[1]):
                cells = load(lists.queries[column], start, _HALF)
                nearest = min(max(cells, box[0, column]), box[1, column])
                scores = add_gaps(scores, cells - nearest, squared)
            near |= (scores <= load(lists.limits, start, _HALF)) << start
    return near


@inlined
def _scan_leaf(tree: Tree, lists: Shortlists, leaf: int, visitors: int, squared: bool) -> None:
    block = tree.blocks[leaf]
    hits = 0  # Listing waits until all are scored, so that its branches stall no arithmetic.
    while _THREE_AT_ONCE and count_bits(visitors) >= 3:
        a, visitors = _take(visitors)
        b, visitors = _take(visitors)
        c, visitors = _take(visitors)
        for_a, for_b, for_c = _score_three(lists, block, a, b, c, squared)
        hits |= offer(lists, a, for_a) << a
        hits |= offer(lists, b, for_b) << b
        hits |= offer(lists, c, for_c) << c
    while visitors:
        query, visitors = _take(visitors)
        hits |= offer(lists, query, _score_one(lists, block, query, squared)) << query
    while hits:
        query, hits = _take(hits)
        add_rows(lists, query, leaf, low_bits(len(tree.rows) - leaf * WIDTH))


@inlined
def _take(mask: int) -> tuple[int, int]:
    """The mask's first query, and the mask without it."""
    return first_bit(mask) & 63, mask & mask - 1


@inlined
def _score_one(lists: Shortlists, block: Singles, query: int, squared: bool) -> Vector:
    scores = filled(np.float32(0), WIDTH)
    for column in range(len(block)):
        # In this order the loads need no register, and AVX2's sixteen just suffice.
        gaps = filled(lists.queries[column, query], WIDTH) - load(block[column], 0, WIDTH)
        scores = add_gaps(scores, gaps, squared)
    return scores


@inlined
def _score_three(
    lists: Shortlists, block: Singles, a: int, b: int, c: int, squared: bool
) -> tuple[Vector, Vector, Vector]:
    """Three queries share each load of the block, which keeps the arithmetic units full."""
    for_a = for_b = for_c = filled(np.float32(0), WIDTH)
    for column in range(len(block)):
        cells, queries = load(block[column], 0, WIDTH), lists.queries[column]
        for_a = add_gaps(for_a, cells - queries[a], squared)
        for_b = add_gaps(for_b, cells - queries[b], squared)
        for_c = add_gaps(for_c, cells - queries[c], squared)
    return for_a, for_b, for_c
