"""The flow run's place in the store: its id, its lineage's locks, and its last chance to stop."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import cast

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.exceptions import CancelledRun, Pause
from prefect.states import Cancelled
from prefect.utilities.annotations import opaque

from knnflow.config.training import Settings
from knnflow.dataset.table import Table
from knnflow.server import states
from knnflow.store.lineage import Lineage, new_run_id
from knnflow.store.new_run import NewRun
from knnflow.store.precedent import lineage_name, refuse_another_table, refuse_forgotten
from knnflow.store.store import Store
from knnflow.store.summary import RunSummary
from knnflow.tasks.persist import check_promotion, persist

_PAUSE_POLL_SECONDS = 1


def new_id() -> str:
    """The name of a flow run, and the id of the run that it stores."""
    return new_run_id(datetime.now(UTC))


def run_id() -> str:
    return current()[1].name


def current() -> tuple[SyncPrefectClient, FlowRun]:
    """Prefect's client, and the flow run that this code is part of."""
    context = FlowRunContext.get()
    assert context is not None
    assert context.flow_run is not None
    return cast(SyncPrefectClient, context.client), context.flow_run


@contextmanager
def claimed_lineage(store: Store, settings: Settings, table: Table) -> Iterator[Lineage]:
    """The lineage that this table belongs to, once no other run is training in it."""
    lineage = store.lineage_for_training(lineage_name(settings, table.target) or table.target)
    with lineage.training_lock():
        refuse_another_table(lineage, table)
        refuse_forgotten(store, lineage.name, table)
        client, flow_run = current()
        if max(lineage.run_ids(), default="") > flow_run.name:  # Ids sort as runs are stored.
            flow_run.name = new_id()
            client.set_flow_run_name(flow_run.id, flow_run.name)
        client.update_flow_run_labels(flow_run.id, {states.LINEAGE_LABEL: str(lineage.path)})
        yield lineage


def judge_and_store(trained: NewRun, lineage: Lineage, jobs: int) -> RunSummary:
    """Check the model for promotion and store it, unless the flow run was cancelled or paused."""
    client, flow_run = current()
    after = [opaque(trained.predictor), opaque(trained.held_out)]  # For the run's graph.
    while True:
        with lineage.write_lock():
            verdict = check_promotion(trained, lineage, jobs, wait_for=after)
            if not states.interruption(client, flow_run.id):
                return persist(trained, verdict, lineage)
        _sit_out_interruption(client, flow_run)  # Without the lock, so the check is then repeated.


def _sit_out_interruption(client: SyncPrefectClient, flow_run: FlowRun) -> None:
    while state := states.interruption(client, flow_run.id):
        if states.is_blocking_pause(state):
            time.sleep(_PAUSE_POLL_SECONDS)
        elif flow_run.deployment_id and (state.is_paused() or state.is_scheduled()):
            raise Pause(state=state)  # On resuming, whoever serves it starts a new process.
        else:
            client.set_flow_run_state(flow_run.id, Cancelled(message=states.CANCELLED), force=True)
            raise CancelledRun
