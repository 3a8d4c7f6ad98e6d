"""Bounds that a new case keeps to with a given probability, learned from held-out cases."""

import math

import numpy as np

from knnflow.model.cases import Floats


def cases_needed(share: float) -> int:
    """The fewest held-out cases that can vouch for a new one with this probability."""
    return math.ceil(share / (1 - share) - 1e-9)


def lower_bound(values: Floats, share: float) -> float:
    """The bound that a new value reaches with probability `share`.

    With fewer values than `cases_needed`, their least is the best that can be offered.
    """
    rank = max(math.floor((1 - share) * (len(values) + 1) + 1e-9), 1)
    return float(np.sort(values)[rank - 1]) if len(values) else 0.0
