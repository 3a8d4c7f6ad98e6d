"""The votes for every k and weighting, from one search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from knnflow.errors import InputError, suggestion
from knnflow.neighbors.compiling import Flags, Floats, Integers, as_input
from knnflow.neighbors.counting import WEIGHTS, Rules, count_votes, new_count

if TYPE_CHECKING:
    from knnflow.config.settings import VoteTies, Weights

_TIES = ("nearest", "first")


@dataclass(frozen=True)
class Neighbourhood:
    """Each query's nearest k + 1 rows, or all rows if there are no more than k."""

    k: int
    lengths: Floats  # (queries, listed) The distances before any squaring, which could overflow.
    rows: Integers  # (queries, listed)
    labels: Integers  # (queries, listed)
    within: Integers  # (queries, classes) The listed rows, and all that tie with the last.
    is_squared: bool

    @property
    def distances(self) -> Floats:
        """(queries, listed), ascending."""
        return self.lengths**2 if self.is_squared else self.lengths

    def squared(self) -> Neighbourhood:
        """The squared Euclidean neighbourhood, from the Euclidean one."""
        return replace(self, is_squared=True)


@dataclass(frozen=True)
class Votes:
    """The outcome for each weighting, k and query."""

    shares: Floats  # (weights, ks, queries, classes), summing to 1 over the classes
    winners: Integers  # (weights, ks, queries)
    tied: Flags  # (weights, ks, queries) The top shares are equal within rounding.


def vote(
    hood: Neighbourhood, ks: Sequence[int], weights: Sequence[Weights], ties: VoteTies = "nearest"
) -> Votes:
    """Count the votes for each of the ascending `ks` under each of the `weights`.

    "distance" weighs by 1 / distance, and rows at distance 0 take the whole vote. "linear" falls
    to zero at the next neighbour's distance: when k is all n rows, (n + 1) / n times the last.
    A tied vote goes to the first class, or with "nearest" to the class with the nearer rows.
    """
    if list(ks) != sorted(ks) or not (len(ks) and ks[0] >= 1 and ks[-1] <= hood.k):
        raise InputError(f"Cannot vote with k in {list(ks)}. They must ascend from 1 to {hood.k}.")
    schemes = np.array([_choice(name, WEIGHTS) for name in weights], np.int64)
    rules = Rules(np.array(ks, np.int64), schemes, hood.is_squared, _choice(ties, _TIES) == 0)
    (queries, classes), listed = hood.within.shape, hood.lengths.shape[1]
    shape = (len(weights), len(ks), queries)
    votes = Votes(np.empty((*shape, classes)), np.empty(shape, np.int64), np.empty(shape, bool))
    count = new_count(listed, classes)
    lengths = as_input(hood.lengths, np.float64)
    labels, within = as_input(hood.labels, np.int64), as_input(hood.within, np.int64)
    count_votes(lengths, labels, within, rules, count, votes.shares, votes.winners, votes.tied)
    return votes


def _choice(name: str, valid: tuple[str, ...]) -> int:
    if name not in valid:
        raise InputError(f"Unknown way to vote {name!r}. {suggestion(name, valid)}")
    return valid.index(name)
