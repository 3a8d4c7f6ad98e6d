"""Exact nearest-neighbour search, and the votes of the neighbours for every k."""

from knnflow.neighbors.electorate import Electorate
from knnflow.neighbors.index import Index, Neighbours
from knnflow.neighbors.votes import Neighbourhood, Votes
from knnflow.neighbors.warming import compile_kernels

__all__ = ["Electorate", "Index", "Neighbourhood", "Neighbours", "Votes", "compile_kernels"]
