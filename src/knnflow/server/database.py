"""Bring Prefect's database up to date, once. Only the server's process uses this."""

import asyncio
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import prefect
from prefect.server.database import provide_database_interface
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import temporary_database_config

from knnflow.errors import KnnflowError
from knnflow.server.process import DATABASE

DRAFT = "migration.draft"
STAMP = zlib.crc32(prefect.__version__.encode()) >> 1  # SQLite's user_version holds 31 bits.


def migrate() -> None:
    """Migrate unless this version of Prefect has done so, which is far quicker than asking it."""
    try:
        if not _is_current():
            from filelock import FileLock

            with FileLock("migration.lock"):
                if not _is_current():
                    _migrate_a_copy()
    except Exception as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise KnnflowError(
            f"Cannot use {Path(DATABASE).absolute()}: {reason}. If the disk has room, move that "
            "file away: it holds the history of flow runs, and no model."
        ) from None


def _is_current() -> bool:
    with _opened(DATABASE) as database:
        return bool(database.execute("PRAGMA user_version").fetchone() == (STAMP,))


def _migrate_a_copy() -> None:
    """Copying back is one transaction, so a kill leaves the old database or the new one."""
    _remove_draft()
    with _opened(DATABASE) as database, _opened(DRAFT) as draft:
        database.backup(draft)
    with temporary_database_config(AioSqliteConfiguration(f"sqlite+aiosqlite:///{DRAFT}")):
        asyncio.run(provide_database_interface().create_db())
    with _opened(DATABASE) as database, _opened(DRAFT) as draft:
        draft.execute(f"PRAGMA user_version = {STAMP}")
        draft.backup(database)
    _remove_draft()


def _opened(name: str) -> "closing[sqlite3.Connection]":
    return closing(sqlite3.connect(name, timeout=60))


def _remove_draft() -> None:
    for file in Path().glob(f"{DRAFT}*"):
        file.unlink()
