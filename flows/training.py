"""The training flow, which `train`, `retrain` and the schedule all run."""

import sys
import traceback
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, cast

from prefect import State, flow
from prefect.runtime import flow_run
from prefect.states import Completed, Failed
from prefect.utilities.annotations import opaque
from slugify import slugify

from knnflow.config import paths
from knnflow.config.loading import load_settings
from knnflow.config.threads import bounded_threads
from knnflow.config.training import Settings
from knnflow.dataset.sources import Given
from knnflow.dataset.sources.builtin import BUILT_IN
from knnflow.errors import KnnflowError
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.workers import hire
from knnflow.flows.handover import Handover, lasting
from knnflow.server import webhook
from knnflow.store.identity import Identity, earlier_outcome, refuse_another_table
from knnflow.store.root import Store
from knnflow.store.summary import RunSummary
from knnflow.store.training import Training
from knnflow.tasks.data import download, encode, validate
from knnflow.tasks.evaluate import evaluate_grid, score_nested
from knnflow.tasks.fit import fit_model, fit_scaler, select_features
from knnflow.tasks.persist import check_promotion, persist
from knnflow.tasks.step import WithheldError


def _run_name() -> str:
    given = flow_run.parameters.get("settings") or {}
    sources = [source for source in given.get("sources") or () if source in BUILT_IN]
    subject = given.get("name") or given.get("target") or next(iter(sources), "table")
    return f"{slugify(str(subject))}-{datetime.now(UTC):%Y%m%d-%H%M%S}"


@flow(name="knnflow-train", flow_run_name=_run_name, persist_result=False)
def training(settings: dict[str, Any], store: str | None = None, force: bool = False) -> State[Any]:
    """Train a kNN model and store it. Ends as Promoted, Unchanged, Held or Failed.

    Args:
        settings: knnflow's settings, such as sources and target. `config` names a file or preset.
        store: The folder of runs.
        force: Train although the data and settings have not changed.
    """
    handover = Handover.take()
    try:
        handover.settings = handover.settings or lasting(load_settings(settings))
        with bounded_threads(handover.settings.compute.jobs):
            handover.summary = _train(handover.settings, handover.sources(), Store(store), force)
    except Exception as error:
        withheld = error if isinstance(error, WithheldError) else WithheldError("Training", error)
        handover.error = withheld.original
        return _ended(handover, Failed(message=str(withheld)))
    return _ended(handover, _state_of(handover.summary))


def _train(settings: Settings, given: Sequence[Given], store: Store, force: bool) -> RunSummary:
    sources = download(given, settings.download, paths.downloads(store.path))
    table = validate(sources, settings)
    sample = encode(table, settings.positive)
    plan, identity = plan_training(sample, settings), Identity.of(table, sample, settings)
    line = store.line_for_training(settings.name or _default_name(settings, table.target))
    with line.training():
        refuse_another_table(line, table)
        if not force and (earlier := earlier_outcome(line, identity, settings)):
            return earlier
        with hire(settings.compute, sample) as workers:
            tuning = evaluate_grid(sample, plan, workers)
            held_out = score_nested(sample, plan, workers)
        selected = select_features(sample, tuning)
        scaler = fit_scaler(sample, selected, tuning)
        classifier = fit_model(sample, selected, scaler, tuning, plan)
        trained = Training(
            settings, sources, table, sample, identity, plan, tuning, held_out, selected, classifier
        )
        # Were Prefect to look inside, it would link every task to the last two in its graph.
        sealed = cast(Training, opaque(trained))
        with line.changing():
            verdict = check_promotion(sealed, line, workers.jobs, wait_for=[classifier, held_out])
            return persist(sealed, verdict, line)


def _default_name(settings: Settings, target: str) -> str:
    return settings.sources[0] if set(settings.sources) <= set(BUILT_IN) else target


def _state_of(summary: RunSummary) -> State[Any]:
    message = " ".join([f"Run {summary.run_id} of {summary.name!r}.", *summary.reasons])
    kind = Failed if summary.status == "held" else Completed
    return kind(name=summary.status.capitalize(), message=message)


def _ended(handover: Handover, state: State[Any]) -> State[Any]:
    """Tell those who are not there to see it."""
    if handover.error and not handover.is_awaited:
        is_explained = isinstance(handover.error, KnnflowError)
        details = (
            [f"{handover.error}\n"] if is_explained else traceback.format_exception(handover.error)
        )
        sys.stderr.writelines(details)
    address = handover.settings.notify.webhook if handover.settings else None
    if (
        address
        and state.is_failed()
        and (warning := webhook.notify(address, _event(handover, state)))
    ):
        print(warning, file=sys.stderr)
    return state


def _event(handover: Handover, state: State[Any]) -> dict[str, Any]:
    if run := handover.summary:
        return {"status": "held", "name": run.name, "run_id": run.run_id, "reasons": run.reasons}
    name = handover.settings.name if handover.settings else None
    return {"status": "failed", "name": name, "run_id": None, "reasons": [state.message]}
