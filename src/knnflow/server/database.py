"""Prefect's database: bringing it up to date, once, and telling when it is damaged."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import prefect

from knnflow import disk
from knnflow.errors import KnnflowError
from knnflow.server import home, internals
from knnflow.server.process import DATABASE

DRAFT = "migration.draft"
STAMP = zlib.crc32(prefect.__version__.encode()) >> 1  # SQLite's user_version holds 31 bits.


def prepare() -> None:
    """In the server's process: migrate unless this version of Prefect has done so.

    A stamp in the file tells that far more quickly than Prefect does.
    """
    try:
        if not _is_current():
            with disk.locked(Path("migration.lock")):
                if not _is_current():
                    _migrate_a_copy()
    except ImportError:
        raise  # The installation's fault, not the file's.
    except Exception as error:
        raise _unusable(Path(DATABASE).absolute(), str(error)) from None
    internals.use_database(DATABASE)


def damage() -> KnnflowError | None:
    """What is wrong with the file, if anything. This reads all of it, so ask only after a fault."""
    path = home.folder() / DATABASE
    try:
        with _opened(path) as database:
            (found,) = database.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        return _unusable(path, str(error))
    return None if found == "ok" else _unusable(path, "it is damaged")


def _unusable(path: Path, reason: str) -> KnnflowError:
    first_line = reason.partition("\n")[0].rstrip(".")
    return KnnflowError(
        f"Cannot use {path}: {first_line}. If the disk has room, stop knnflow and move that file "
        "away: it holds the history of flow runs and no model, and a new one will be made."
    )


def _is_current() -> bool:
    with _opened(DATABASE) as database:
        return bool(database.execute("PRAGMA user_version").fetchone() == (STAMP,))


def _migrate_a_copy() -> None:
    """Copying back is one transaction, so a kill leaves the old database or the new one."""
    _remove_draft()
    with _opened(DATABASE) as database, _opened(DRAFT) as draft:
        database.backup(draft)
    internals.use_database(DRAFT)
    internals.migrate_database()
    with _opened(DATABASE) as database, _opened(DRAFT) as draft:
        draft.execute(f"PRAGMA user_version = {STAMP}")
        draft.backup(database)
    _remove_draft()


def _opened(name: str | Path) -> "closing[sqlite3.Connection]":
    return closing(sqlite3.connect(name, timeout=60))


def _remove_draft() -> None:
    for file in Path().glob(f"{DRAFT}*"):
        file.unlink()
