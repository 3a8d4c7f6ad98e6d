import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knnflow.errors import InputError
from knnflow.neighbors import Electorate, Index
from tests.neighbors import reference
from tests.neighbors.reference import DISTANCES, WEIGHTS, table

KINDS = ["gaussian", "whole numbers", "tenths", "yes/no", "duplicates", "all equal"]


def labelled(points, labels, distance="euclidean"):
    return Index(points, distance, Electorate.of_classes(labels, max(labels) + 1))


def votes_of(points, labels, queries, ks, distance="euclidean", jobs=1):
    return labelled(points, labels, distance).neighbourhood(queries, ks, jobs).vote(ks, WEIGHTS)


def on_a_line(values, labels, query, k, weights="uniform", ties="nearest"):
    """The shares, winner and tie flag of one query among points in one column."""
    index = labelled(np.array(values, float)[:, None], labels)
    votes = index.neighbourhood(np.array([[query]], float), [k]).vote([k], [weights], ties)
    return votes.shares.ravel().tolist(), votes.winners.item(), votes.tied.item()


def random_labels(rows, classes):
    return np.random.default_rng(1).permutation(rows) % classes


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("rows", "columns", "ks"), [(9, 2, [1, 2, 8, 9]), (400, 4, [1, 4, 15]), (900, 6, [135, 400])]
)
def test_shares_are_those_of_the_plain_rule(rows, columns, ks, kind, distance):
    points, queries = table(kind, rows, 12, columns)
    labels = random_labels(rows, 3)
    votes = votes_of(points, labels, queries, ks, distance)
    for i, j, query in np.ndindex(votes.winners.shape):
        found = reference.distances(points, queries[query], distance)
        expected = np.bincount(labels, reference.row_shares(found, ks[j], WEIGHTS[i]))
        leaders = np.flatnonzero(expected > expected.max() - 1e-10)
        assert np.abs(votes.shares[i, j, query] - expected).max() < 1e-10
        assert votes.winners[i, j, query] in leaders
        assert votes.tied[i, j, query] == (len(leaders) > 1)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rows", "ks", "outputs"), [(9, [1, 9], 1), (900, [1, 15, 135, 400], 9)])
def test_mean_amounts_are_those_of_the_plain_rule(rows, ks, outputs, kind, distance):
    points, queries = table(kind, rows, 6, 4)
    queries[-1] = 0  # It has no direction.
    amounts = np.random.default_rng(1).normal(size=(rows, outputs))
    index = Index(points, distance, Electorate.of_amounts(amounts))
    votes = index.neighbourhood(queries, ks).vote(ks, WEIGHTS)
    assert not votes.tied.any()
    for i, j, query in np.ndindex(votes.tied.shape):
        found = reference.distances(points, queries[query], distance)
        expected = reference.row_shares(found, ks[j], WEIGHTS[i]) @ amounts
        assert np.abs(votes.shares[i, j, query] - expected).max() < 1e-10


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("kind", KINDS)
def test_shares_depend_on_neither_row_order_nor_company_nor_largest_k(kind, distance):
    points, queries = table(kind, 2000, 400, 5)
    labels, order = random_labels(2000, 4), np.random.default_rng(2).permutation(2000)
    together = votes_of(points, labels, queries, [2, 6, 40], distance, jobs=2)
    apart = votes_of(points[order], labels[order], queries[::10], [6], distance)
    assert_array_equal(apart.shares[:, 0], together.shares[:, 1, ::10])
    assert_array_equal(apart.winners[:, 0], together.winners[:, 1, ::10])


@pytest.mark.parametrize("kind", KINDS)
def test_the_other_queries_change_no_bit_of_a_mean_amount(kind):
    points, queries = table(kind, 3000, 200, 12)
    electorate = Electorate.of_amounts(np.random.default_rng(1).normal(size=(3000, 1)))

    def means(some):
        hood = Index(points, "manhattan", electorate).neighbourhood(some, [20], jobs=2)
        return hood.vote([20], WEIGHTS).shares

    assert_array_equal(means(queries[:10]), means(queries)[:, :, :10])


