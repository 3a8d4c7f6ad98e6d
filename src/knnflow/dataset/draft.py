"""A training table that has been described and decoded, but not yet checked."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from knnflow.dataset.decode import Decoded, decode, patient_names
from knnflow.dataset.inference.choices import Choices
from knnflow.dataset.inference.patients import Patients
from knnflow.dataset.raw.table import RawTable
from knnflow.dataset.spec import TableSpec
from knnflow.dataset.values.cells import Texts
from knnflow.dataset.values.dates import Dates, read_dates
from knnflow.model.cases import Cases, Floats

NO_LABEL, FORGOTTEN = "no label", "forgotten"
EXPORTED_AGAIN, CORRECTED = "repeated across exports", "corrected by a later export"

_CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Draft:
    """The rows that count, with a role for every column. There may be no target.

    `left_out` counts the other rows by reason, and `relabelled` the corrected ones whose label
    changed. `stranded` names the columns that are filled only in rows without a label.
    """

    raw: RawTable
    choices: Choices
    spec: TableSpec
    patients: Patients
    left_out: dict[str, int] = field(default_factory=dict)
    relabelled: int = 0
    stranded: tuple[str, ...] = ()

    @cached_property
    def decoded(self) -> dict[str, Decoded]:
        """The features and the target."""
        used = [column for column in self.spec.columns if column.role in ("feature", "target")]
        return {c.name: decode(self.raw.columns[c.name], c, self.raw.places) for c in used}

    @property
    def outcomes(self) -> Floats:
        """Each row's amount, or the code of its class."""
        return self.decoded[self.spec.target].values

    @cached_property
    def cases(self) -> Cases:
        columns = [self.decoded[column.name].values for column in self.spec.features]
        values = np.empty((len(self.raw), len(columns)))
        # A few rows at a time, so that what is being filled stays in the processor's cache.
        step = max(1024, _CELLS_AT_ONCE // max(len(columns), 1))
        for start in range(0, len(values) if columns else 0, step):
            values[start : start + step] = np.array([c[start : start + step] for c in columns]).T
        return Cases(tuple(column.model_column for column in self.spec.features), values)

    @cached_property
    def missing(self) -> dict[str, int]:
        """How many cells of each column are missing."""
        counts = np.isnan(self.cases.values).sum(axis=0).tolist()
        features = dict(zip((column.name for column in self.spec.features), counts, strict=True))
        return {
            name: features[name] if name in features else len(self.raw) - column.filled
            for name, column in self.raw.columns.items()
        }

    @cached_property
    def dates(self) -> Dates | None:
        name = self.spec.time_column
        return read_dates(self.raw.columns[name], self.raw.places.origins) if name else None

    @cached_property
    def identifiers(self) -> dict[str, Texts]:
        """The columns by which a person can be named: the patient's first, then the case's."""
        found = {}
        for name, form in self.spec.patient_columns.items():
            if self.spec[name].role not in ("feature", "site") and self.spec[name].type != "date":
                title = f"{name} (stem)" if form == "stem" else name
                found[title] = patient_names(self.raw.columns[name], form).texts()
        if (name := self.spec.id_column or "") and name not in found:
            found[name] = self.raw.columns[name].texts()
        return found
