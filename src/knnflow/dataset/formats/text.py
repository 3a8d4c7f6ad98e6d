"""Tables that are stored as text."""

import codecs
import io
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from contextlib import contextmanager
from dataclasses import replace
from typing import TextIO

import charset_normalizer
import numpy as np

from knnflow.config.settings import Read
from knnflow.dataset.formats.arff import read_arff
from knnflow.dataset.formats.delimited import lines_of, read_delimited
from knnflow.dataset.formats.heading import TOP_ROWS, rows_above
from knnflow.dataset.formats.sheet import Sheet
from knnflow.dataset.sources.files import Stream, blocks_of
from knnflow.errors import InputError

# When lines are very long, fewer of them are enough to find the header by.
_TOP_CHARACTERS, _FEWEST_TOP_ROWS = 1 << 18, 15
_REMEDY = "Save it as UTF-8 CSV, or set read.encoding, such as cp1250 or utf-16-le."


@contextmanager
def open_text(stream: Stream, read: Read, expected: AbstractSet[str], name: str) -> Iterator[Sheet]:
    encoding = _codec(read.encoding or _encoding(stream, name))
    stream.seek(0)
    try:
        with io.TextIOWrapper(stream, encoding) as text:
            top = _top_lines(text, read, name)
            sheet = read_arff(text, name) or read_delimited(text, top, read, expected, name)
            note = "Read as Windows-1252 text; if letters look wrong, set read.encoding."
            notes = (note,) if encoding == "cp1252" and not read.encoding else ()
            yield replace(sheet, notes=notes, count_rows=lambda: _count_rows(stream, sheet, name))
    except UnicodeError:
        raise InputError(f"{name} is not {encoding} text throughout. {_REMEDY}") from None


def _encoding(stream: Stream, name: str) -> str:
    # The first block with a letter beyond ASCII is the one that tells encodings apart.
    sample = next((block for block in blocks_of(stream, name) if not block.isascii()), b"")
    # It must not end inside a character. Two bytes at a time keep UTF-16 whole as well.
    end = len(sample) + 4096
    while not sample[-1:].isascii() and len(sample) < end and (more := stream.read(2)):
        sample += more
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
        raise _not_text(name, "its encoding is unknown")
    return match.encoding


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"read.encoding is {encoding!r}, which is unknown. {_REMEDY}") from None
    return "utf-8-sig" if name == "utf-8" else name


def _top_lines(text: TextIO, read: Read, name: str) -> list[str]:
    size, top = 0, list[str]()
    for line in lines_of(text, name):
        if "\0" in line:
            raise _not_text(name, f"row {len(top) + 1} holds a NUL character")
        top.append(line)
        size += len(line)
        enough = _FEWEST_TOP_ROWS if size > _TOP_CHARACTERS else TOP_ROWS
        if len(top) >= rows_above(read) + enough:
            break
    return top


def _count_rows(stream: Stream, sheet: Sheet, name: str) -> int:
    """Full rows, by their delimiters as well as their line ends, since a cell may span lines."""
    position, between = stream.tell(), max(len(sheet.heading.names) - 1, 1)
    stream.seek(0)
    ends = delimiters = 0
    for block in blocks_of(stream, name):
        codes = np.frombuffer(block, np.uint8)
        ends += int(np.count_nonzero(codes == ord("\n")))
        delimiters += int(np.count_nonzero(codes == ord(sheet.delimiter or ",")))
    stream.seek(position)
    return min(ends - sheet.heading.first_row + 1, delimiters // between)


def _not_text(name: str, sign: str) -> InputError:
    return InputError(f"{name} is not text, nor a format that knnflow reads: {sign}. {_REMEDY}")
