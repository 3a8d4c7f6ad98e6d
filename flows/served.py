"""Run a deployment's flow runs as they come due, one at a time, each in a process of its own.

Prefect's own runner starts every run that was missed, and its processes outlive it when killed.
"""

import os
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.responses import FlowRunResponse, SetStateStatus
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed, Pending

from knnflow.server import home, states
from knnflow.server.environment import NO_TELEMETRY

POLL_SECONDS = 1
GRACE_SECONDS = 3
LOOK_AHEAD = timedelta(minutes=1)


def plan_ahead(api: SyncPrefectClient, deployment: UUID) -> None:
    """Have the server create the next runs, so that one missed in an outage is there afterwards."""
    if not api.read_deployment(deployment).paused:
        horizon = datetime.now(UTC) + timedelta(days=5 * 365)
        reach = {"min_time": LOOK_AHEAD.total_seconds(), "end_time": horizon.isoformat()}
        api.request(
            "POST", "/deployments/{id}/schedule", path_params={"id": deployment}, json=reach
        )


def next_due(api: SyncPrefectClient, deployment: UUID) -> FlowRunResponse | None:
    """The run to start now. Of the scheduled runs that are due, all but the last are skipped."""
    while True:  # The server answers a page at a time.
        due = api.get_scheduled_flow_runs_for_deployments([deployment], datetime.now(UTC))
        overtaken = [run for run in due if run.auto_scheduled][:-1]
        if not overtaken:
            return due[0] if due else None
        for run in overtaken:
            why = "A later run is also due."
            api.set_flow_run_state(run.id, Cancelled(name="Skipped", message=why), force=True)


def claim(api: SyncPrefectClient, run: FlowRunResponse) -> bool:
    """Make the run Pending, which the server allows only once."""
    if run.auto_scheduled and run.deployment_id:
        # A missed run has the settings from before the restart.
        api.update_flow_run(run.id, parameters=api.read_deployment(run.deployment_id).parameters)
    return api.set_flow_run_state(run.id, Pending()).status == SetStateStatus.ACCEPT


def execute(api: SyncPrefectClient, run: UUID) -> None:
    """Run to the end, or until cancelled or interrupted, and leave the run in a final state."""
    engine = _start(run)
    cancelled = False
    try:
        while not cancelled and not _has_ended(engine, POLL_SECONDS):
            cancelled = _is_cancelling(api, run)
    finally:
        _stop(engine)
        state = api.read_flow_run(run).state
        assert state is not None
        if cancelled or state.is_cancelling():
            states.close(api, run, Cancelled())
        elif not state.is_final():
            message = f"The run's process ended with status {engine.returncode}."
            states.close(api, run, Crashed(message=message))


def _start(run: UUID) -> "subprocess.Popen[bytes]":
    settings = get_current_settings().to_environment_variables(exclude_unset=True)
    quiet = {
        "PREFECT_HOME": str(home.folder()),
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "knnflow.flows.served_run", str(run)],
        env={**os.environ, **settings, **NO_TELEMETRY, **quiet},
        stdin=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the schedule, which then stops the run.
    )


def _stop(engine: "subprocess.Popen[bytes]") -> None:
    engine.terminate()
    _has_ended(engine, GRACE_SECONDS)
    engine.kill()
    engine.communicate()


def _has_ended(engine: "subprocess.Popen[bytes]", seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        engine.wait(seconds)
    return engine.returncode is not None


def _is_cancelling(api: SyncPrefectClient, run: UUID) -> bool:
    with suppress(httpx.HTTPError):  # A server's outage is no reason to stop training.
        state = api.read_flow_run(run).state
        return state is not None and state.is_cancelling()
    return False
