"""Splitting a table into raw cells, in whichever format it comes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from knnflow.config.settings import Read
from knnflow.dataset.formats.archives import unpacked
from knnflow.dataset.formats.frames import read_frame
from knnflow.dataset.formats.sheet import Sheet
from knnflow.dataset.formats.text import open_text
from knnflow.dataset.sources import Content
from knnflow.dataset.sources.files import Stored, format_of
from knnflow.dataset.spec import ColumnSpec, TableSpec
from knnflow.errors import InputError
from knnflow.model.names import key

_PANDAS_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|")


def is_unnamed(name: str) -> bool:
    """Whether a column has no name, or only the one that pandas gives a saved index."""
    return _PANDAS_INDEX.fullmatch(name) is not None


@contextmanager
def open_sheet(
    name: str, content: Content, read: Read, wanted: Iterable[str], spec: TableSpec | None = None
) -> Iterator[Sheet]:
    """A table's names and rows. Each format's library is imported only when a file needs it.

    The `wanted` names help to tell the header from a title, and a table from a cover sheet.
    Where a file holds two forms of a value, as a code and its label, or 0.62 shown as 62%, the
    `spec` of a table that was trained on decides between them.
    """

    def trained(column: str) -> ColumnSpec | None:
        if spec is None:
            return None
        renamed = {key(new): old for new, old in {**spec.rename, **read.rename}.items()}
        return spec.get(renamed.get(key(column), column))

    if not isinstance(content, Stored):
        yield read_frame(content, name)
        return
    expected = set(map(key, wanted))
    with unpacked(content, name) as stream:
        match form := format_of(stream):
            case "parquet":
                from knnflow.dataset.formats.parquet import read_parquet

                yield read_parquet(stream, name)
            case "zip" | "xls":
                from knnflow.dataset.formats.workbook import read_workbook

                yield read_workbook(stream, read, expected, trained, name)
            case "sav" | "dta" | "xport" | "sas7bdat":
                from knnflow.dataset.formats.statistical import read_statistical

                path = content if isinstance(content, Path) else None
                yield read_statistical(stream, form, read, trained, name, path)
            case "sqlite":
                raise InputError(
                    f"{name} is a SQLite database. Give it as sqlite:///{name}, and say which "
                    'rows to read, as in --set read.query="SELECT * FROM cases".'
                )
            case "markup" | "json":
                what = "a web page or XML" if form == "markup" else "JSON"
                raise InputError(f"{name} is {what}, not a table. Export it as CSV or Excel.")
            case _:
                with open_text(stream, read, expected, name) as sheet:
                    yield sheet
