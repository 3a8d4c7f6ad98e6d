"""Who each of a run's training rows is: for explanations, and so that a patient can be erased."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from knnflow.model.cases import Ints
from knnflow.store.arrays import packed, unpacked
from knnflow.store.run import Run

if TYPE_CHECKING:
    from knnflow.dataset.table import Table

_IDS, _PATIENTS, _ROWS = "ids.json", "patients.json", "rows.npz"


@dataclass(frozen=True)
class Identifiers:
    """An entry for each training row, in the model's order. A blank id is "".

    `ids` name the rows and `patients` their patients, where the table had such a column.
    `row_numbers` are the rows' places in the sources, from 1.
    """

    ids: list[str] | None
    patients: list[str] | None
    row_numbers: Ints

    @staticmethod
    def of(table: "Table", rows: Ints) -> "Identifiers":
        patients = (
            next(iter(table.identifiers.values()))
            if table.spec.patient_columns and table.identifiers
            else None
        )
        return Identifiers(
            None if table.ids is None else table.ids[rows].tolist(),
            None if patients is None else patients[rows].tolist(),
            table.row_numbers[rows],
        )

    @staticmethod
    def read(run: Run) -> "Identifiers":
        return Identifiers(
            json.loads(run.read(_IDS)),
            json.loads(run.read(_PATIENTS)) if _PATIENTS in run.manifest.files else None,
            unpacked(run.read(_ROWS))["numbers"],
        )

    def files(self) -> dict[str, bytes]:
        files = {_IDS: json.dumps(self.ids).encode(), _ROWS: packed({"numbers": self.row_numbers})}
        return files | ({_PATIENTS: json.dumps(self.patients).encode()} if self.patients else {})
