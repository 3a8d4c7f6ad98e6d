"""The bytes of a table: files, pipes, gzip, and which format they hold."""

import functools
import gzip
import hashlib
import io
import os
import re
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Literal, cast

from knnflow.dataset import limits
from knnflow.errors import InputError

Stream = IO[bytes]
Format = Literal["gzip", "workbook", "parquet", "markup", "json", "text"]

BLOCK_BYTES = 1 << 20

_SIGNATURES: dict[Format, bytes] = {
    "gzip": rb"\x1f\x8b",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1[\x00-\x1f&]",
    "markup": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body|meta|title|script|"
    rb"table|div|h1|p>)",
    "json": rb"(\xef\xbb\xbf)?\s*(\[\s*[\[{]|\{\s*\")",
}


class Spool:
    """What came through a pipe, in a private file without a name, to be read more than once."""

    def __init__(self, pipe: Stream, name: str) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for block in blocks_of(pipe, name):
            self._file.write(block)
        self._file.flush()

    def open(self) -> Stream:
        stream = os.fdopen(os.dup(self._file.fileno()), "rb")
        stream.seek(0)
        return stream


Stored = Path | bytes | Spool


def standard_input() -> Spool:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("The source - means standard input, but nothing is piped in. Name a file.")
    return _spool_once(sys.stdin.buffer)


def file_at(path: Path) -> Path | Spool:
    if path.is_dir():
        raise InputError(f'{path} is a folder. Name a file, or a pattern such as "{path}/*.csv".')
    return _spool_once(path) if path.is_fifo() else path


@functools.lru_cache(maxsize=1)
def _spool_once(pipe: Stream | Path) -> Spool:
    if isinstance(pipe, Path):
        with pipe.open("rb") as stream:
            return Spool(stream, str(pipe))
    return Spool(pipe, "standard input")


@contextmanager
def opened(content: Stored, name: str) -> Iterator[Stream]:
    """The bytes as they are stored. A fault in reading them becomes a message."""
    try:
        with _open(content) as stream:
            limits.BYTES.check(stream.seek(0, io.SEEK_END), name)
            stream.seek(0)
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name} is a damaged or cut-off gzip file. Copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


def _open(content: Stored) -> Stream:
    if isinstance(content, Path):
        return content.open("rb")
    return io.BytesIO(content) if isinstance(content, bytes) else content.open()


@contextmanager
def unpacked(content: Stored, name: str) -> Iterator[Stream]:
    """The bytes, out of their gzip wrapping if they have one."""
    with ExitStack() as stack:
        stream = stack.enter_context(opened(content, name))
        if format_of(stream) == "gzip":
            stream = cast(Stream, stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb")))
            for _ in blocks_of(stream, name):
                pass  # Finds a cut or an excess before anything is kept in memory.
            stream.seek(0)
        yield stream


def blocks_of(stream: Stream, name: str) -> Iterator[bytes]:
    """The stream in pieces, none of which ends inside a character."""
    size = 0
    while block := bytearray(stream.read(BLOCK_BYTES)):
        while block[-1] > 0x7F and len(block) < BLOCK_BYTES + 4096 and (more := stream.read(2)):
            block += more
        size += len(block)
        limits.BYTES.check(size, name)
        yield bytes(block)


def format_of(stream: Stream) -> Format:
    """Told by the first bytes, since downloads and pipes have no extension to go by."""
    start = stream.read(1024)
    stream.seek(0)
    return next((form for form, sign in _SIGNATURES.items() if re.match(sign, start)), "text")


def digest(stream: Stream) -> str:
    return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest()
