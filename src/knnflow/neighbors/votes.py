"""The votes for every k and weighting, from one search.

Distances that tie form a level, and count as that level's first distance. Rows nearer than the
k-th row's level have a whole vote; the rows on that level share the votes that remain.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from knnflow.errors import InputError, suggestion
from knnflow.neighbors.compiling import Flags, Floats, Integers, as_input, inlined, kernel
from knnflow.neighbors.distances import TIE, tie_limit

if TYPE_CHECKING:
    from knnflow.config.settings import VoteTies, Weights

_WEIGHTS = ("uniform", "distance", "linear")
_UNIFORM, _DISTANCE, _LINEAR = range(3)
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


class _Rules(NamedTuple):
    ks: Integers
    weights: Integers
    squared: bool
    nearest_wins: bool


class _Count(NamedTuple):
    """The running count for one query."""

    levels: Floats  # (listed,)
    whole: Floats  # (3, classes) Under each weighting, the rows nearer than the k-th's level.
    sharing: Floats  # (classes,) The number of rows on the k-th's level.
    lead: Floats  # (classes,) For `_nearer_class`.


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
    schemes = np.array([_choice(name, _WEIGHTS) for name in weights], np.int64)
    rules = _Rules(np.array(ks, np.int64), schemes, hood.is_squared, _choice(ties, _TIES) == 0)
    (queries, classes), listed = hood.within.shape, hood.lengths.shape[1]
    shape = (len(weights), len(ks), queries)
    votes = Votes(np.empty((*shape, classes)), np.empty(shape, np.int64), np.empty(shape, bool))
    count = _Count(np.empty(listed), np.empty((3, classes)), np.empty(classes), np.empty(classes))
    lengths = as_input(hood.lengths, np.float64)
    labels, within = as_input(hood.labels, np.int64), as_input(hood.within, np.int64)
    _vote(lengths, labels, within, rules, count, votes.shares, votes.winners, votes.tied)
    return votes


def _choice(name: str, valid: tuple[str, ...]) -> int:
    if name not in valid:
        raise InputError(f"Unknown way to vote {name!r}. {suggestion(name, valid)}")
    return valid.index(name)


@kernel
def _vote(
    lengths: Floats,
    labels: Integers,
    within: Integers,
    rules: _Rules,
    count: _Count,
    shares: Floats,
    winners: Integers,
    tied: Flags,
) -> None:
    for query in range(len(lengths)):
        _start(count, lengths[query])
        nearer = 0
        for j in range(len(rules.ks)):
            k = rules.ks[j]
            nearer = _add_whole_votes(count, labels[query], nearer, k, rules.squared)
            part = (k - nearer) / _count_sharing(count, labels[query], within[query], nearer)
            for i in range(len(rules.weights)):
                out = shares[i, j, query]
                _share_out(count, labels[query], nearer, k, part, rules.weights[i], rules, out)
                winner, is_tied = _top_class(out)
                if is_tied and rules.nearest_wins:
                    winner = _nearer_class(count, labels[query], nearer, out, winner)
                winners[i, j, query], tied[i, j, query] = winner, is_tied


@inlined
def _start(count: _Count, lengths: Floats) -> None:
    level = limit = -1.0
    for i in range(len(lengths)):
        if lengths[i] > limit:
            level, limit = lengths[i], tie_limit(lengths[i])
        count.levels[i] = level
    for label in range(len(count.sharing)):
        count.whole[_UNIFORM, label] = count.whole[_DISTANCE, label] = 0


@inlined
def _inverse(levels: Floats, i: int, squared: bool) -> float:
    """1 / distance, relative to the nearest row's, so that it is always finite."""
    ratio = 1.0 if levels[i] == levels[0] else levels[0] / levels[i]
    return ratio * ratio if squared else ratio


@inlined
def _linear(levels: Floats, i: int, k: int, squared: bool) -> float:
    """If even the nearest row ties with the (k + 1)-th, all count alike."""
    edge = levels[k] if k < len(levels) else levels[k - 1]
    if edge == levels[0]:
        return 1.0
    ratio = levels[i] / edge
    ratio *= ratio if squared else 1.0
    return float(1 - (ratio if k < len(levels) else ratio * k / (k + 1)))


@inlined
def _add_whole_votes(count: _Count, labels: Integers, nearer: int, k: int, squared: bool) -> int:
    """Carry the count on to the k-th row's level, and give the number of rows before it."""
    while count.levels[nearer] < count.levels[k - 1]:
        count.whole[_UNIFORM, labels[nearer]] += 1
        count.whole[_DISTANCE, labels[nearer]] += _inverse(count.levels, nearer, squared)
        nearer += 1
    return nearer


@inlined
def _count_sharing(count: _Count, labels: Integers, within: Integers, nearer: int) -> float:
    """Count each class's rows on the level that starts at `nearer`, and give their total."""
    levels, sharing, size = count.levels, count.sharing, 0
    if levels[nearer] == levels[-1]:
        for label in range(len(sharing)):
            sharing[label] = within[label] - count.whole[_UNIFORM, label]
            size += within[label]
        return size - nearer
    for label in range(len(sharing)):
        sharing[label] = 0
    while levels[nearer + size] == levels[nearer]:
        sharing[labels[nearer + size]] += 1
        size += 1
    return size


@inlined
def _share_out(
    count: _Count,
    labels: Integers,
    nearer: int,
    k: int,
    part: float,
    weights: int,
    rules: _Rules,
    shares: Floats,
) -> None:
    whole = count.whole[weights]
    if weights == _DISTANCE:
        part *= _inverse(count.levels, nearer, rules.squared)
    elif weights == _LINEAR:  # These weights change with k, so they are summed afresh.
        part *= _linear(count.levels, nearer, k, rules.squared)
        for label in range(len(whole)):
            whole[label] = 0
        for i in range(nearer):
            whole[labels[i]] += _linear(count.levels, i, k, rules.squared)
    total = 0.0
    for label in range(len(shares)):
        shares[label] = whole[label] + part * count.sharing[label]
        total += shares[label]
    for label in range(len(shares)):
        shares[label] /= total


@inlined
def _top_class(shares: Floats) -> tuple[int, bool]:
    """The first class with the top share, and whether another has it too."""
    top = 0.0
    for label in range(len(shares)):
        top = max(top, shares[label])
    first, leaders = len(shares), 0
    for label in range(len(shares)):
        leads = shares[label] >= top * (1 - TIE)
        first, leaders = min(first, label if leads else len(shares)), leaders + leads
    return first, leaders > 1


@inlined
def _nearer_class(count: _Count, labels: Integers, nearer: int, shares: Floats, top: int) -> int:
    """Of the tied classes, the one with most rows on the first level where they differ."""
    lead = count.lead
    for label in range(len(lead)):
        lead[label] = 0 if shares[label] >= shares[top] * (1 - TIE) else -np.inf
    for i in range(nearer):
        lead[labels[i]] += 1
        if count.levels[i + 1] > count.levels[i]:
            _keep_leaders(lead)
    for label in range(len(lead)):
        lead[label] += count.sharing[label]
    return _keep_leaders(lead)


@inlined
def _keep_leaders(lead: Floats) -> int:
    """Rule out every class that is behind, and give the first that is not."""
    first = 0
    for label in range(len(lead)):
        first = label if lead[label] > lead[first] else first
    for label in range(len(lead)):
        if lead[label] < lead[first]:
            lead[label] = -np.inf
    return first
