"""Exact nearest-neighbour search, and the votes of the neighbours for every k."""

from knnflow.neighbors.index import Index, Neighbours, compile_kernels
from knnflow.neighbors.votes import Neighbourhood, Votes, vote

__all__ = ["Index", "Neighbourhood", "Neighbours", "Votes", "compile_kernels", "vote"]
