"""How a flow run ends: in a state that gives the reason, and with word to those not watching."""

import logging
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prefect import State
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import CancelledRun, FailedRun
from prefect.states import Cancelled, Failed

from knnflow.config.threads import bounded_threads
from knnflow.config.training import Settings
from knnflow.dataset.sources import Given
from knnflow.errors import explanation
from knnflow.flows import narration, notices
from knnflow.flows.handover import Handover
from knnflow.flows.parameters import settings_from
from knnflow.flows.storing import current
from knnflow.server import states
from knnflow.store.store import Store
from knnflow.store.summary import RunSummary
from knnflow.tasks.step import WithheldError

Pipeline = Callable[[Settings, Sequence[Given], Store, bool], RunSummary]


class ExplainedEnd(FailedRun):
    """What Prefect raises for a run that was held, failed or cancelled, and has said why."""


def run_to_the_end(pipeline: Pipeline, parameters: Mapping[str, Any]) -> State[Any]:
    """Run the pipeline with the flow's parameters, and tell Prefect and the webhook the outcome."""
    handover, (client, flow_run) = Handover.take(), current()
    try:
        state = _outcome(pipeline, parameters, handover)
        if warning := notices.post(flow_run, state, handover.settings, handover.summary):
            narration.log(warning, logging.WARNING)
            print(warning, file=sys.stderr)
    finally:
        if states.interruption(client, flow_run.id):
            states.agree_with_store(client, client.read_flow_run(flow_run.id))
    if not state.is_completed():
        state.data = ExplainedEnd(state.message)
    return state


def after_interruption(flow: object, flow_run: FlowRun, state: State[Any]) -> None:
    """Prefect's hook for a cancelled or crashed run. A worker calls it after a kill too."""
    with get_client(sync_client=True) as client:
        states.agree_with_store(client, client.read_flow_run(flow_run.id))
        notices.post_crash(client, flow_run.id, Handover.take().settings)


def _outcome(pipeline: Pipeline, parameters: Mapping[str, Any], handover: Handover) -> State[Any]:
    try:
        handover.settings = settings = handover.settings or settings_from(parameters)
        store = Store(parameters["store"])
        narration.log_start(store)
        with bounded_threads(settings.compute.jobs):
            handover.summary = pipeline(settings, handover.sources(), store, parameters["force"])
    except CancelledRun:
        return Cancelled(message=states.CANCELLED)
    except Exception as error:
        withheld = error if isinstance(error, WithheldError) else WithheldError("Training", error)
        handover.error = withheld.original
        narration.log(str(withheld), logging.ERROR)
        if not handover.is_awaited:
            _print_in_full(withheld.original)
        return Failed(message=str(withheld))
    _present(handover.summary)
    return states.state_of(handover.summary)


def _present(summary: RunSummary) -> None:
    try:
        narration.present(summary)
    except Exception as error:  # The run is stored, so this must not make it seem to have failed.
        narration.log(str(WithheldError("Describing the run", error)), logging.WARNING)


def _print_in_full(error: Exception) -> None:
    """With its cells, for the terminal or the service's log on the machine that has the data."""
    text = explanation(error)
    sys.stderr.writelines([f"{text}\n"] if text else traceback.format_exception(error))


def _is_unexplained(record: logging.LogRecord) -> bool:
    """Prefect's engine logs every bad end as unexpected, with a traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], ExplainedEnd))


logging.getLogger("prefect.flow_runs").addFilter(_is_unexplained)
