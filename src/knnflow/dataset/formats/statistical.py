"""The files of SPSS, Stata and SAS, with their value labels and declared missing values."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from knnflow.config.settings import Read
from knnflow.dataset import limits
from knnflow.dataset.formats.frames import read_frame
from knnflow.dataset.formats.sheet import Sheet, Trained
from knnflow.dataset.sources.files import Format, Stream
from knnflow.dataset.spec import ColumnSpec
from knnflow.dataset.values.cells import spell
from knnflow.dataset.values.spelling import places_among
from knnflow.errors import InputError, cell, listing

ValueLabels = Mapping[str, str]
"""What each of a column's codes stands for."""

_READERS: dict[Format, tuple[str, Callable[..., tuple[pd.DataFrame, Any]]]] = {
    "sav": ("SPSS", pyreadstat.read_sav),
    "dta": ("Stata", pyreadstat.read_dta),
    "xport": ("SAS transport", pyreadstat.read_xport),
    "sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
}
_TRANSPORT_RECORD_BYTES = 80
_DAMAGE = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError)


def read_statistical(
    stream: Stream, form: Format, read: Read, trained: Trained, name: str, path: Path | None
) -> Sheet:
    """`path` is where the file lies, if anywhere: SAS keeps its labels in another beside it."""
    package, reader = _READERS[form]
    # A transport file does not say how many rows it has, so only its length can show a cut.
    if form == "xport" and stream.seek(0, io.SEEK_END) % _TRANSPORT_RECORD_BYTES:
        raise InputError(f"{name} is a cut-off {package} file. Copy it again.")
    with _reading(name, package):
        stream.seek(0)
        _, about = reader(stream, metadataonly=True, encoding=read.encoding)
        limits.CELLS.check((about.number_rows or 0) * about.number_columns, name)
        stream.seek(0)
        frame, about = reader(stream, encoding=read.encoding)
    single = [column for column, kind in about.readstat_variable_types.items() if kind == "float"]
    frame = frame.astype(dict.fromkeys(single, "float32"))
    declared = about.variable_value_labels
    if path and form in ("sas7bdat", "xport"):
        declared = _from_catalog(path, about.original_variable_types, read)
    labels = {c: {spell(code): label for code, label in declared[c].items()} for c in declared}
    labelled = []
    for column, own in labels.items():
        codes = {code: spell(code) for code in frame[column].dropna().unique().tolist()}
        if _stands_for_labels(set(codes.values()) - {""}, own, trained(column)):
            words = {code: own.get(text, text) for code, text in codes.items()}
            frame[column] = frame[column].map(words).astype("category")
            labelled.append(repr(column))
    notes = (f"Read the value labels, not the codes, of {listing(labelled)}.",) if labelled else ()
    return replace(read_frame(frame, name), notes=notes, value_labels=labels)


def _stands_for_labels(codes: set[str], labels: ValueLabels, trained: ColumnSpec | None) -> bool:
    """A column stays as it was trained on, whichever of its codes these rows happen to hold."""
    if trained and trained.categories:
        return any(place is not None for place in places_among(labels.values(), trained.categories))
    if trained and trained.type == "number":
        return False
    # A scale with labels at its ends only, or a count with one for "none", holds numbers.
    return bool(codes) and codes <= labels.keys()


def _from_catalog(table: Path, formats: Mapping[str, str | None], read: Read) -> dict[str, Any]:
    """The labels in the catalog of the table's name, or else in SAS's usual one."""
    beside = table.with_suffix(".sas7bcat"), table.with_name("formats.sas7bcat")
    catalog = next(filter(Path.is_file, beside), None)
    if catalog is None:
        return {}
    with _reading(str(catalog), "SAS catalog"):
        _, about = pyreadstat.read_sas7bcat(catalog, encoding=read.encoding)
    known = {_without_width(name): labels for name, labels in about.value_labels.items()}
    used = {column: _without_width(name) for column, name in formats.items() if name}
    return {column: known[name] for column, name in used.items() if name in known}


def _without_width(sas_format: str) -> str:
    """SEXF, SEXF. and SEXF6. are one format."""
    return sas_format.upper().rstrip("0123456789.")


@contextmanager
def _reading(name: str, package: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(
            f"{name} cannot be read as {package}: {cell(error)}. Copy it again or, if "
            "its text is the cause, set read.encoding, such as cp1252."
        ) from None
