"""Who each of a run's training rows is: for explanations, and so that a patient can be erased."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from knnflow.model.cases import Bools, Ints
from knnflow.store.arrays import packed, unpacked
from knnflow.store.format1.identifiers import upgraded_identifiers
from knnflow.store.run import Run

if TYPE_CHECKING:
    from knnflow.dataset.table import Table

_IDS, _ROWS = "ids.json", "rows.npz"


@dataclass(frozen=True)
class Identifiers:
    """An entry for each training row, in the model's order.

    `columns` holds the ids by column, the patient's first, with "" for a blank. `row_numbers` are
    the rows' places in the sources, from 1. Rows that share an entry in `groups` are one patient's.
    """

    columns: dict[str, list[str]]
    id_column: str | None
    row_numbers: Ints
    groups: Ints | None

    @staticmethod
    def of(table: "Table", rows: Ints) -> "Identifiers":
        columns = {name: ids.tolist() for name, ids in table.identifiers.items()}
        whole = Identifiers(columns, table.spec.id_column, table.row_numbers, table.groups)
        return whole.take(rows)

    @staticmethod
    def read(run: Run) -> "Identifiers":
        columns, arrays = json.loads(run.read(_IDS)), unpacked(run.read(_ROWS))
        numbers, groups = arrays["numbers"], arrays.get("groups")
        if run.manifest.format == 1:
            columns, groups = upgraded_identifiers(run, columns, numbers)
        return Identifiers(columns, run.table.spec.id_column, numbers, groups)

    @property
    def ids(self) -> list[str] | None:
        """Each row's own id or, failing that, its patient's."""
        return self.columns.get(self.id_column or next(iter(self.columns), ""))

    def take(self, rows: Ints) -> "Identifiers":
        places = rows.tolist()
        columns = {name: [ids[place] for place in places] for name, ids in self.columns.items()}
        groups = None if self.groups is None else self.groups[rows]
        return Identifiers(columns, self.id_column, self.row_numbers[rows], groups)

    def whole_patients(self, rows: Bools) -> Bools:
        """These rows, and all others of the same patients."""
        return rows if self.groups is None else np.isin(self.groups, self.groups[rows])

    def files(self) -> dict[str, bytes]:
        arrays = {"numbers": self.row_numbers}
        arrays |= {} if self.groups is None else {"groups": self.groups}
        return {_IDS: json.dumps(self.columns).encode(), _ROWS: packed(arrays)}