@pytest.mark.parametrize("distance", DISTANCES)
def test_rounding_from_the_column_order_decides_nothing(distance):
    points, queries = table("tenths", 500, 150, 7)
    labels = random_labels(500, 3)
    forward = votes_of(points, labels, queries, [1, 4, 9], distance)
    backward = votes_of(points[:, ::-1], labels, queries[:, ::-1], [1, 4, 9], distance)
    assert_allclose(backward.shares, forward.shares, atol=1e-10)
    assert_array_equal(backward.winners, forward.winners)


def test_renaming_the_classes_changes_no_winner():
    points, queries = table("gaussian", 300, 200, 3)
    labels, names = random_labels(300, 4), np.array([2, 0, 3, 1])
    votes = votes_of(points, labels, queries, [2, 4, 7])
    assert votes.tied.any()
    renamed = votes_of(points, names[labels], queries, [2, 4, 7])
    assert_array_equal(renamed.winners, names[votes.winners])


@pytest.mark.parametrize("scale", [1, 2.0**-600, 2.0**600])
def test_the_euclidean_search_serves_squared_euclidean_at_any_scale(scale):
    points, queries = table("tenths", 200, 30, 3)
    labels = random_labels(200, 2)
    hood = labelled(points * scale, labels).neighbourhood(queries * scale, [8])
    expected = votes_of(points, labels, queries, [3, 8], "sqeuclidean")
    assert_allclose(hood.squared().vote([3, 8], WEIGHTS).shares, expected.shares, atol=1e-12)


def test_many_copies_all_share_the_vote():
    points, queries = table("yes/no", 300_000, 20_000, 3)
    labels = random_labels(len(points), 3)
    counts = np.zeros((8, 3))
    np.add.at(counts, ((points @ [1, 2, 4]).astype(int), labels), 1)
    expected = (counts / counts.sum(axis=1, keepdims=True))[(queries @ [1, 2, 4]).astype(int)]
    assert_allclose(votes_of(points, labels, queries, [5]).shares[:, 0], [expected] * 3)


def test_thousands_of_different_rows_at_one_distance_all_share_the_vote():
    angles = np.linspace(0, 6, 30_000)
    circle, labels = np.column_stack([np.cos(angles), np.sin(angles)]), (angles > 1.5).astype(int)
    votes = votes_of(circle, labels, np.array([[2.0, 0], [0, 0], [-2, 0]]), [3])
    assert_allclose(votes.shares[:, 0], [[[1, 0], [0.25, 0.75], [0, 1]]] * 3)


def test_rows_tied_at_the_kth_distance_share_the_remaining_votes():
    assert on_a_line([1, 3], [0, 1], 2, k=1) == ([0.5, 0.5], 0, True)
    assert on_a_line([3, 1], [1, 0], 2, k=1) == ([0.5, 0.5], 0, True)
    assert on_a_line([0.1, 0.3], [0, 1], 0.2, k=1) == ([0.5, 0.5], 0, True)
    assert on_a_line([2, 1, 3], [0, 0, 1], 2, k=2) == ([0.75, 0.25], 0, False)


