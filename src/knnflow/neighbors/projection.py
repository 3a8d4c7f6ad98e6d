"""A matrix product in which each row's result depends on that row alone.

BLAS rounds a row differently with its place in the batch, so a training row sent as a query
would not land on itself, and equal rows would cease to be equal.
"""

import numpy as np

from knnflow.neighbors.compiling import Floats, as_input, kernel
from knnflow.neighbors.simd import filled, load, store_within

_VECTOR = 16


def project(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix` on one thread, with every sum taken in the order of the columns."""
    inputs, outputs = matrix.shape
    if rows.shape[1:] != (inputs,):
        raise ValueError(f"Cannot multiply shapes {rows.shape} and {matrix.shape}.")
    padded = np.zeros((inputs, outputs + -outputs % _VECTOR))
    padded[:, :outputs] = matrix
    products = np.empty((len(rows), outputs))
    _multiply(as_input(rows, np.float64), padded, products)
    return products


@kernel
def _multiply(rows: Floats, matrix: Floats, products: Floats) -> None:
    for row in range(len(rows)):
        for start in range(0, matrix.shape[1], _VECTOR):
            sums = filled(0.0, _VECTOR)
            for column in range(len(matrix)):
                sums = sums + load(matrix[column], start, _VECTOR) * rows[row, column]
            store_within(products[row], start, sums)
