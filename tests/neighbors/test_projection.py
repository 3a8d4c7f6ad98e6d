import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knnflow.neighbors.projection import project


@pytest.mark.parametrize(("features", "axes"), [(1, 1), (30, 3), (7, 16), (40, 37)])
def test_a_row_gets_the_same_product_in_any_batch(features, axes):
    rng = np.random.default_rng(0)
    rows, matrix = rng.normal(size=(50, features)), rng.normal(size=(features, axes))
    together = project(rows, matrix)
    assert_allclose(together, rows @ matrix, atol=1e-13)
    assert_array_equal(np.concatenate([project(row[None], matrix) for row in rows]), together)


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(4, 2\)"):
        project(np.ones((2, 3)), np.ones((4, 2)))
