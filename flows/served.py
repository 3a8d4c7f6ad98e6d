"""Run a deployment's flow runs as they come due, one at a time, each in a process of its own.

Prefect's own runner starts every run that was missed, and its processes outlive it when killed.
"""

import os
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import SetStateStatus
from prefect.client.schemas.sorting import FlowRunSort
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Pending

from knnflow.server import home, lifeline, states
from knnflow.server.environment import NO_TELEMETRY

POLL_SECONDS = 1
LOOK_AHEAD = timedelta(minutes=1)


def plan_ahead(api: SyncPrefectClient, deployment: UUID) -> None:
    """Have the server create the next runs, so that one missed in an outage is there afterwards."""
    api.get_scheduled_flow_runs_for_deployments([deployment], limit=1)  # Shows it as Ready.
    if not api.read_deployment(deployment).paused:
        horizon = datetime.now(UTC) + timedelta(days=5 * 365)
        reach = {"min_time": LOOK_AHEAD.total_seconds(), "end_time": horizon.isoformat()}
        api.request(
            "POST", "/deployments/{id}/schedule", path_params={"id": deployment}, json=reach
        )


def next_due(api: SyncPrefectClient, deployment: UUID) -> FlowRun | None:
    """The run to start now. Of the scheduled runs that are due, all but the last are skipped."""
    # Prefect's call for this writes to its database, and others' requests would fail meanwhile.
    where = {
        "deployment_id": {"any_": [deployment]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "next_scheduled_start_time": {"before_": datetime.now(UTC)},
    }
    while True:  # The server answers a page at a time.
        due = api.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(where),
            sort=FlowRunSort.NEXT_SCHEDULED_START_TIME_ASC,
        )
        overtaken = [run for run in due if run.auto_scheduled][:-1]
        if not overtaken:
            return due[0] if due else None
        for run in overtaken:
            why = "A later run is also due."
            api.set_flow_run_state(run.id, Cancelled(name="Skipped", message=why), force=True)


def claim(api: SyncPrefectClient, run: FlowRun) -> bool:
    """Make the run Pending, which the server allows only once."""
    if run.auto_scheduled and run.deployment_id:
        # A missed run has the settings from before the restart.
        api.update_flow_run(run.id, parameters=api.read_deployment(run.deployment_id).parameters)
    return api.set_flow_run_state(run.id, Pending()).status == SetStateStatus.ACCEPT


def execute(
    api: SyncPrefectClient, run: UUID, variables: Mapping[str, str], is_stopping: Callable[[], bool]
) -> None:
    """Run to the end, or until cancelled, paused or stopped, and leave the run's state true."""
    engine, why = _start(run, variables), "The schedule was stopped during the run."
    try:
        while not (_has_ended(engine) or is_stopping() or _is_unwanted(api, run)):
            pass
        if engine.returncode is not None:
            why = (
                f"The run's process ended with status {engine.returncode}. "
                "The commonest cause is a lack of memory."
            )
    finally:
        engine.kill()  # The store takes no harm from that, and Prefect would record a crash.
        engine.communicate()
        states.close(api, run, why)


def _start(run: UUID, variables: Mapping[str, str]) -> "subprocess.Popen[str]":
    settings = get_current_settings().to_environment_variables(exclude_unset=True)
    own = {
        "PREFECT_HOME": str(home.folder()),
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        "PREFECT_LOGGING_TO_API_BATCH_INTERVAL": "0.5",  # So that a kill loses little of the log.
    }
    environment = {**os.environ, **settings, **NO_TELEMETRY, **own, **variables}
    return lifeline.start("knnflow.flows.served_run", str(run), env=environment)


def _has_ended(engine: "subprocess.Popen[str]") -> bool:
    with suppress(subprocess.TimeoutExpired):
        engine.wait(POLL_SECONDS)
    return engine.returncode is not None


def _is_unwanted(api: SyncPrefectClient, run: UUID) -> bool:
    """A run that has been stored is left to finish its log and artifacts."""
    state = states.interruption(api, run)
    if state is None or state.is_final() or states.is_blocking_pause(state):
        return False
    return states.stored_state(api.read_flow_run(run)) is None
