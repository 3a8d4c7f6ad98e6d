"""What each column of a training table is for."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import pyarrow as pa

from knnflow.dataset import limits
from knnflow.dataset.decode import patient_names
from knnflow.dataset.inference.choices import Choices
from knnflow.dataset.inference.identifiers import (
    AN_ID,
    Identifier,
    identifier,
    is_code_name,
    is_whole,
)
from knnflow.dataset.inference.missing_codes import missing_codes
from knnflow.dataset.inference.patients import Patients, find_patients
from knnflow.dataset.inference.target import infer_target
from knnflow.dataset.inference.types import as_categories, infer_type
from knnflow.dataset.raw.table import RawTable
from knnflow.dataset.spec import (
    ASKED,
    CONSTANT,
    EMPTY,
    FREE_TEXT,
    ColumnSpec,
    PatientForm,
    TableSpec,
)
from knnflow.dataset.values.column import SPREADSHEET_ERROR, RawColumn
from knnflow.dataset.values.spelling import meaning
from knnflow.model.names import key

_REASONS = {"date": "dates", "text": FREE_TEXT, "empty": EMPTY}
_ROWS_FOR_THREADS = 20_000
"""In shorter columns Python's own work is the most of it, and threads only wait for each other."""


@dataclass(frozen=True)
class Inference:
    """Works out a table's spec. The settings decide first, then the `earlier` run's spec."""

    raw: RawTable
    choices: Choices
    earlier: TableSpec | None

    def spec_and_patients(self) -> tuple[TableSpec, Patients]:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            each = pool.map if len(self.raw) > _ROWS_FOR_THREADS else map
            judged = list(each(self._column, self.raw.columns))
        hints = {column.name: hint for column, hint in judged if hint}
        spec = TableSpec(
            tuple(column for column, _ in judged),
            self.raw.has_header,
            rename=self.choices.settings.read.rename,
        )
        patients = find_patients(self.raw, spec, self._known_patients(hints))
        for name in patients.ids - self.choices.keep - self.choices.roles.keys():
            hints[name] = replace(hints.get(name, Identifier(AN_ID, 1)), of_patients=True)
        return self._with_ids(spec, hints, patients), patients

    def target(self, name: str) -> ColumnSpec:
        earlier = self.earlier.get(self.earlier.target) if self.earlier else None
        column, is_declared = self.raw.columns[name], name in self.raw.declared
        return self._with_codes(
            infer_target(column, self._blank(name), self.choices, is_declared, earlier)
        )

    def _column(self, name: str) -> tuple[ColumnSpec, Identifier | None]:
        if name == self.choices.target:
            return self.target(name), None
        column, earlier, spec = self.raw.columns[name], self._earlier(name), self._typed(name)
        hint = identifier(column, spec, self.raw)
        if earlier and earlier.reason == AN_ID and spec.type != "empty":
            hint = hint or Identifier(AN_ID, 1)
        if role := self.choices.roles.get(name):
            reason = ASKED if role == "dropped" else ""
            return _no_feature(replace(spec, role=role, reason=reason, settled=False)), hint
        was_feature = earlier is not None and earlier.role == "feature"
        if name in self.choices.keep | self.choices.categories or (
            was_feature and hint == Identifier(AN_ID, 1)
        ):
            hint = None
        elif name in self.raw.unnamed:
            return _no_feature(spec, "no name"), None
        if reason := (hint.reason if hint else _REASONS.get(spec.type) or _constancy(column, spec)):
            return _no_feature(spec, reason), hint
        return self._with_codes(spec), None

    def _blank(self, name: str) -> ColumnSpec:
        """What the settings and the file's format say of a column."""
        choices, labels = self.choices, self.raw.declared.get(name, {})
        return ColumnSpec(
            name,
            settled=name not in choices.keep and name not in choices.categories,
            markers=self.raw.columns[name].markers,
            rule=choices.rules.get(name),
            bounds=choices.settings.read.bounds,
            aliases={meaning(code): label for code, label in labels.items()},
        )

    def _earlier(self, name: str) -> ColumnSpec | None:
        found = self.earlier.get(name) if self.earlier else None
        return found if found and found.settled else None

    def _typed(self, name: str) -> ColumnSpec:
        column, blank, earlier = self.raw.columns[name], self._blank(name), self._earlier(name)
        earlier = earlier if earlier and earlier.role == "feature" else None
        if name in self.choices.categories:
            return as_categories(column, blank)
        spec = infer_type(column, blank, earlier)
        if name in self.choices.keep and spec.type in ("date", "text"):
            return blank if column.numbers().all_readable else as_categories(column, blank)
        if (
            spec.type == "number"
            and not earlier
            and (name in self.raw.declared or self._are_codes(spec))
        ):
            return as_categories(column, blank)
        return spec

    def _are_codes(self, spec: ColumnSpec) -> bool:
        """As under `ward_id`, where ward 7 is no nearer to ward 8 than to ward 2."""
        column = self.raw.columns[spec.name]
        if spec.name in self.choices.keep or not (
            is_whole(column, spec) and is_code_name(spec.name)
        ):
            return False
        return (
            2 < column.distinct <= min(column.filled / 2, limits.CATEGORIES.most)
            and column.numbers().all_readable
        )

    def _with_codes(self, spec: ColumnSpec) -> ColumnSpec:
        if spec.type != "number" or spec.has_range or spec.name in self.choices.without_codes:
            return spec
        numbers = self.raw.columns[spec.name].numbers(spec.unit, spec.bounds)
        earlier = self.earlier.get(spec.name) if self.earlier else None
        codes = {*missing_codes(numbers), *(earlier.missing_codes if earlier else ())}
        return replace(spec, missing_codes=tuple(sorted(codes))) if codes else spec

    def _known_patients(self, hints: dict[str, Identifier]) -> dict[str, PatientForm]:
        """The columns that need no evidence, since a setting, a name or the earlier run vouches."""
        given = [name for name, role in self.choices.roles.items() if role == "id"]
        hinted = [name for name, hint in hints.items() if hint.rank]
        known: dict[str, PatientForm] = dict.fromkeys(
            filter(None, [self.choices.group, *given, *hinted]), "value"
        )
        for name in self.raw.columns if self.earlier else ():
            earlier = self._earlier(name)
            if (
                self.earlier
                and earlier
                and earlier.reason == AN_ID
                and self.choices.roles.get(name) not in ("site", "time")
            ):
                known[name] = self.earlier.patient_columns.get(earlier.name, "value")
        return {
            n: form
            for n, form in known.items()
            if n == self.choices.group or self.choices.roles.get(n) not in ("site", "time")
        }

    def _with_ids(
        self, spec: TableSpec, hints: dict[str, Identifier], patients: Patients
    ) -> TableSpec:
        """Choose the id, and list the patients' columns, the one that joins most rows first."""
        sizes = {
            n: _count(patient_names(self.raw.columns[n], form))
            for n, form in patients.columns.items()
        }
        repeating = {name for name, (distinct, filled) in sizes.items() if distinct < filled}
        named = {name for name, hint in hints.items() if hint.of_patients}
        listed = sorted(
            (n for n in patients.columns if n in repeating | named or n == self.choices.group),
            key=lambda name: (
                name != self.choices.group,
                name not in repeating,
                sizes[name][0],
                key(name),
            ),
        )
        free = {name: hint for name, hint in hints.items() if name not in self.choices.roles}
        id_column = spec.id_column or self._best_id(free)
        changed = [
            replace(
                _no_feature(spec[name], hint.reason),
                role="id" if name == id_column else "group" if name in repeating else "dropped",
            )
            for name, hint in free.items()
        ]
        return replace(
            spec.with_columns(changed),
            patient_columns={name: patients.columns[name] for name in listed},
        )

    def _best_id(self, hints: dict[str, Identifier]) -> str | None:
        def merit(name: str) -> tuple[bool, bool, int, int, str]:
            rank, earlier = hints[name].rank, self._earlier(name)
            was_id = earlier is not None and earlier.role == "id"
            return was_id, rank > 1, self.raw.columns[name].distinct, rank, key(name)

        return max((name for name, hint in hints.items() if hint.rank), key=merit, default=None)


def _no_feature(spec: ColumnSpec, reason: str = "") -> ColumnSpec:
    """Its values are not stored, since they may be names or ids."""
    spec = replace(spec, categories=None, aliases={}, tick_box=False)
    return replace(spec, role="dropped", reason=reason) if reason else spec


def _constancy(column: RawColumn, spec: ColumnSpec) -> str:
    """Compared exactly: the mean of 300 copies of 0.1 is not 0.1, so their variance is not 0."""
    if spec.categories is None:
        numbers = column.numbers(spec.unit, spec.bounds)
        return CONSTANT if numbers.low == numbers.high and numbers.all_readable else ""
    is_one = len(spec.categories) == 1 and not re.fullmatch(SPREADSHEET_ERROR, spec.categories[0])
    return CONSTANT if is_one else ""


def _count(column: RawColumn) -> tuple[int, int]:
    """How many different ids a column has, and how many rows have one."""
    return int(column.ids.max()) + 1, int((column.ids >= 0).sum())
