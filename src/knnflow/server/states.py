"""A flow run's state in Prefect, which must agree with the store.

The two cannot change in one step, and the UI forces a cancellation or a pause at any moment. So
the store decides: a flow run is named by its run's id and labelled with its lineage's folder, and
whoever ends it early first looks whether that run was stored.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import TaskRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.states import Cancelled, Completed, Crashed, Failed

from knnflow.errors import StoreError, without_cells
from knnflow.store.run import Run
from knnflow.store.summary import RunSummary

FLOW_NAME = "knnflow-train"
LINEAGE_LABEL = "knnflow.lineage"
UNFINISHED = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
CANCELLED = "It was cancelled before it stored a model, so the live model is as it was."


def state_of(summary: RunSummary, remark: str = "") -> State[Any]:
    """Promoted, Unchanged or Held, with the reason."""
    run = f"Run {summary.run_id} of {summary.name!r}"
    sentences = {
        "promoted": [f"{run} went live."],
        "unchanged": [
            "The table and the settings are the same as before, so nothing was trained.",
            f"{run} stays live.",
            *summary.notes,
        ],
        "held": [
            f"{run} is stored, but not live.",
            *summary.reasons,
            f"To use it anyway, run `knnflow promote {summary.run_id}` on its store.",
        ],
    }[summary.status]
    kind = Failed if summary.status == "held" else Completed
    message = without_cells(" ".join([*sentences, remark]).strip())
    return kind(name=summary.status.capitalize(), message=message)


def stored_state(flow_run: FlowRun) -> State[Any] | None:
    """The state that the store implies for an interrupted flow run, if that got so far."""
    if lineage := flow_run.labels.get(LINEAGE_LABEL):
        with suppress(StoreError):
            summary = RunSummary.of(Run(Path(str(lineage), flow_run.name)))
            if summary.status == "promoted" or summary.reasons:
                return state_of(summary, "It had been stored before it could be stopped.")
    return None


def agree_with_store(client: SyncPrefectClient, flow_run: FlowRun) -> bool:
    """Overrule an interruption that came after the run was stored. Returns whether it was."""
    stored = stored_state(flow_run)
    if stored and stored.name != flow_run.state_name:
        client.set_flow_run_state(flow_run.id, stored, force=True)
    return stored is not None


def close(client: SyncPrefectClient, run: UUID, why_crashed: str) -> None:
    """Make the state of a flow run true once its process is gone. A paused one stays paused."""
    flow_run = client.read_flow_run(run)
    state = flow_run.state
    assert state is not None
    if state.is_completed() or state.is_failed():
        return
    is_crash = state.is_running() or state.is_pending() or state.is_crashed()
    end: State[Any] = Crashed(message=why_crashed) if is_crash else Cancelled(message=CANCELLED)
    where = TaskRunFilter.model_validate({"state": UNFINISHED, "flow_run_id": {"any_": [run]}})
    for task in client.read_task_runs(task_run_filter=where):
        client.set_task_run_state(task.id, end, force=True)
    is_over = state.is_final() or state.is_paused() or state.is_scheduled()
    if not (agree_with_store(client, flow_run) or is_over):
        client.set_flow_run_state(run, end, force=True)


def interruption(client: SyncPrefectClient, run: UUID) -> State[Any] | None:
    """The state that someone else has put a running flow run in, if any."""
    with suppress(httpx.HTTPError):  # A server's outage is no reason to stop training.
        state = client.read_flow_run(run).state
        if state and not (state.is_running() or state.is_pending()):
            return state
    return None


def is_blocking_pause(state: State[Any]) -> bool:
    """Whether the run's process should wait. After the UI's pause, a new one starts instead."""
    return state.is_paused() and not state.state_details.pause_reschedule
