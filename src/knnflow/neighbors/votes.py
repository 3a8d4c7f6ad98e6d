"""The votes for every k and weighting, from one search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from knnflow.errors import InputError, suggestion
from knnflow.neighbors.compiling import Flags, Floats, Integers, as_input
from knnflow.neighbors.counting import WEIGHTS, Listed, Rules, count_votes, new_count

if TYPE_CHECKING:
    from knnflow.config.settings import VoteTies, Weights

_TIES = ("nearest", "first")


class Electorate(NamedTuple):
    """What the searched rows vote with: a class each or, as one class, amounts."""

    labels: Integers  # (rows,)
    classes: int
    amounts: Floats  # (rows, amounts)

    @staticmethod
    def of_classes(codes: Integers, classes: int) -> Electorate:
        labels = as_input(codes, np.int64)
        if labels.ndim != 1 or labels.view(np.uint64).max() >= classes:
            raise InputError(f"Each row needs one label, from 0 to {classes - 1}.")
        return Electorate(labels, int(classes), as_input(np.empty((len(labels), 0)), np.float64))

    @staticmethod
    def of_amounts(amounts: Floats) -> Electorate:
        """The amounts, shape (rows, amounts), must not be negative."""
        labels = as_input(np.zeros(len(amounts), np.int64), np.int64)
        return Electorate(labels, 1, as_input(amounts, np.float64))


@dataclass(frozen=True)
class Votes:
    """The outcome for each weighting, k and query."""

    shares: Floats  # (weights, ks, queries, classes), summing to 1; or the means of amounts
    winners: Integers  # (weights, ks, queries)
    tied: Flags  # (weights, ks, queries) The top shares are equal within rounding.


@dataclass(frozen=True)
class Neighbourhood:
    """Each query's nearest k + 1 rows, or all rows if there are no more than k."""

    k: int
    lengths: Floats  # (queries, listed) The distances before any squaring, which could overflow.
    rows: Integers  # (queries, listed)
    within: Integers  # (queries, classes) The listed rows, and all that tie with the last.
    totals: Floats  # (queries, amounts) The sums over those rows.
    labels: Integers  # (rows searched,)
    amounts: Floats  # (rows searched, amounts)
    is_squared: bool

    @property
    def distances(self) -> Floats:
        """(queries, listed), ascending."""
        return self.lengths**2 if self.is_squared else self.lengths

    def squared(self) -> Neighbourhood:
        """The squared Euclidean neighbourhood, from the Euclidean one."""
        return replace(self, is_squared=True)

    def vote(
        self, ks: Sequence[int], weights: Sequence[Weights], ties: VoteTies = "nearest"
    ) -> Votes:
        """Count the votes for each of the ascending `ks` under each of the `weights`.

        "distance" weighs by 1 / distance, and rows at distance 0 take the whole vote. "linear"
        falls to zero at the next neighbour's distance: when k is all n rows, (n + 1) / n times the
        last. A tied vote goes to the first class, or with "nearest" to that with the nearer rows.
        """
        if list(ks) != sorted(ks) or not (len(ks) and ks[0] >= 1 and ks[-1] <= self.k):
            raise InputError(f"Cannot vote with k in {list(ks)}. Go up from 1 to {self.k}.")
        schemes = np.array([_choice(name, WEIGHTS) for name in weights], np.int64)
        rules = Rules(np.array(ks, np.int64), schemes, self.is_squared, _choice(ties, _TIES) == 0)
        (queries, classes), amounts = self.within.shape, self.totals.shape[1]
        shape, outputs = (len(weights), len(ks), queries), classes + amounts
        shares = np.empty((*shape, outputs))
        winners, tied = np.empty(shape, np.int64), np.empty(shape, bool)
        listed = Listed(
            self.lengths, self.rows, self.within, self.totals, self.labels, self.amounts
        )
        count_votes(listed, rules, new_count(self.rows.shape[1], outputs), shares, winners, tied)
        if amounts:  # The one class holds the sum of the weights.
            return Votes(shares[..., 1:] / shares[..., :1], winners * 0, tied & False)
        return Votes(shares, winners, tied)


def _choice(name: str, valid: tuple[str, ...]) -> int:
    if name not in valid:
        raise InputError(f"Unknown way to vote {name!r}. {suggestion(name, valid)}")
    return valid.index(name)
