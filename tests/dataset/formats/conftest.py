from dataclasses import dataclass

import pytest

from knnflow.config.settings import Read
from knnflow.dataset.formats import open_sheet
from knnflow.dataset.sources import locate
from knnflow.dataset.spec import TableSpec


@dataclass
class Split:
    columns: dict[str, list]
    notes: str
    categories: tuple[str, ...]
    fractions: tuple[str, ...]


@pytest.fixture
def split():
    """The raw cells of a table that is given as text, bytes, a path or a DataFrame."""

    def read(table, trained=(), **settings):
        table = table.encode() if isinstance(table, str) else table
        name, content = ("export", table) if isinstance(table, bytes) else locate(table)
        spec = TableSpec(tuple(trained)) if trained else None
        with open_sheet(name, content, Read(**settings), ["outcome"], spec) as sheet:
            blocks = list(sheet.blocks)
        assert not any(block.misfits.any() for block in blocks)
        columns = {
            name: [cell for block in blocks for cell in block.cells[place].to_pylist()]
            for place, name in enumerate(sheet.heading.names)
        }
        notes = (*sheet.notes, *sheet.heading.notes, *(n for block in blocks for n in block.notes))
        return Split(columns, " ".join(notes), sheet.categories, sheet.fractions)

    return read
