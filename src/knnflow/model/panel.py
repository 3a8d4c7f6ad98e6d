"""The nearest-neighbour model proper: training rows, and a few ways for them to vote."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from knnflow.config.settings import Distance, VoteTies
from knnflow.config.threads import one_blas_thread
from knnflow.model.cases import Bools, Cases, Floats, Ints
from knnflow.model.lazy import lazy
from knnflow.model.recipe import Member, View
from knnflow.model.scaling import Scalers, fit_scalers, scaling_of
from knnflow.model.selection import Selection, select_features
from knnflow.model.spaces import Space, SpaceFitter, build_index, snapped
from knnflow.model.targets import Target
from knnflow.neighbors import Index, Votes
from knnflow.neighbors.forest import Forest
from knnflow.neighbors.votes import leaders

_BATCH = 20_000


@dataclass(frozen=True)
class Ballots:
    """The panel's vote on some cases, before calibration.

    `shares` has shape (cases, classes), or holds the mean and variance of amounts. The rest have
    shape (cases,). `undirected` marks a case to which every row has the same cosine distance.
    """

    shares: Floats
    winners: Ints
    tied: Bools
    undirected: Bools

    @staticmethod
    def joined(parts: "Sequence[Ballots]") -> "Ballots":
        if len(parts) == 1:
            return parts[0]
        names = [field.name for field in fields(Ballots)]
        return Ballots(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @staticmethod
    def blended(members: Sequence[Member], votes: Sequence[Votes], target: Target) -> "Ballots":
        """From each member's votes for its own k and weights, cast by the rows of `target`."""
        shares = target.ballots(votes[0].shares[0, 0]) * members[0].weight
        winners, tied = votes[0].winners[0, 0], votes[0].tied[0, 0]
        for member, own in zip(members[1:], votes[1:], strict=True):
            shares += target.ballots(own.shares[0, 0]) * member.weight
        if len(members) > 1:
            leading = leaders(shares)
            tied = leading.sum(axis=1) > 1
            winners = np.where(leading[np.arange(len(tied)), winners], winners, leading.argmax(1))
        return Ballots(shares, winners, tied, np.zeros(len(shares), bool))


@dataclass(frozen=True)
class Neighbours:
    """The training rows that vote on one case, largest share first. The shares add up to 1.

    `distances` are measured in the space of the heaviest member.
    """

    rows: Ints
    shares: Floats
    distances: Floats


@dataclass(frozen=True)
class Panel:
    """Training rows, in their original units, and the `members` whose votes are blended.

    The members stand heaviest first, and their weights add up to 1.
    """

    members: tuple[Member, ...]
    vote_ties: VoteTies
    cases: Cases
    target: Target
    scalers: Scalers
    spaces: dict[View, Space]

    def vote(self, values: Floats, jobs: int = 1) -> Ballots:
        """Poll the neighbours of cases, shape (cases, columns)."""
        return Ballots.joined([self._vote(batch, jobs) for batch in _batches(values)])

    def neighbours(self, values: Floats) -> Iterator[Neighbours]:
        first, points = self.members[0], self._place(values, self.spaces)
        for case in range(len(values)):
            rows, shares = [], []
            for member in self.members:
                point = snapped(points[member.view][case : case + 1], member.distance)[0]
                index = self._indexes[member.view, member.distance]
                own_rows, own_shares = index.voters(point, member.k, member.weights)
                rows.append(own_rows)
                shares.append(own_shares * member.weight)
            voters, places = np.unique(np.concatenate(rows), return_inverse=True)
            totals = np.bincount(places, np.concatenate(shares))
            query = snapped(points[first.view][case : case + 1], first.distance)
            near = Index(self._rows_in_first_space[voters], first.distance).nearest(
                query, len(voters)
            )
            order = np.argsort(-totals[near.rows[0]].round(12), kind="stable")
            ranked = near.rows[0, order]
            yield Neighbours(voters[ranked], totals[ranked], near.distances[0, order])

    def points(self, values: Floats) -> Floats:
        """Cases in the space of the heaviest member, shape (cases, dimensions)."""
        return self._place_all(values, [self.members[0].view])[self.members[0].view]

    def _vote(self, values: Floats, jobs: int) -> Ballots:
        points, hoods = self._place(values, self.spaces), {}
        undirected = np.ones(len(values), bool)
        for (view, distance), index in self._indexes.items():
            queries = snapped(points[view], distance)
            hoods[view, distance] = index.neighbourhood(queries, self._ks[view, distance], jobs)
            undirected &= distance == "cosine" and isinstance(index, Index) and ~queries.any(axis=1)
        votes = [
            hoods[m.view, m.distance].vote([m.k], [m.weights], self.vote_ties) for m in self.members
        ]
        ballots = Ballots.blended(self.members, votes, self.target)
        ballots.undirected[:] = undirected
        return ballots

    def _place(self, values: Floats, views: Collection[View]) -> dict[View, Floats]:
        scalings = {scaling_of(view.space) for view in views}
        scaled = {scaling: self.scalers[scaling].apply(values) for scaling in scalings}
        return {view: self.spaces[view].apply(scaled[scaling_of(view.space)]) for view in views}

    def _place_all(self, values: Floats, views: Collection[View]) -> dict[View, Floats]:
        parts = [self._place(batch, views) for batch in _batches(values)]
        return {view: np.concatenate([part.pop(view) for part in parts]) for view in views}

    @lazy
    def _rows_in_first_space(self) -> Floats:
        return self.points(self.cases.values)

    @lazy
    def _ks(self) -> dict[tuple[View, Distance], list[int]]:
        """The members' ks, by the search that they share."""
        ks: dict[tuple[View, Distance], list[int]] = {}
        for member in sorted(self.members, key=lambda member: member.k):
            ks.setdefault((member.view, member.distance), []).append(member.k)
        return ks

    @lazy
    def _indexes(self) -> dict[tuple[View, Distance], Index | Forest]:
        # Trees list their own rows, so a forest needs no points.
        searched = [view for view in self.spaces if view.space != "forest"]
        points = self._place_all(self.cases.values, searched)
        return {
            (view, distance): build_index(
                self.spaces[view], points.get(view), distance, self.target
            )
            for view, distance in self._ks
        }


def fit_panel(
    cases: Cases,
    target: Target,
    members: Sequence[Member],
    vote_ties: VoteTies,
    jobs: int = 1,
    trees: int | None = None,
) -> Panel:
    """Select the columns, fit the scalers, and learn the members' spaces.

    A forest gets this many `trees`, or else as many as suit the number of rows.
    """
    views = [member.view for member in members]
    selection = select_features(cases, target, views)
    selected = cases.only(selection.columns)
    scalers = fit_scalers(selected, selection, views)
    spaces = fit_spaces(selected, target, selection, scalers, views, jobs, trees)
    return Panel(tuple(members), vote_ties, selected, target, scalers, spaces)


@one_blas_thread()
def fit_spaces(
    selected: Cases,
    target: Target,
    selection: Selection,
    scalers: Scalers,
    views: Sequence[View],
    jobs: int,
    trees: int | None = None,
) -> dict[View, Space]:
    spaces = {}
    for scaling, scaler in scalers.items():
        fitter = SpaceFitter(scaler, scaler.apply(selected.values), selected.columns, target, trees)
        for view in sorted(set(views)):
            if scaling_of(view.space) == scaling:
                spaces[view] = fitter.fit(view.space, selection.read_by([view]), jobs)
    return spaces


def _batches(values: Floats) -> list[Floats]:
    return [values[start : start + _BATCH] for start in range(0, len(values) or 1, _BATCH)]
