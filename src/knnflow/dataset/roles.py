"""What each column of a training table is for."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from knnflow.config.settings import Rule, TableSettings
from knnflow.dataset.contents import Content, read_categories, read_content
from knnflow.dataset.field import Field
from knnflow.dataset.identifiers import Identifier, identifier
from knnflow.dataset.problems import SPREADSHEET_ERROR
from knnflow.dataset.sources.builtin import BUILT_IN
from knnflow.dataset.stack import Stack
from knnflow.errors import InputError
from knnflow.model.cases import Column, Floats
from knnflow.model.names import USUAL_TARGETS, find, key

Role = Literal["target", "feature", "id", "group", "dropped"]

ASKED = "as asked"
CONSTANT = "constant"
EMPTY = "empty"
_REASONS = {"date": "dates", "text": "free text", "empty": EMPTY}


@dataclass(frozen=True)
class Wishes:
    """The settings that name columns, in the table's own spelling."""

    target: str | None
    id: str | None
    group: str | None
    subgroup: str | None
    drop: frozenset[str]
    keep: frozenset[str]
    categories: frozenset[str]
    rules: dict[str, Rule]
    bounds: bool

    def allowed(self, name: str) -> tuple[str, ...]:
        return self.rules.get(name, Rule()).allowed or ()


@dataclass(frozen=True)
class Assigned:
    """A column with its role. `reason` says why a dropped one is no feature."""

    field: Field
    content: Content
    role: Role
    reason: str = ""
    identifier: Identifier | None = None

    @property
    def name(self) -> str:
        return self.field.name

    def coded(self) -> tuple[Column, Floats]:
        """The column as the model and the schema take it."""
        if self.content.numbers:
            return Column(self.name), self.content.numbers.values
        words = self.content.words or self.field.words()
        return Column(self.name, words.spellings), words.as_floats()


def wishes_of(settings: TableSettings, stack: Stack) -> Wishes:
    def one(wanted: str | None, setting: str) -> str | None:
        return None if wanted is None else find(wanted, stack.fields, setting)

    def each(wanted: Iterable[str], setting: str) -> frozenset[str]:
        return frozenset(find(name, stack.fields, setting) for name in wanted)

    wishes = Wishes(
        target=one(settings.target, "--target"),
        id=one(settings.id, "--id"),
        group=one(settings.group, "--group"),
        subgroup=one(settings.subgroup, "subgroup"),
        drop=each(settings.drop, "--drop"),
        keep=each(settings.keep, "keep"),
        categories=each(settings.read.categories, "read.categories"),
        rules={find(name, stack.fields, "rules"): rule for name, rule in settings.rules.items()},
        bounds=settings.read.bounds,
    )
    taken = {wishes.id, wishes.group, *wishes.drop}
    if wishes.target is None:
        usual = [name for name in stack.fields if key(name) in USUAL_TARGETS and name not in taken]
        return replace(wishes, target=usual[0]) if len(usual) == 1 else wishes
    if wishes.target in taken:
        raise InputError(
            f"{wishes.target!r} is the target, so it cannot be --id, --group or --drop."
        )
    return wishes


def declared_rules(stack: Stack) -> dict[str, Rule]:
    """The ranges and classes that a built-in table is known to have."""
    tables = [BUILT_IN.get(source) for source in stack.places.sources]
    if len(tables) > 1 or (table := tables[0]) is None:
        return {}
    ranges = {name: Rule(min=0, max=ceiling) for name, ceiling in table.ceilings.items()}
    return {**ranges, table.target: Rule(allowed=table.classes)}


def assign_roles(stack: Stack, wishes: Wishes) -> list[Assigned]:
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = list(pool.map(lambda f: _assign(f, stack, wishes), stack.fields.values()))
    candidates = [c for c in columns if c.identifier and c.identifier.rank]
    if wishes.id is not None or not candidates:
        return columns
    best = max(candidates, key=_merit_as_id)
    return [replace(c, role="id", reason="") if c is best else c for c in columns]


def _merit_as_id(column: Assigned) -> tuple[bool, int, int, str]:
    rank = column.identifier.rank if column.identifier else 0
    return rank > 1, column.field.distinct, rank, key(column.name)


def _assign(field: Field, stack: Stack, wishes: Wishes) -> Assigned:
    name = field.name
    content = _content(field, stack, wishes)
    given: dict[str | None, Role] = {
        wishes.group: "group",
        wishes.id: "id",
        wishes.target: "target",
    }
    if name in given:
        return Assigned(field, content, given[name])
    if name in wishes.drop:
        return Assigned(field, content, "dropped", ASKED)
    if name not in wishes.keep | wishes.categories:
        if name in stack.unnamed:
            return Assigned(field, content, "dropped", "no name")
        if found := identifier(field, content, stack.places, stack.has_header):
            return Assigned(field, content, "dropped", found.reason, found)
    reason = _REASONS.get(content.type) or (CONSTANT if _is_constant(content) else "")
    return Assigned(field, content, "dropped" if reason else "feature", reason)


def _content(field: Field, stack: Stack, wishes: Wishes) -> Content:
    name, real = field.name, wishes.allowed(field.name)
    if name == wishes.target or name in wishes.categories:
        return read_categories(field, real)
    content = read_content(field, real, wishes.bounds)
    kept = name in wishes.keep
    if kept and content.type == "date" and not (numbers := field.numbers()).unreadable.any():
        return Content("number", content.missing, numbers)
    if (kept and content.type == "text") or (name in stack.categories and content.type == "number"):
        return read_categories(field, real)
    return content


def _is_constant(content: Content) -> bool:
    """Compared exactly: the mean of 300 copies of 0.1 is not 0.1, so their variance is not 0."""
    if content.numbers:
        values = content.numbers.values
        same = np.fmin.reduce(values) == np.fmax.reduce(values)
        return bool(same) and not content.numbers.unreadable.any()
    spellings = content.words.spellings if content.words else ()
    return len(spellings) == 1 and not re.fullmatch(SPREADSHEET_ERROR, spellings[0])
