"""The bytes of a table, wherever they are kept, and which format they hold."""

import hashlib
import io
import os
import re
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal, cast

from knnflow.dataset import limits
from knnflow.errors import InputError

Stream = IO[bytes]
Format = Literal[
    "gzip", "zip", "xls", "parquet", "sav", "dta", "xport", "sas7bdat", "sqlite", "markup", "json",
    "text",
]  # fmt: skip

BLOCK_BYTES = 1 << 20

_SIGNATURES: dict[Format, bytes] = {
    "gzip": rb"\x1f\x8b",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "xls": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1[\x00-\x1f&]",
    "sav": rb"\$FL[23]@\(#\)",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "sqlite": rb"SQLite format 3\x00",
    "markup": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body|meta|title|script|"
    rb"table|div|h1|p>)",
    "json": rb"(\xef\xbb\xbf)?\s*(\[\s*[\[{]|\{\s*\")",
}


class Spool:
    """Bytes that come only once, kept in a private file without a name to be read again."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.writelines(blocks)
        self._file.flush()

    def open(self) -> Stream:
        stream = os.fdopen(os.dup(self._file.fileno()), "rb")
        stream.seek(0)
        return stream


Stored = Path | bytes | Spool


def standard_input() -> Spool:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("The source - means standard input, but nothing is piped in. Name a file.")
    with _reading("standard input"):
        return Spool(blocks_of(sys.stdin.buffer, "standard input"))


def file_at(path: Path) -> Path | Spool:
    if path.is_dir():
        raise InputError(f'{path} is a folder. Name a file, or a pattern such as "{path}/*.csv".')
    if not path.is_fifo():
        return path
    with _reading(str(path)), path.open("rb") as pipe:
        return Spool(blocks_of(pipe, str(path)))


@contextmanager
def opened(content: Stored, name: str) -> Iterator[Stream]:
    """The bytes as they are stored."""
    with _reading(name), _open(content) as stream:
        limits.BYTES.check(stream.seek(0, io.SEEK_END), name)
        stream.seek(0)
        yield stream


def blocks_of(stream: Stream, name: str) -> Iterator[bytes]:
    """The rest of the stream in pieces, up to the limit of a source's size."""
    size = 0
    while block := stream.read(BLOCK_BYTES):
        size += len(block)
        limits.BYTES.check(size, name)
        yield block


def format_of(stream: Stream) -> Format:
    """Told by the first bytes, since downloads and pipes have no extension to go by."""
    stream.seek(0)
    start = stream.read(1024)
    stream.seek(0)
    return next((form for form, sign in _SIGNATURES.items() if re.match(sign, start)), "text")


def digest(stream: Stream) -> str:
    return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest()


def _open(content: Stored) -> Stream:
    if isinstance(content, Path):
        return content.open("rb")
    return io.BytesIO(content) if isinstance(content, bytes) else content.open()


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
