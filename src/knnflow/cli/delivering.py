"""Getting predictions to a pipe or a file: all of them, or none."""

import shutil
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from knnflow import disk
from knnflow.errors import InputError
from knnflow.prediction.outputs import Writer
from knnflow.prediction.predictions import Predictions

_BYTES_IN_MEMORY = 1 << 24


def check_output(output: Path, cases: str) -> None:
    if output.is_dir() or not output.absolute().parent.is_dir():
        raise InputError(f"--output {output} is not a file in a folder that exists.")
    if output.exists() and Path(cases).exists() and output.samefile(cases):
        raise InputError(f"--output {output} would overwrite the cases. Name another file.")


def deliver(batches: Iterable[Predictions], write: Writer, output: Path | None) -> None:
    """Write to a nameless file first: then a bad last row, or a kill, leaves nothing behind."""
    file = output.resolve() if output and (output.is_file() or not output.exists()) else None
    folder = str(file.parent) if file else None
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=folder) as spool:
        write(batches, spool)
        spool.seek(0)
        if file:
            with _unwinding_on_sigterm():
                disk.replace_file(file, iter(lambda: spool.read(_BYTES_IN_MEMORY), b""))
            return
        with output.open("wb") if output else nullcontext(sys.stdout.buffer) as sink:
            shutil.copyfileobj(spool, sink)
            sink.flush()


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default the signal ends the process at once, and the half-written copy would stay."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
