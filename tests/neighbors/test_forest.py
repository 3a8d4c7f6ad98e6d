import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knnflow.neighbors import Electorate
from knnflow.neighbors.forest import Forest
from knnflow.neighbors.growing import BINS, grow_trees

FEATURES = np.random.default_rng(0).integers(0, BINS, (2600, 4)).astype(float)
TRAIN, QUERIES = FEATURES[:400], FEATURES[400:]
KS = [1, 5, 40, 1000]


def quadrant(features):
    return (features[:, :2] >= BINS / 2) @ [1, 2]


ELECTORATES = {
    "two classes": Electorate.of_classes(np.isin(quadrant(TRAIN), [1, 2]), 2),
    "four classes": Electorate.of_classes(quadrant(TRAIN), 4),
    "amounts": Electorate.of_amounts(np.column_stack([TRAIN[:, 0] * TRAIN[:, 1], TRAIN[:, 2]])),
}


def shares_of(electorate, ks=KS, jobs=1):
    forest = Forest(grow_trees(TRAIN, electorate, 20, jobs), electorate)
    return forest, forest.neighbourhood(QUERIES, ks, jobs).vote(ks, ["uniform"]).shares[0]


@pytest.mark.parametrize("kind", ELECTORATES)
def test_the_votes_are_the_weighted_mean_of_the_voters(kind):
    labels, classes, amounts = ELECTORATES[kind]
    ballots = amounts if amounts.size else np.eye(classes)[labels]
    forest, shares = shares_of(ELECTORATES[kind])
    for j, query in np.ndindex(len(KS), 10):
        rows, weights = forest.voters(QUERIES[query], KS[j], "uniform")
        assert weights.sum() == pytest.approx(1)
        assert len(rows) >= 20 * min(KS[j], len(TRAIN) / 2)
        assert_allclose(shares[j, query], weights @ ballots[rows], atol=1e-12)


@pytest.mark.parametrize("kind", ELECTORATES)
def test_threads_and_the_other_ks_decide_nothing(kind):
    alone = shares_of(ELECTORATES[kind], KS[1:2])[1]
    assert_array_equal(shares_of(ELECTORATES[kind], jobs=3)[1][1:2], alone)


def test_the_trees_find_an_interaction_that_no_column_shows_alone():
    winners = shares_of(ELECTORATES["two classes"])[1][0].argmax(axis=1)
    assert (winners == np.isin(quadrant(QUERIES), [1, 2])).mean() > 0.9
