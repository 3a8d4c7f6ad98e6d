"""What one column holds and is for, as far as it shows by itself."""

import re
from dataclasses import dataclass, replace

from knnflow.dataset import limits
from knnflow.dataset.inference import identifiers
from knnflow.dataset.inference.choices import Choices
from knnflow.dataset.inference.identifiers import (
    AN_ID,
    ID_BY_FORM,
    NAMES,
    RUNNING_NUMBER,
    Identifier,
)
from knnflow.dataset.inference.missing_codes import missing_codes
from knnflow.dataset.inference.target import infer_target
from knnflow.dataset.inference.types import as_categories, infer_type
from knnflow.dataset.raw.table import RawTable
from knnflow.dataset.spec import ASKED, CONSTANT, EMPTY, FREE_TEXT, ColumnSpec, TableSpec
from knnflow.dataset.values.column import SPREADSHEET_ERROR, RawColumn
from knnflow.dataset.values.spelling import meaning

_REASONS = {"date": "dates", "text": FREE_TEXT, "empty": EMPTY}
_LASTING = (NAMES, RUNNING_NUMBER, _REASONS["date"], FREE_TEXT)


@dataclass(frozen=True)
class ColumnInference:
    """Describes a table's columns. The settings decide first, then the `earlier` run's spec."""

    raw: RawTable
    choices: Choices
    earlier: TableSpec | None

    def column(self, name: str) -> tuple[ColumnSpec, Identifier | None]:
        """A column's spec, and any hint that it names cases or patients."""
        if name == self.choices.target:
            return self.target(name), None
        column, earlier, spec = self.raw.columns[name], self.inherited(name), self._typed(name)
        hint = identifiers.identifier(column, spec, self.raw)
        if earlier and not hint:
            hint = _hint_from(earlier, spec)
        if role := self.choices.roles.get(name):
            reason = ASKED if role == "dropped" else ""
            return no_feature(replace(spec, role=role, reason=reason, settled=False)), hint
        stays_feature = earlier and earlier.role == "feature" and hint == ID_BY_FORM
        if stays_feature or name in self.choices.keep or name in self.choices.categories:
            hint = None
        elif name in self.raw.unnamed:
            return no_feature(spec, "no name"), None
        if reason := (hint.reason if hint else _REASONS.get(spec.type) or _constancy(column, spec)):
            return no_feature(spec, reason), hint
        return self._with_codes(spec), None

    def target(self, name: str) -> ColumnSpec:
        earlier = self.earlier.get(self.earlier.target) if self.earlier else None
        column, is_declared = self.raw.columns[name], name in self.raw.declared
        spec = infer_target(column, self._blank(name), self.choices, is_declared, earlier)
        return self._with_codes(spec)

    def inherited(self, name: str) -> ColumnSpec | None:
        found = self.earlier.get(name) if self.earlier else None
        return found if found and found.settled else None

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

    def _typed(self, name: str) -> ColumnSpec:
        column, blank, earlier = self.raw.columns[name], self._blank(name), self.inherited(name)
        if name in self.choices.categories:
            return as_categories(column, blank)
        earlier = earlier if earlier and earlier.role == "feature" else None
        spec, is_kept = infer_type(column, blank, earlier), name in self.choices.keep
        is_id = self.choices.roles.get(name) == "id" or identifiers.is_surely_id_name(name)
        if (is_kept and spec.type == "text") or ((is_kept or is_id) and spec.type == "date"):
            return blank if column.numbers().all_readable else as_categories(column, blank)
        if spec.type != "number" or earlier:
            return spec
        is_coded = name in self.raw.declared or (not is_kept and _are_codes(column, spec))
        return as_categories(column, blank) if is_coded else spec

    def _with_codes(self, spec: ColumnSpec) -> ColumnSpec:
        if spec.type != "number" or spec.has_range or spec.name in self.choices.without_codes:
            return spec
        numbers = self.raw.columns[spec.name].numbers(spec.unit, spec.bounds)
        earlier = self.earlier.get(spec.name) if self.earlier else None
        codes = {*missing_codes(numbers), *(earlier.missing_codes if earlier else ())}
        return replace(spec, missing_codes=tuple(sorted(codes))) if codes else spec


def no_feature(spec: ColumnSpec, reason: str = "") -> ColumnSpec:
    """Its values are not stored, since they may be names or ids."""
    spec = replace(spec, categories=None, aliases={}, tick_box=False)
    return replace(spec, role="dropped", reason=reason) if reason else spec


def _hint_from(earlier: ColumnSpec, spec: ColumnSpec) -> Identifier | None:
    """Ids, names and dates stay no features in an export that is too small or too odd to tell."""
    if earlier.reason == AN_ID and spec.type != "empty":
        return ID_BY_FORM
    would_be_feature = spec.type not in _REASONS
    return Identifier(earlier.reason) if would_be_feature and earlier.reason in _LASTING else None


def _are_codes(column: RawColumn, spec: ColumnSpec) -> bool:
    """As under `ward_id`, where ward 7 is no nearer to ward 8 than to ward 2."""
    if not (identifiers.is_whole(column, spec) and identifiers.is_code_name(spec.name)):
        return False
    most = min(column.filled / 2, limits.CATEGORIES.most)
    return 2 < column.distinct <= most and column.numbers().all_readable


def _constancy(column: RawColumn, spec: ColumnSpec) -> str:
    """Compared exactly: the mean of 300 copies of 0.1 is not 0.1, so their variance is not 0."""
    if spec.categories is None:
        numbers = column.numbers(spec.unit, spec.bounds)
        return CONSTANT if numbers.low == numbers.high and numbers.all_readable else ""
    is_one = len(spec.categories) == 1 and not re.fullmatch(SPREADSHEET_ERROR, spec.categories[0])
    return CONSTANT if is_one else ""
