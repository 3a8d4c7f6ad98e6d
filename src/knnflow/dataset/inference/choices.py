"""What the settings say about a table's columns, which overrules every guess."""

from collections.abc import Iterable
from dataclasses import dataclass

from knnflow.config.settings import ColumnRule, TableSettings
from knnflow.dataset.formats.heading import without_number
from knnflow.dataset.raw.naming import markers_by_column
from knnflow.dataset.raw.table import RawTable
from knnflow.dataset.spec import Role
from knnflow.errors import InputError
from knnflow.model.names import USUAL_TARGETS, find, key


@dataclass(frozen=True)
class Choices:
    """The settings that name columns, in the table's own spelling."""

    settings: TableSettings
    target: str | None
    roles: dict[str, Role]
    group: str | None
    subgroups: tuple[str, ...]
    keep: frozenset[str]
    categories: frozenset[str]
    without_codes: frozenset[str]
    """The columns in which a number such as 999 is real, however far out it lies."""
    rules: dict[str, ColumnRule]


def choices_of(settings: TableSettings, raw: RawTable) -> Choices:
    def each(wanted: Iterable[str | None], setting: str) -> list[str]:
        return [find(name, raw.columns, setting) for name in wanted if name is not None]

    namesakes: dict[str, list[str]] = {}
    for name in raw.columns if settings.drop else ():
        namesakes.setdefault(key(without_number(name)), []).append(name)
    dropped = (namesakes.get(key(name)) or each([name], "--drop") for name in settings.drop)
    roles: dict[str, Role] = {name: "dropped" for names in dropped for name in names}
    given: dict[Role, str | None] = {
        "group": settings.group,
        "id": settings.id,
        "site": settings.site,
        "time": settings.time,
    }
    for role, wanted in given.items():
        roles |= dict.fromkeys(each([wanted], f"--{role}"), role)
    usual = [name for name in raw.columns if key(name) in USUAL_TARGETS and name not in roles]
    targets = each([settings.target], "--target") or usual
    target = targets[0] if len(targets) == 1 else None
    if target in roles:
        option = "drop" if roles[target] == "dropped" else roles[target]
        raise InputError(f"{target!r} is the target, so it cannot also be --{option}.")
    nothing_listed = {name: () for name, values in settings.read.missing.items() if not values}
    return Choices(
        settings=settings,
        target=target,
        roles=roles,
        group=next(iter(each([settings.group], "--group")), None),
        subgroups=tuple(each(subgroup_names(settings.subgroup, raw.columns), "subgroup")),
        keep=frozenset(each(settings.keep, "keep")),
        categories=frozenset(each(settings.read.categories, "read.categories")),
        without_codes=frozenset(markers_by_column(nothing_listed, list(raw.columns))),
        rules=dict(zip(each(settings.rules, "rules"), settings.rules.values(), strict=True)),
    )


def subgroup_names(wanted: Iterable[str], names: Iterable[str]) -> list[str]:
    """`sex,age` names two columns, unless one column is called that."""
    keys = set(map(key, names))
    return [
        part.strip()
        for text in wanted
        for part in ([text] if key(text) in keys else text.split(","))
    ]
