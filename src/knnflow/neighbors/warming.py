"""Compiling every kernel ahead of the work, while something else is being waited for."""

import numpy as np

from knnflow.neighbors.columns import encode, moments, standardise
from knnflow.neighbors.compiling import one_compiler_at_a_time
from knnflow.neighbors.electorate import Electorate
from knnflow.neighbors.forest import Forest
from knnflow.neighbors.growing import grow_trees
from knnflow.neighbors.index import Index
from knnflow.neighbors.interpolation import Curves, Knots
from knnflow.neighbors.projection import project


def compile_kernels() -> None:
    """Compile every kernel now, or load it from the cache, by a little work that uses them all."""
    with one_compiler_at_a_time():
        points, codes = project(np.ones((100, 1)), np.ones((1, 1))), np.arange(100) % 2
        ones, electorate = np.ones(1), Electorate.of_classes(codes, 2)
        standardise(encode(points, codes[:1], ones, ones), moments(points).means, ones)
        Index(points, "cosine", electorate).neighbourhood(points, [1]).vote([1], ["uniform"])
        positions = Knots(codes[:1], 2 * codes[:2], np.ones(2)).apply(points)
        Curves(points, codes[:, None]).apply(positions)
        forest = Forest(grow_trees(points, electorate, 1, 1), electorate)
        forest.neighbourhood(points, [1])
        forest.voters(points[0], 1, "uniform")
