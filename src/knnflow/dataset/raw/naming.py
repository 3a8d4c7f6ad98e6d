"""The settings that go by a column's name: `read.rename` and `read.missing`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from knnflow.dataset.formats.sheet import Sheet
from knnflow.model.names import find, key

EVERY_COLUMN = "*"


def renamed(sheet: Sheet, rename: Mapping[str, str]) -> Sheet:
    """Exports from before a column was renamed lack its new name, and stay as they are."""
    if not rename:
        return sheet
    usual = {key(new): name for new, name in rename.items()}
    names = {name: usual.get(key(name), name) for name in sheet.heading.names}
    return replace(
        sheet,
        heading=replace(sheet.heading, names=tuple(map(names.__getitem__, sheet.heading.names))),
        categories=tuple(names[name] for name in sheet.categories),
        fractions=tuple(names[name] for name in sheet.fractions),
        value_labels={names[name]: labels for name, labels in sheet.value_labels.items()},
    )


def markers_by_column(
    missing: Mapping[str, Sequence[str]], names: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """The setting `read.missing`, under the table's own names."""
    markers: dict[str, tuple[str, ...]] = {}
    for wanted, values in missing.items():
        for name in names if wanted == EVERY_COLUMN else [find(wanted, names, "read.missing")]:
            markers[name] = (*markers.get(name, ()), *(value.strip() for value in values))
    return markers
