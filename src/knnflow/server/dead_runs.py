"""Close the flow runs that a killed process left unfinished.

A process holds a locked file, named for the time, while it runs a flow. The system drops the lock
when the process dies, so a file that can be locked shows a death. A run that is unfinished, and
has not changed state since before the oldest living process began, belongs to none of them.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed

from knnflow.server import home
from knnflow.server.states import FLOW_NAME, UNFINISHED, close

MESSAGE = "The process that ran this was stopped before it finished."


@contextmanager
def alive() -> Iterator[None]:
    """Show that this process is running a flow. An interrupted block counts as a death."""
    with _turn():
        mark = home.folder("running") / f"{time.time()}-{os.getpid()}"
        lock = FileLock(mark)
        lock.acquire()
    try:
        yield
        finished = True
    except BaseException as error:
        finished = isinstance(error, Exception)
        raise
    finally:
        with _turn():
            lock.release()
            if finished:
                mark.unlink(missing_ok=True)
            else:
                mark.touch()


def close_dead_runs() -> None:
    """Mark as Crashed the runs of dead processes, on a server over this home's database."""
    with _turn():
        now = time.time()
        marks = set(home.folder("running").iterdir())
        living = {mark for mark in marks if _is_held(mark)}
    if marks == living:
        return
    oldest = min((float(mark.name.partition("-")[0]) for mark in living), default=now)
    with get_client(sync_client=True) as client:
        runs = _unfinished(client, {})
        dead = [run for run in runs if run.state and run.state.timestamp.timestamp() < oldest]
        for run in dead:
            close(client, run.id, Crashed(message=MESSAGE))
    if len(dead) == len(runs):  # Otherwise the marks stay, for a later run to look again.
        for mark in marks - living:
            mark.unlink(missing_ok=True)


def close_runs_of(deployment: UUID) -> None:
    """Mark as Crashed the unfinished runs of a deployment that nothing else is serving."""
    with get_client(sync_client=True) as client:
        for run in _unfinished(client, {"deployment_id": {"any_": [deployment]}}):
            close(client, run.id, Crashed(message=MESSAGE))


def _unfinished(client: SyncPrefectClient, where: dict[str, object]) -> list[FlowRun]:
    return client.read_flow_runs(
        flow_filter=FlowFilter.model_validate({"name": {"any_": [FLOW_NAME]}}),
        flow_run_filter=FlowRunFilter.model_validate({"state": UNFINISHED, **where}),
    )


def _turn() -> FileLock:
    """Keep a mark from being seen between its creation and its locking."""
    return FileLock(home.folder() / "running.lock")


def _is_held(mark: Path) -> bool:
    try:
        with FileLock(mark, blocking=False):
            return False
    except Timeout:
        return True
