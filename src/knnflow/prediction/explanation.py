"""The training rows that voted on a case, beside the case itself."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from knnflow.model.answers import NO_PREDICTION, Answers
from knnflow.model.cases import UNSEEN, Cases, Column, Floats, Ints
from knnflow.model.voter import Voter
from knnflow.store.model_files import unpacked
from knnflow.store.run import Run

_TIES_SHOWN, _FEATURES_NAMED = 50, 3

Neighbour = dict[str, Any]


@dataclass(frozen=True)
class Explainer:
    """`shown` lists the model's columns in the order of the training file."""

    voter: Voter
    ids: list[str] | None
    row_numbers: Ints
    shown: list[int]

    @staticmethod
    def of(run: Run, voter: Voter) -> "Explainer":
        places = {column.name: place for place, column in enumerate(voter.cases.columns)}
        shown = [places[name] for name in run.manifest.features]
        numbers = unpacked(run.read("rows.npz"))["numbers"]
        return Explainer(voter, json.loads(run.read("ids.json")), numbers, shown)

    def columns(self, cases: Cases, answers: Answers) -> dict[str, list[Any]]:
        """For each case, the raw `vote` by class and the `neighbors` whose shares add up to it."""
        points, answered = self.voter.place(cases.values), answers.predicted != NO_PREDICTION
        neighbours = [
            self._neighbours(values, point) if is_answered else []
            for values, point, is_answered in zip(cases.values, points, answered, strict=True)
        ]
        return {"vote": [self._vote(voters) for voters in neighbours], "neighbors": neighbours}

    def _vote(self, neighbours: list[Neighbour]) -> dict[str, float]:
        vote = dict.fromkeys(self.voter.labels.classes, 0.0)
        for neighbour in neighbours:
            vote[neighbour["label"]] += neighbour["share"]
        return vote

    def _neighbours(self, case: Floats, point: Floats) -> list[Neighbour]:
        recipe = self.voter.recipe
        rows, distances, shares = self.voter.index.voters(point, recipe.k, recipe.weights)
        listed = recipe.k + _TIES_SHOWN
        own, gaps = self._cells(case), self._gaps(case, rows[:listed])
        neighbours = [
            self._neighbour(row, float(distance), float(share), own, gap)
            for row, distance, share, gap in zip(
                rows[:listed], distances, shares, gaps, strict=False
            )
        ]
        return neighbours + self._the_rest(rows[listed:], float(distances[-1]), shares[listed:])

    def _neighbour(
        self, row: int, distance: float, share: float, own: dict[str, Any], gaps: Floats
    ) -> Neighbour:
        labels, columns = self.voter.labels, self.voter.cases.columns
        cells = self._cells(self.voter.cases.values[row])
        widest = np.argsort(-gaps, kind="stable")[:_FEATURES_NAMED]
        return {
            "id": self.ids[row] if self.ids else None,
            "row": int(self.row_numbers[row]),
            "label": labels.classes[labels.codes[row]],
            "distance": distance,
            "share": share,
            "differs_most": [columns[place].name for place in widest if gaps[place] > 0],
            "values": {name: {"case": own[name], "neighbor": cell} for name, cell in cells.items()},
        }

    def _the_rest(self, rows: Ints, distance: float, shares: Floats) -> list[Neighbour]:
        """One entry for each class stands for the tied rows that are too many to list."""
        labels = self.voter.labels
        codes = labels.codes[rows]
        return [
            {"id": None, "row": None, "label": labels.classes[code], "distance": distance}
            | {"share": float(shares[codes == code].sum()), "rows": int((codes == code).sum())}
            | {"differs_most": [], "values": {}}
            for code in np.unique(codes)
        ]

    def _gaps(self, case: Floats, rows: Ints) -> Floats:
        """How far each row is from the case on each input column, in squared z-scores."""
        scaler = self.voter.scaler
        squares = (scaler.apply(self.voter.cases.values[rows]) - scaler.apply(case[None])) ** 2
        gaps = np.zeros((len(case), len(rows)))
        np.add.at(gaps, scaler.encoder.owners, squares.T)
        return gaps.T

    def _cells(self, values: Floats) -> dict[str, float | str | None]:
        columns, cells = self.voter.cases.columns, values.tolist()
        return {columns[place].name: _cell(columns[place], cells[place]) for place in self.shown}


def _cell(column: Column, value: float) -> float | str | None:
    if math.isnan(value):
        return None
    if column.categories is None:
        return value
    return "(unseen)" if value == UNSEEN else column.categories[int(value)]
