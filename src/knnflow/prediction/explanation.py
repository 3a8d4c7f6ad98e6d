"""Why a case got its answer: the values that drove it, and the training rows that voted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from knnflow.model.answers import Answers
from knnflow.model.cases import UNSEEN, Cases, Column, Floats, Ints, thinned
from knnflow.model.panel import Neighbours
from knnflow.model.predictor import Predictor
from knnflow.prediction.presenters import Presenter
from knnflow.prediction.wording import Value, as_recorded
from knnflow.store.identifiers import Identifiers

NEAREST = 5
"""The neighbours that a brief explanation lists. The others are summed up."""

_FEWEST_DRIVERS, _MOST_DRIVERS = 3, 5
_NEGLIGIBLE = 0.1
"""Past the third driver, one with under this share of the largest effect is left out."""

_COMPARED_COLUMNS, _COMPARED_NAME_LENGTH = 3, 50
"""A brief explanation repeats these names for each neighbour, so long ones are fewer."""

_EFFECTS_AT_ONCE, _CASES_AT_ONCE, _ROWS_SURVEYED = 1 << 20, 256, 2_000

Neighbour = dict[str, Any]


@dataclass(frozen=True)
class Driver:
    """A case's value in one column, and what it adds to the log odds or to the amount."""

    column: str
    value: Value
    typical: Value
    effect: float

    def __str__(self) -> str:
        return f"{self.column} {as_recorded(self.value)}"


@dataclass(frozen=True)
class Explanation:
    """One case's answer in two sentences, with its drivers and voters, largest first."""

    headline: str
    similar: str
    drivers: Sequence[Driver]
    vote: dict[str, float] | float | None
    neighbours: Sequence[Neighbour]

    @property
    def nearest(self) -> list[Neighbour]:
        return [neighbour for neighbour in self.neighbours[:NEAREST] if "rows" not in neighbour]

    @property
    def compared(self) -> list[str]:
        """The leading drivers whose values the neighbours carry."""
        names = [driver.column for driver in self.drivers[:_COMPARED_COLUMNS]]
        return [name for name in names if name in self.neighbours[0]["values"]]

    def moved_by(self, sign: int) -> str:
        """The drivers that raised the answer, for a sign of 1, or that lowered it."""
        return "; ".join(str(driver) for driver in self.drivers if driver.effect * sign > 0)

    def cells(self) -> dict[str, Any]:
        """The columns that an explanation adds to a table of predictions."""
        moves = {"Raised": self.moved_by(1), "Lowered": self.moved_by(-1)}
        reasons = [f"{verb} by {drivers}." for verb, drivers in moves.items() if drivers]
        drivers = [{"column": d.column, "value": d.value, "effect": d.effect} for d in self.drivers]
        return {
            "vote": self.vote,
            "neighbors": list(self.neighbours),
            "drivers": drivers,
            "explanation": " ".join(filter(None, [self.headline, self.similar, *reasons])),
        }


UNANSWERED = Explanation("No prediction: too many values are missing.", "", (), None, ())
EXPLANATION_COLUMNS = tuple(UNANSWERED.cells())