def test_a_chain_of_near_ties_is_cut_at_the_same_places_for_every_k():
    points, labels = 1 + 7e-13 * np.arange(8.0)[:, None], np.arange(8)  # Each level holds two.
    for k in range(1, 9):
        expected = np.clip(k - labels // 2 * 2, 0, 2) / 2 / k
        assert_allclose(votes_of(points, labels, np.zeros((1, 1)), [k]).shares[0, 0, 0], expected)


def test_a_tied_vote_goes_to_the_class_with_the_nearer_neighbours():
    assert on_a_line([0, 3], [0, 1], 1, k=2) == ([0.5, 0.5], 0, True)
    assert on_a_line([0, 3], [1, 0], 1, k=2) == ([0.5, 0.5], 1, True)
    assert on_a_line([0, 3], [1, 0], 1, k=2, ties="first") == ([0.5, 0.5], 0, True)
    # The nearest row's class is out of the running, and the next two are equally near.
    assert on_a_line([1, 2, -2, 3, 4], [0, 1, 2, 2, 1], 0, k=5) == ([0.2, 0.4, 0.4], 2, True)


def test_rows_at_distance_zero_take_the_whole_vote():
    assert on_a_line([5, 5.5, 6], [1, 0, 0], 5, k=3, weights="distance")[0] == [0, 1]
    assert on_a_line([5, 5, 6], [1, 0, 0], 5, k=3, weights="distance")[0] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("values", "k", "shares"),
    [
        ([1, 2, 4], 2, [3 / 5, 2 / 5, 0]),
        ([1, 2, -2], 2, [1, 0, 0]),
        ([2, -2, 2], 2, [1 / 3, 1 / 3, 1 / 3]),
        ([0, 0, 0], 3, [1 / 3, 1 / 3, 1 / 3]),
        ([1, 2, 3], 3, [3 / 6, 2 / 6, 1 / 6]),
    ],
)
def test_linear_weights_fall_to_zero_at_the_next_neighbour(values, k, shares):
    assert on_a_line(values, [0, 1, 2], 0, k, "linear")[0] == pytest.approx(shares)


def test_a_cosine_query_without_direction_gets_the_class_frequencies():
    points, _ = table("whole numbers", 100, 0, 2)
    labels = (np.arange(100) < 30).astype(int)
    votes = votes_of(points, labels, np.zeros((1, 2)), [1, 5], "cosine")
    assert_allclose(votes.shares.reshape(-1, 2), [[0.7, 0.3]] * 6)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("kind", KINDS)
def test_voters_are_the_rows_behind_the_shares(kind, distance):
    points, queries = table(kind, 300, 4, 3)
    labels, index = random_labels(300, 3), Index(points, distance)
    votes = votes_of(points, labels, queries, [6], distance)
    for i, query in np.ndindex(len(WEIGHTS), len(queries)):
        rows, shares = index.voters(queries[query], 6, WEIGHTS[i])
        found = reference.distances(points, queries[query], distance)
        assert sorted(rows) == np.flatnonzero(reference.row_shares(found, 6, WEIGHTS[i])).tolist()
        assert_allclose(found[rows], np.sort(found[rows]))
        assert_allclose(np.bincount(labels[rows], shares, 3), votes.shares[i, 0, query])


@pytest.mark.parametrize(
    ("ks", "weights", "ties", "message"),
    [
        ([3], ["uniform"], "first", "up from 1 to 2"),
        ([2, 1], ["uniform"], "first", "up from 1 to 2"),
        ([0], ["uniform"], "first", "up from 1 to 2"),
        ([1], ["liner"], "first", "Did you mean 'linear'"),
        ([1], ["uniform"], "random", "Choose from: nearest, first"),
    ],
)
def test_votes_that_the_search_cannot_support_are_refused(ks, weights, ties, message):
    hood = labelled(np.eye(4), np.arange(4)).neighbourhood(np.eye(4), [2])
    with pytest.raises(InputError, match=message):
        hood.vote(ks, weights, ties)


def test_optical_digits_match_the_published_accuracies(real_tables):
    train, test = (
        np.loadtxt(real_tables / f"optdigits.{part}", delimiter=",") for part in ("tra", "tes")
    )
    hood = labelled(train[:, :-1], train[:, -1].astype(int)).neighbourhood(test[:, :-1], [11])
    winners = hood.vote(range(1, 12), ["uniform"], ties="first").winners[0]
    published = [98.00, 97.38, 97.83, 97.61, 97.89, 97.77, 97.66, 97.66, 97.72, 97.55, 97.89]
    assert_allclose(100 * (winners == test[:, -1]).mean(axis=1), published, atol=0.06)
