import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knnflow.neighbors.interpolation import UNUSED, Curves, Knots

COLUMNS, SIZES = np.array([0, 2, 3, 5]), [1, 2, 7, 32]


@pytest.fixture
def knots():
    rng = np.random.default_rng(0)
    entries = [[*np.sort(rng.normal(size=size)), np.nan] for size in SIZES]
    return Knots(COLUMNS, np.cumsum([0, *map(len, entries)]), np.concatenate(entries))


@pytest.fixture
def values(knots):
    """Values between the knots, on them, beyond them and missing."""
    rng = np.random.default_rng(1)
    return rng.choice([*knots.knots, *rng.normal(0, 2, 40), -np.inf, np.inf], (300, 6))


def test_curves_are_sums_of_numpys_interpolations(knots, values):
    heights = np.random.default_rng(2).normal(size=(len(knots.knots), 2))
    places = np.array([[0, 1], [0, UNUSED], [0, 2], [UNUSED, 1]])
    expected = np.zeros((len(values), 3))
    for j, curve in np.argwhere(places != UNUSED):
        cells, missing = values[:, COLUMNS[j]], knots.starts[j + 1] - 1
        own = slice(knots.starts[j], missing)
        present = np.interp(cells, knots.knots[own], heights[own, curve])
        expected[:, places[j, curve]] += np.where(np.isnan(cells), heights[missing, curve], present)
    curves = Curves(heights, places[knots.owners])
    together = curves.apply(knots.apply(values))
    assert_allclose(together, expected, atol=1e-12)
    assert_array_equal([curves.apply(knots.apply(row[None]))[0] for row in values], together)


def test_a_table_that_lacks_a_column_is_refused(knots, values):
    with pytest.raises(ValueError, match="lacks column 5"):
        knots.apply(values[:, :5])
