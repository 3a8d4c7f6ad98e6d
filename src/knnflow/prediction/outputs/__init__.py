"""Writing predictions in the format that a file's suffix names."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING

from knnflow.errors import InputError

if TYPE_CHECKING:
    from knnflow.prediction.predictions import Predictions

Writer = Callable[[Iterable["Predictions"], IO[bytes]], None]

# By module and function, so that a format's library is loaded only when it is asked for.
_WRITERS = {
    ".csv": ("tables", "write_csv"),
    ".tsv": ("tables", "write_tsv"),
    ".json": ("tables", "write_json"),
    ".parquet": ("tables", "write_parquet"),
    ".xlsx": ("workbook", "write_workbook"),
    ".html": ("page", "write_page"),
}
_SYNONYMS = {"": ".csv", ".txt": ".csv", ".htm": ".html"}


def writer_for(output: Path | None, as_json: bool) -> Writer:
    """`as_json` chooses JSON where there is no file, or its suffix names no format."""
    given = output.suffix.lower() if output else ""
    suffix = ".json" if as_json and given in ("", ".txt") else _SYNONYMS.get(given, given)
    if suffix not in _WRITERS:
        raise InputError(
            f"Predictions cannot be written as {given}. "
            f"End the name of {output} in one of {', '.join(_WRITERS)}."
        )
    if as_json and suffix != ".json":
        raise InputError(f"--json asks for JSON, but {output} ends in {given}. Drop one.")
    module, function = _WRITERS[suffix]
    writer: Writer = getattr(import_module(f"{__name__}.{module}"), function)
    return writer
