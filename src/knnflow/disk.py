"""Writes that a kill, a power cut or a full disk cannot leave half done. All are owner-only."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from knnflow.errors import StoreError

LEFTOVER = ".unfinished-"
"""Starts the name of whatever is still being written."""

_SECONDS_FOR_READERS = 2 if os.name == "nt" else 0


def publish_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make the folder appear whole, or not at all."""
    with writing(folder):
        staging = Path(tempfile.mkdtemp(prefix=LEFTOVER, dir=folder.parent))
        try:
            for name, content in files.items():
                _write(staging / name, [content])
            _sync(staging)
            _move(staging, folder)
            _sync(folder.parent)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def replace_file(path: Path, pieces: Iterable[bytes]) -> None:
    """Write a file so that a reader sees the old content or the new."""
    draft = path.with_name(f"{LEFTOVER}{os.urandom(8).hex()}")
    with writing(path):
        try:
            _write(draft, pieces)
            _move(draft, path)
            _sync(path.parent)
        finally:
            draft.unlink(missing_ok=True)


def remove_folder(folder: Path) -> None:
    """Rename first, so that a half-deleted run is never taken for a damaged one."""
    with writing(folder):
        _move(folder, hidden := folder.with_name(LEFTOVER + folder.name))
        shutil.rmtree(hidden)


def clear_leftovers(parent: Path) -> None:
    """Delete what killed writers left. The caller holds the lock that writers take."""
    for path in parent.glob(f"{LEFTOVER}*"):
        with writing(path):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for the lock at this path, and hold it. A process that dies gives it up."""
    from filelock import FileLock  # Slow to import, and readers never need it.

    lock = FileLock(path, mode=0o600)
    with writing(path.parent):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror or error}. What was there is unharmed."
        ) from error


def _write(path: Path, pieces: Iterable[bytes]) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())


def _move(old: Path, new: Path) -> None:
    """Windows refuses while a reader or a virus scanner has a file open, which is soon over."""
    from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

    patience, refused = (
        stop_after_delay(_SECONDS_FOR_READERS),
        retry_if_exception_type(PermissionError),
    )
    Retrying(stop=patience, wait=wait_fixed(0.05), retry=refused, reraise=True)(old.replace, new)


def _sync(folder: Path) -> None:
    # Windows and many network shares cannot sync a folder. The rename has happened regardless.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