@dataclass(frozen=True)
class Explainer:
    """Explains one model's answers. `shown` lists its columns in the training file's order."""

    predictor: Predictor
    presenter: Presenter
    identifiers: Identifiers
    shown: list[int]
    jobs: int

    def cases_at_once(self, in_full: bool) -> int:
        """How many explanations to hold at a time, so that memory does not grow with the file."""
        effects = len(self.predictor.columns) * self.predictor.target.outputs
        return 1 if in_full else int(np.clip(_EFFECTS_AT_ONCE // effects, 1, _CASES_AT_ONCE))

    def explain(self, cases: Cases, answers: Answers, in_full: bool) -> list[Explanation]:
        """`in_full` lists every voter with every value."""
        explanations = [UNANSWERED] * len(cases)
        if not answers.answered.any():
            return explanations
        places = np.flatnonzero(answers.answered)
        cases, answers = cases.take(places), answers.take(places)
        outputs, effects = self.presenter.outputs(answers), self.predictor.effects(cases)
        for case, voters in enumerate(self.predictor.neighbours(cases)):
            values, output = cases.values[case], outputs[case]
            own = effects[case, :, output]
            leading = _leading(own)
            columns = self.shown if in_full else self._compared(leading)
            listed = len(voters.rows) if in_full else NEAREST
            explanations[places[case]] = Explanation(
                headline=self.presenter.headline(answers, case, output),
                similar=self.presenter.similar(voters, output),
                drivers=[self._driver(place, values[place], own[place]) for place in leading],
                vote=self.presenter.vote(voters),
                neighbours=[
                    *self._listed(voters, listed, values, columns),
                    *self._pooled(voters, listed),
                ],
            )
        return explanations

    def _driver(self, place: int, value: float, effect: float) -> Driver:
        column = self.predictor.columns[place]
        return Driver(column.name, _cell(column, value), self._typical[place], float(effect))

    def _compared(self, leading: list[int]) -> list[int]:
        lengths = np.cumsum([len(self.predictor.columns[place].name) for place in leading])
        return leading[: min(_COMPARED_COLUMNS, int((lengths <= _COMPARED_NAME_LENGTH).sum()))]

    def _listed(
        self, voters: Neighbours, count: int, case: Floats, places: list[int]
    ) -> Iterator[Neighbour]:
        columns, rows = [self.predictor.columns[place] for place in places], voters.rows[:count]
        own = list(map(_cell, columns, case[places].tolist()))
        values = self.predictor.cases.values[rows[:, None], places]
        gaps = self._gaps(case[places], values, places)
        names = self.identifiers.ids
        for rank, row in enumerate(rows.tolist()):
            widest = np.argsort(-gaps[rank], kind="stable")[:_COMPARED_COLUMNS]
            pairs = zip(columns, own, map(_cell, columns, values[rank].tolist()), strict=True)
            yield {
                "id": names[row] if names else None,
                "row": int(self.identifiers.row_numbers[row]),
                "label": self.presenter.label(row),
                "distance": float(voters.distances[rank]),
                "share": float(voters.shares[rank]),
                "differs_most": [columns[place].name for place in widest if gaps[rank, place] > 0],
                "values": {c.name: {"case": ours, "neighbor": its} for c, ours, its in pairs},
            }

    def _pooled(self, voters: Neighbours, start: int) -> Iterator[Neighbour]:
        """Entries that stand for the voters from `start` on, so that the shares still add up."""
        for label, share, rows in self.presenter.pooled(voters.rows[start:], voters.shares[start:]):
            yield {
                "id": None,
                "row": None,
                "label": label,
                "distance": float(voters.distances[start:].max()),
                "share": share,
                "rows": rows,
                "differs_most": [],
                "values": {},
            }

    def _gaps(self, case: Floats, rows: Floats, places: list[int]) -> Floats:
        """In standard deviations. Another category counts as one, and a missing value as none."""
        is_category = [self.predictor.columns[place].categories is not None for place in places]
        gaps = np.nan_to_num(np.abs(rows - case))
        return np.where(is_category, gaps > 0, gaps / self._spreads[places])

    @cached_property
    def _surveyed(self) -> Floats:
        return np.asfortranarray(thinned(self.predictor.cases.values, _ROWS_SURVEYED))

    @cached_property
    def _typical(self) -> list[Value]:
        pairs = zip(self.predictor.columns, self._surveyed.T, strict=True)
        return [_cell(column, _typical(column, values)) for column, values in pairs]

    @cached_property
    def _spreads(self) -> Floats:
        spreads = np.ma.masked_invalid(self._surveyed).std(axis=0).filled(0)
        return np.where(spreads > 0, spreads, 1.0)


def neighbour_name(neighbour: Neighbour) -> str:
    return str(neighbour["id"] or f"row {neighbour['row']}")


def _leading(effects: Floats) -> list[int]:
    """The places of the three to five largest effects, without any that is nil."""
    sizes = np.abs(effects)
    order: Ints = np.argsort(-sizes, kind="stable")[:_MOST_DRIVERS]
    floors = np.where(np.arange(len(order)) < _FEWEST_DRIVERS, 0, _NEGLIGIBLE * sizes.max())
    return [int(place) for place in order[sizes[order] > floors]]


def _typical(column: Column, values: Floats) -> float:
    """The median, or the commonest category."""
    known = values[~np.isnan(values)]
    if not len(known):
        return math.nan
    if column.categories is None:
        return float(np.partition(known, len(known) // 2)[len(known) // 2])
    return float(np.bincount(known.astype(np.int64)).argmax())


def _cell(column: Column, value: float) -> Value:
    if math.isnan(value):
        return None
    if column.categories is None:
        return float(value)
    return "(unseen)" if value == UNSEEN else column.categories[int(value)]
