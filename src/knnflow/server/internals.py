"""Every use of Prefect beyond its public interface.

The tests check that each is still there, and that there is no other. Each function imports
what it needs, since a run's process must not pay for the server's modules.
"""

import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastapi import FastAPI
    from starlette.routing import BaseRoute

SENDER_LOGGERS = ("EventsWorker", "APILogWorker")
"""The loggers of the threads that send a run's events and log."""

_RECORDING_ROUTES = ("flows", "flow_runs", "task_runs", "artifacts", "logs", "events", "admin")
_SEND_SECONDS = 30


def mute_milestones() -> None:
    """Stop Prefect from reporting the first flow that is defined and the first that is run.

    It reads DO_NOT_TRACK only then, and an import must not leave that set in the user's process.
    """
    import prefect._internal.analytics

    prefect._internal.analytics.try_mark_milestone = lambda milestone: False


def send_pending_records() -> None:
    """Wait until the server has the task runs and the log, which threads send in batches."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=_SEND_SECONDS)
    APILogWorker.drain_all(timeout=_SEND_SECONDS)


def next_cron_times(cron: str, zone: str) -> list[datetime]:
    """The first time that the scheduler would find, if there is one."""
    import asyncio

    from prefect.server.schemas.schedules import CronSchedule

    return list(asyncio.run(CronSchedule(cron=cron, timezone=zone).get_dates(n=1)))


def whole_server() -> "FastAPI":
    """Prefect's server as `prefect server start` runs it, with the UI."""
    from prefect.server.api.server import create_app

    return create_app()


def recording_routes() -> list["BaseRoute"]:
    """The routes that record a run. From here on, this process can build no others."""
    from prefect.server.utilities.server import PrefectRouter

    modules = [importlib.import_module(f"prefect.server.api.{name}") for name in _RECORDING_ROUTES]
    # Setting a state imports the whole API for one helper. Its other routes need not be built.
    PrefectRouter.add_api_route = lambda *_, **__: None  # type: ignore[method-assign]
    importlib.import_module("prefect.server.api.server")
    return [route for module in modules for route in module.router.routes]


@asynccontextmanager
async def recording_task_runs(app: object) -> AsyncIterator[None]:
    """Run the one service that a single run needs."""
    import asyncio

    from prefect.server.services.task_run_recorder import TaskRunRecorder

    recorder = TaskRunRecorder()  # type: ignore[no-untyped-call]
    recording = asyncio.create_task(recorder.start())
    await recorder.started_event.wait()
    yield
    await recorder.stop()
    await recording  # It writes what it still holds as it ends.


def use_database(file: str) -> None:
    """Point this process's server at a SQLite file, whose writers then wait their turn.

    Prefect takes the lock only at a transaction's first write. SQLite refuses that at once if
    another has written since the transaction's first read, and the request gets a 503.
    """
    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import set_database_config

    class LockingAtOnce(AioSqliteConfiguration):
        """Prefect's use of SQLite, but with the write lock taken as each transaction begins."""

        def begin_transaction(self, session: Any, with_for_update: bool = False) -> Any:
            return super().begin_transaction(session, with_for_update=True)

    set_database_config(LockingAtOnce(f"sqlite+aiosqlite:///{file}"))


def migrate_database() -> None:
    import asyncio

    from prefect.server.database import provide_database_interface

    asyncio.run(provide_database_interface().create_db())
