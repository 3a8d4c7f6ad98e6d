"""Tables that are stored as text."""

import codecs
import io
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from contextlib import contextmanager
from dataclasses import replace
from typing import TextIO

import charset_normalizer

from knnflow.config.settings import Read
from knnflow.dataset.formats.arff import is_arff, read_arff
from knnflow.dataset.formats.delimited import lines_of, read_delimited
from knnflow.dataset.formats.heading import top_rows_needed
from knnflow.dataset.formats.sheet import Sheet
from knnflow.dataset.sources.files import Stream, blocks_of
from knnflow.errors import InputError

_TOP_CHARACTERS = 1 << 18
_REMEDY = "Save it as UTF-8 CSV, or set read.encoding, such as cp1250 or utf-16-le."


@contextmanager
def open_text(stream: Stream, read: Read, expected: AbstractSet[str], name: str) -> Iterator[Sheet]:
    encoding = _codec(read.encoding or _encoding(stream, name))
    stream.seek(0)
    try:
        with io.TextIOWrapper(stream, encoding) as text:
            top = _top_lines(text, read, name)
            arff = is_arff(text, name)
            sheet = (
                read_arff(text, name) if arff else read_delimited(text, top, read, expected, name)
            )
            note = "Read as Windows-1252 text; if letters look wrong, set read.encoding."
            guessed = encoding == "cp1252" and not read.encoding
            yield replace(sheet, notes=(note,)) if guessed else sheet
    except UnicodeError:
        raise InputError(f"{name} is not {encoding} text throughout. {_REMEDY}") from None


def _encoding(stream: Stream, name: str) -> str:
    # The first block with a letter beyond ASCII is the one that tells encodings apart.
    sample = next((block for block in blocks_of(stream, name) if not block.isascii()), b"")
    # A table is not prose: judged by how it reads, valid UTF-8 can lose to a code page. So the
    # library is given next to nothing to judge, and goes by which of these can decode the bytes.
    match = charset_normalizer.from_bytes(
        sample,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=100.0,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise _not_text(name)
    return match.encoding


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"read.encoding is {encoding!r}, which is unknown. {_REMEDY}") from None
    return "utf-8-sig" if name == "utf-8" else name


def _top_lines(text: TextIO, read: Read, name: str) -> list[str]:
    """Enough lines to find the header by; fewer when they are very long."""
    needed, size, top = top_rows_needed(read), 0, list[str]()
    for line in lines_of(text, name):
        if "\0" in line:
            raise _not_text(name)
        top.append(line)
        size += len(line)
        if len(top) >= needed or (size > _TOP_CHARACTERS and len(top) >= needed - 85):
            break
    return top


def _not_text(name: str) -> InputError:
    return InputError(f"{name} is not text, Excel, Parquet or ARFF that can be read. {_REMEDY}")
