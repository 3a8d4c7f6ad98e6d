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

from knnflow.server import home
from knnflow.server.states import FLOW_NAME, UNFINISHED, close, stored_state

MESSAGE = "The process that ran this was stopped before it finished."


@contextmanager
def alive() -> Iterator[None]:
    """Show that this process is running a flow. An interrupted block counts as a death."""
    with _marks_lock():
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
        with _marks_lock():
            lock.release()
            if finished:
                mark.unlink(missing_ok=True)
            else:
                mark.touch()


def close_dead_runs() -> None:
    """Close the runs of dead processes, on a server over this home's database."""
    with _marks_lock():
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
            close(client, run.id, MESSAGE)
    if len(dead) == len(runs):  # Otherwise the marks stay, for a later run to look again.
        for mark in marks - living:
            mark.unlink(missing_ok=True)


def close_runs_of(client: SyncPrefectClient, deployment: UUID) -> list[UUID]:
    """Close the runs of a deployment that is running none, and return them.

    A page that is out of date can also cancel or pause a run that has long ended.
    """
    where: dict[str, object] = {"deployment_id": {"any_": [deployment]}}
    state = {"type": {"any_": [*UNFINISHED["type"]["any_"], "PAUSED"]}}
    runs = _unfinished(client, {**where, "state": state})
    wrong = [run for run in runs if run.state_type != "PAUSED" or stored_state(run)]
    for run in wrong:
        close(client, run.id, MESSAGE)
    return [run.id for run in wrong]


def _unfinished(client: SyncPrefectClient, where: dict[str, object]) -> list[FlowRun]:
    return client.read_flow_runs(
        flow_filter=FlowFilter.model_validate({"name": {"any_": [FLOW_NAME]}}),
        flow_run_filter=FlowRunFilter.model_validate({"state": UNFINISHED, **where}),
    )


def _marks_lock() -> FileLock:
    """Keep a mark from being seen between its creation and its locking."""
    return FileLock(home.folder() / "running.lock")


def _is_held(mark: Path) -> bool:
    try:
        with FileLock(mark, blocking=False):
            return False
    except Timeout:
        return True
