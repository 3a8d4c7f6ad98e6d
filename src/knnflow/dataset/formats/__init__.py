"""Opening a table in whichever format it has."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from knnflow.config.settings import Read
from knnflow.dataset.formats.frames import read_frame, read_parquet
from knnflow.dataset.formats.sheet import Sheet
from knnflow.dataset.formats.text import open_text
from knnflow.dataset.sources import Content, files
from knnflow.errors import InputError
from knnflow.model.names import key

_PANDAS_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|")


@contextmanager
def open_sheet(name: str, content: Content, read: Read, wanted: Iterable[str]) -> Iterator[Sheet]:
    """The `wanted` names help to tell the header from a title, and a table from a cover sheet."""
    if not isinstance(content, files.Stored):
        yield read_frame(content, name)
        return
    expected = set(map(key, wanted))
    with files.unpacked(content, name) as stream:
        match files.format_of(stream):
            case "parquet":
                yield read_parquet(stream, name)
            case "workbook":
                from knnflow.dataset.formats.workbook import read_workbook

                yield read_workbook(stream, read, expected, name)
            case "markup" | "json" as form:
                what = "a web page or XML" if form == "markup" else "JSON"
                raise InputError(f"{name} is {what}, not a table. Export it as CSV or Excel.")
            case _:
                with open_text(stream, read, expected, name) as sheet:
                    yield sheet


def is_unnamed(name: str) -> bool:
    """Whether a column has no name, or only the one that pandas gives a saved index."""
    return _PANDAS_INDEX.fullmatch(name) is not None
