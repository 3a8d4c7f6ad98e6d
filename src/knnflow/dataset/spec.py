"""The one description of a table, which training infers and every later reading goes through."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from knnflow.config.settings import ColumnRule, Task
from knnflow.model.cases import Cases, Column
from knnflow.model.names import key

Role = Literal["target", "feature", "id", "group", "time", "site", "dropped"]
Type = Literal["number", "category", "text", "date", "empty"]
PatientForm = Literal["value", "stem", "run"]

ASKED, CONSTANT, EMPTY, FREE_TEXT = "as asked", "constant", "empty", "free text"
"""Some of the reasons why a column is no feature."""


@dataclass(frozen=True)
class ColumnSpec:
    """What one column is for, and what its cells mean."""

    name: str
    role: Role = "feature"
    type: Type = "number"
    reason: str = ""
    """Why it is no feature, where its role does not say."""
    settled: bool = True
    """Whether the next run inherits its role and type. It does not where a setting gave them."""
    markers: tuple[str, ...] = ()
    """What the settings say stands for a missing value."""
    rule: ColumnRule | None = None

    unit: str = ""
    bounds: bool = False
    """Whether <0.5 is read as 0.5."""
    missing_codes: tuple[float, ...] = ()
    """Numbers such as 999, found far from the column's other values."""
    zero_one: bool = False
    """Whether it held only 0 and 1, for which later files may write no and yes."""

    categories: tuple[str, ...] | None = None
    """The values of a feature or a target that holds no numbers, in the order of their codes."""
    aliases: dict[str, str] = field(default_factory=dict)
    """Spellings that stand for a category, though nothing in their form says so."""
    tick_box: bool = False
    """Whether a blank means no."""

    @property
    def real(self) -> tuple[str, ...]:
        """The spellings that are values even if they look missing, as NA for North America."""
        return (*(self.categories or ()), *((self.rule and self.rule.allowed) or ()))

    @property
    def has_range(self) -> bool:
        """Whether its rule says which numbers are real, so that none need be guessed at."""
        return self.rule is not None and (self.rule.min, self.rule.max) != (None, None)

    @property
    def model_column(self) -> Column:
        return Column(self.name, self.categories)


@dataclass(frozen=True)
class TableSpec:
    """Every column of a training table, in its order and spelling."""

    columns: tuple[ColumnSpec, ...]
    has_header: bool = True
    patient_columns: dict[str, PatientForm] = field(default_factory=dict)
    """The columns that make rows one patient's, the most telling first.

    The patient is the cell's `value`, its `stem`, as S01 is of S01_3, or the value that heads a
    `run` of blanks.
    """
    rename: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> ColumnSpec:
        return self._by_key[key(name)]

    def get(self, name: str) -> ColumnSpec | None:
        return self._by_key.get(key(name))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def features(self) -> tuple[ColumnSpec, ...]:
        return tuple(column for column in self.columns if column.role == "feature")

    @cached_property
    def target(self) -> str:
        """It is empty only while a table that cannot be trained on is described."""
        return self._having("target") or ""

    @cached_property
    def id_column(self) -> str | None:
        return self._having("id")

    @property
    def time_column(self) -> str | None:
        return self._having("time")

    @property
    def site_column(self) -> str | None:
        return self._having("site")

    @property
    def task(self) -> Task:
        return "regression" if self[self.target].type == "number" else "classification"

    @property
    def classes(self) -> tuple[str, ...]:
        return (self[self.target].categories or ()) if self.target else ()

    @cached_property
    def typed_classes(self) -> tuple[object, ...]:
        """The classes as pandas would read them, such as 0 and 1, or False and True."""
        if {label.lower() for label in self.classes} == {"false", "true"}:
            return tuple(label.lower() == "true" for label in self.classes)
        for number in (int, float):
            try:
                typed = tuple(map(number, self.classes))
            except ValueError:
                continue
            pairs = zip(self.classes, typed, strict=True)
            if all(text in (str(value), f"{value:g}") for text, value in pairs):  # Not so for 042.
                return typed
        return self.classes

    def describes(self, names: Iterable[str]) -> bool:
        """Whether a table with these columns can be a later export of this one."""
        keys = set(map(key, names))
        shared = len(keys.intersection(self._by_key))
        return 2 * (shared - 1) >= min(len(keys), len(self.columns)) - 1  # Less the target.

    def with_columns(self, changed: Iterable[ColumnSpec]) -> "TableSpec":
        by_name = {column.name: column for column in changed}
        return replace(self, columns=tuple(by_name.get(c.name, c) for c in self.columns))

    def narrowed_to(self, cases: Cases, classes: Sequence[str] = ()) -> "TableSpec":
        """With no feature, category or class but these cases', as after rows were erased."""
        kept = {column.name: column.categories for column in cases.columns}
        kept[self.target] = tuple(classes) or None

        def narrowed(column: ColumnSpec) -> ColumnSpec:
            categories = kept.get(column.name)
            aliases = {a: text for a, text in column.aliases.items() if text in (categories or ())}
            column = replace(column, categories=categories, aliases=aliases)
            if column.role == "feature" and column.name not in kept:
                return replace(column, role="dropped", reason="not stored", settled=False)
            return column

        return self.with_columns(map(narrowed, self.columns))

    @cached_property
    def _by_key(self) -> dict[str, ColumnSpec]:
        return {key(column.name): column for column in self.columns}

    def _having(self, role: Role) -> str | None:
        return next((column.name for column in self.columns if column.role == role), None)
