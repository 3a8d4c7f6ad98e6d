"""Give one run of a flow somewhere to be recorded."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from knnflow.server import process
from knnflow.server.environment import import_prefect

ONE_OFF = {
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
}


@dataclass(frozen=True)
class Recorder:
    """Where a run will be recorded: on a private server or, with none, on the user's."""

    server: process.Server | None

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Record the flows that this block runs, and wait at its end until all is sent."""
        if _inside_run():
            yield
            return
        import_prefect()
        from knnflow.server import client

        with client.connected(self.server), client.silenced():
            yield


@contextmanager
def recording() -> Iterator[Recorder]:
    """Start a private server, unless the user has one, and return without waiting for it."""
    if os.environ.get("PREFECT_API_URL") or _inside_run():
        yield Recorder(None)
        return
    with process.started(f"knnflow:{secrets.token_urlsafe(24)}", ONE_OFF) as server:
        yield Recorder(server)


def _inside_run() -> bool:
    context = sys.modules.get("prefect.context")
    return bool(context and (context.FlowRunContext.get() or context.TaskRunContext.get()))
