"""Turn a table of diagnosed cases into a k-nearest-neighbour classifier."""

__version__ = "0.1.0"
