import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knnflow.errors import InputError
from knnflow.neighbors import Electorate, Index
from tests.neighbors import reference
from tests.neighbors.reference import DISTANCES, TABLES, table

# Rows, queries, columns, k: from one row, through both sides of a leaf's size, to a deep tree
# with its rows arranged (many queries) and as they came (few), and to k too large for short lists.
SHAPES = [
    (1, 3, 2, 1),
    (64, 5, 1, 64),
    (65, 130, 3, 7),
    (455, 114, 30, 31),
    (3000, 300, 2, 5),
    (3000, 9, 7, 20),
    (700, 6, 5, 500),
]


def assert_exact(points, queries, k, distance, found):
    # Unit vectors are rounded, which shows in the smallest cosine distances.
    close = {"rtol": 1e-5, "atol": 1e-22} if distance == "cosine" else {"rtol": 1e-14}
    expected = np.array([reference.distances(points, query, distance) for query in queries])
    assert_allclose(found.distances, np.sort(expected)[:, :k], **close)
    assert_allclose(found.distances, np.take_along_axis(expected, found.rows, axis=1), **close)
    steps = np.diff(found.distances)
    assert ((steps > 0) | (steps == 0) & (np.diff(found.rows) > 0)).all()


def assert_same(found, expected):
    assert_array_equal(found.rows, expected.rows)
    assert_array_equal(found.distances, expected.distances)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("kind", TABLES)
def test_the_search_is_that_of_direct_arithmetic(kind, distance):
    for seed, (rows, n_queries, columns, k) in enumerate(SHAPES):
        points, queries = table(kind, rows, n_queries, columns, seed)
        assert_exact(points, queries, k, distance, Index(points, distance).nearest(queries, k))


@pytest.mark.parametrize("distance", ["euclidean", "sqeuclidean", "manhattan"])
@pytest.mark.parametrize(("columns", "k"), [(2, 9), (4, 300), (14, 40)])
def test_equal_distances_go_to_the_lower_row(distance, columns, k):
    points, queries = table("yes/no", 4000, 120, columns)
    expected = [reference.distances(points, query, distance) for query in queries]
    rows = Index(points, distance).nearest(queries, k).rows
    assert_array_equal(rows, np.argsort(expected, kind="stable")[:, :k])


@pytest.mark.parametrize("k", [64, 65, 135, 400, 1500])
@pytest.mark.parametrize(
    "spacing",
    [
        lambda places: places,
        lambda places: places // 20,
        lambda places: places // 100,
        lambda places: 1.1**places,
        lambda places: np.where(places < 60, 1e-9 * places, places),
    ],
    ids=["even", "small ties", "large ties", "skewed", "one tight cluster"],
)
def test_many_neighbours_are_sorted_however_their_distances_are_spread(spacing, k):
    rng = np.random.default_rng(0)
    lengths = rng.permutation(spacing(np.arange(1500.0)))
    # Each row lies along one of many axes, so that rows at one distance are seldom copies.
    points = (
        lengths[:, None] * np.eye(60)[rng.integers(0, 60, 1500)] * rng.choice([-1, 1], (1500, 1))
    )
    found = Index(points, "manhattan").nearest(np.zeros((1, 60)), k)
    assert_array_equal(found.rows[0], np.argsort(lengths, kind="stable")[:k])
    assert_array_equal(found.distances[0], np.sort(lengths)[:k])


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("kind", ["gaussian", "large offset", "mixed scales"])
def test_a_row_is_at_exactly_zero_from_itself(kind, distance):
    points, _ = table(kind, 200, 0, 11)
    assert not Index(points, distance).nearest(points, 1).distances.any()


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**-520, 2.0**520, 2.0**1015])
def test_magnitudes_whose_squares_leave_float64_change_nothing(scale, distance):
    points, queries = table("gaussian", 500, 120, 6)
    plain = Index(points, distance).nearest(queries, 9)
    scaled = Index(points * scale, distance).nearest(queries * scale, 9)
    assert_array_equal(scaled.rows, plain.rows)
    assert_allclose(scaled.distances, plain.distances * (1 if distance == "cosine" else scale))


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
@pytest.mark.parametrize("far", [1e3, 1e6, 1e12, 1e100])
def test_queries_far_outside_the_table(far, distance):
    points, queries = table("gaussian", 3000, 110, 3)
    queries[::10] *= far
    assert_exact(points, queries, 4, distance, Index(points, distance).nearest(queries, 4))


@pytest.mark.parametrize("distance", DISTANCES)
def test_two_thousand_columns(distance):
    points, queries = table("gaussian", 150, 8, 2000)
    assert_exact(points, queries, 5, distance, Index(points, distance).nearest(queries, 5))


def test_cosine_ignores_length_and_puts_zero_rows_at_one():
    points = np.array([[0.0, 0, 0], [0.1, 0.2, 0.3], [-1, -2, -3], [3e200, 6e200, 9e200]])
    found = Index(points, "cosine").nearest(np.array([[0.7, 1.4, 2.1], [0, 0, 0]]), 4)
    assert found.rows.tolist() == [[1, 3, 0, 2], [0, 1, 2, 3]]
    assert found.distances[:, :3].tolist() == [[0, 0, 1], [1, 1, 1]]
    assert found.distances[0, 3] == pytest.approx(2)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("kind", ["gaussian", "whole numbers"])
def test_threads_batches_and_the_tree_change_nothing(kind, distance):
    points, queries = table(kind, 30_000, 1500, 8)
    serial = Index(points, distance).nearest(queries, 12)
    for jobs in (2, 3):
        assert_same(Index(points, distance).nearest(queries, 12, jobs), serial)

    shared = Index(points, distance)  # It rebuilds its tree part way, while others search it.
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(lambda batch: shared.nearest(batch, 12), np.split(queries, 100)))
    assert_array_equal(np.concatenate([batch.rows for batch in batches]), serial.rows)
    assert_array_equal(np.concatenate([batch.distances for batch in batches]), serial.distances)


def test_an_index_survives_pickling():
    points, queries = table("gaussian", 300, 20, 4)
    index = Index(points, "cosine")
    before = index.nearest(queries, 3)
    assert_same(pickle.loads(pickle.dumps(index)).nearest(queries, 3), before)


@pytest.mark.parametrize("distance", DISTANCES)
def test_no_queries_give_no_answers(distance):
    assert Index(np.eye(3), distance).nearest(np.empty((0, 3)), 2, jobs=2).rows.shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: Index(np.eye(3), "euclidian"), "Did you mean 'euclidean'"),
        (lambda _: Index(np.empty((0, 3)), "euclidean"), r"shape \(0, 3\)"),
        (lambda _: Index(np.array([[1.0], [np.nan]]), "euclidean"), "NaN or infinity"),
        (lambda _: Index(np.array([[1.0], [-np.inf]]), "cosine"), "NaN or infinity"),
        (lambda index: index.nearest(np.eye(3), 0), "k is 0"),
        (lambda index: index.nearest(np.eye(3), 4), "k is 4"),
        (lambda index: index.nearest(np.eye(2), 1), "Give 3 columns"),
        (lambda _: Index(np.eye(3), "cosine", Electorate.of_classes([0, 1], 2)), "one vote"),
        (lambda _: Electorate.of_classes([0, 1, 2], 2), "from 0 to 1"),
        (lambda _: Electorate.of_classes([0, 1, -1], 2), "from 0 to 1"),
    ],
)
def test_arguments_that_compiled_code_cannot_take_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(Index(np.eye(3), "euclidean"))
