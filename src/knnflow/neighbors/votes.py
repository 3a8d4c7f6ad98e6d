"""The votes for every k and weighting, from one search."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from knnflow.errors import InputError, suggestion
from knnflow.neighbors.compiling import Flags, Floats, Integers
from knnflow.neighbors.counting import WEIGHTS, Rules, count_votes, new_count
from knnflow.neighbors.distances import TIE
from knnflow.neighbors.electorate import Electorate
from knnflow.neighbors.search import Found

if TYPE_CHECKING:
    from knnflow.config.settings import VoteTies, Weights

_TIES = ("nearest", "first")


class Votes(NamedTuple):
    """The outcome for each weighting, k and query."""

    shares: Floats  # (weights, ks, queries, classes), summing to 1; or the means of amounts
    winners: Integers  # (weights, ks, queries)
    tied: Flags  # (weights, ks, queries) The top shares are equal within rounding.


class Neighbourhood(NamedTuple):
    """Each query's nearest k + 1 rows, or all rows if there are no more than k."""

    k: int
    found: Found  # With the distances before any squaring, which could overflow.
    electorate: Electorate
    is_squared: bool

    def squared(self) -> Neighbourhood:
        """The squared Euclidean neighbourhood, from the Euclidean one."""
        return self._replace(is_squared=True)

    def vote(
        self, ks: Sequence[int], weights: Sequence[Weights], ties: VoteTies = "nearest"
    ) -> Votes:
        """Count the votes for each of the ascending `ks` under each of the `weights`.

        "distance" weighs by 1 / distance, and rows at distance 0 take the whole vote. "linear"
        falls to zero at the next neighbour's distance: when k is all n rows, (n + 1) / n times the
        last. A tied vote goes to the first class, or with "nearest" to that with the nearer rows.
        """
        k, found, electorate, is_squared = self
        rules = _rules(tuple(ks), tuple(weights), ties, k, is_squared)
        (queries, listed), amounts = found.rows.shape, electorate.amounts.shape[1]
        shape = (len(weights), len(ks), queries)
        shares = np.empty((*shape, amounts or electorate.classes))
        winners, tied = np.empty(shape, np.int64), np.empty(shape, bool)
        count = new_count(listed, electorate.classes + amounts)
        count_votes(found, electorate, rules, count, shares, winners, tied)
        return Votes(shares, winners, tied)


def leaders(shares: Floats) -> Flags:
    """Which classes, along the last axis, have the most votes within rounding."""
    return np.asarray(shares >= shares.max(axis=-1, keepdims=True) * (1 - TIE))


@functools.lru_cache(256)
def _rules(
    ks: tuple[int, ...], weights: tuple[str, ...], ties: str, most: int, squared: bool
) -> Rules:
    if list(ks) != sorted(ks) or not (len(ks) and ks[0] >= 1 and ks[-1] <= most):
        raise InputError(f"Cannot vote with k in {list(ks)}. Go up from 1 to {most}.")
    schemes = np.array([_choice(name, WEIGHTS) for name in weights], np.int64)
    nearest_wins = _choice(ties, _TIES) == 0
    return Rules(np.array(ks, np.int64), schemes, "distance" in weights, squared, nearest_wins)


def _choice(name: str, valid: tuple[str, ...]) -> int:
    if name not in valid:
        raise InputError(f"Unknown way to vote {name!r}. {suggestion(name, valid)}")
    return valid.index(name)
