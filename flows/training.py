"""The training flow, which `train`, `retrain` and the schedule all run."""

from collections.abc import Sequence
from typing import Any, Literal

from prefect import State, flow

from knnflow.config import paths
from knnflow.config.training import Settings
from knnflow.dataset.sources import Given
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.scores.summary import Validation
from knnflow.evaluation.scores.transport import splits_for
from knnflow.evaluation.workers import workers_for
from knnflow.flows import narration
from knnflow.flows.ending import after_interruption, run_to_the_end
from knnflow.flows.storing import claimed_lineage, judge_and_store, new_id, run_id
from knnflow.server.states import FLOW_NAME
from knnflow.store.identity import Identity
from knnflow.store.kept_threshold import keeping_threshold
from knnflow.store.new_run import NewRun
from knnflow.store.precedent import precedent_lookup
from knnflow.store.store import Store
from knnflow.store.summary import RunSummary
from knnflow.store.unchanged import earlier_outcome
from knnflow.tasks.data import download, encode, validate
from knnflow.tasks.evaluate import evaluate_grid, score_nested, score_split
from knnflow.tasks.fit import fit_model, fit_scaler, select_features


def _train(settings: Settings, given: Sequence[Given], store: Store, force: bool) -> RunSummary:
    sources = download(given, settings.download, paths.downloads(store.path), settings.read.query)
    narration.log_sources(sources)
    table = validate(sources, settings, precedent_lookup(store, settings))
    narration.log_table(table)
    sample = encode(table, settings.positive)
    plan, identity = plan_training(sample, settings), Identity.of(table, sample, settings)
    splits = splits_for(sample, table.times, table.sites)
    plan = plan.noting(*(note for split in splits.values() for note in split.notes))

    with claimed_lineage(store, settings, table) as lineage:
        if not force and (earlier := earlier_outcome(lineage, identity, settings)):
            return earlier
        plan = keeping_threshold(plan, sample.target, identity.content, lineage)

        with workers_for(settings.compute, sample) as workers:
            tuning = evaluate_grid(sample, plan, workers)
            plan = plan.deciding_like(tuning.rule)
            held_out = score_nested(sample, plan, workers)
            parts = {
                option: score_split(sample, split, held_out, plan, workers)
                for option, split in splits.items()
            }

        selected = select_features(sample, tuning)
        scaler = fit_scaler(sample, selected, tuning)
        predictor = fit_model(sample, selected, scaler, tuning, plan, workers.jobs)

        trained = NewRun(
            settings=settings,
            sources=sources,
            table=table,
            sample=sample,
            identity=identity,
            plan=plan,
            tuning=tuning,
            held_out=held_out,
            selection=selected,
            predictor=predictor,
            validation=Validation(**parts),
            run_id=run_id(),
        )
        return judge_and_store(trained, lineage, workers.jobs)


# Fields are empty rather than None where they can be, since the form then shows a plain box.
@flow(
    name=FLOW_NAME,
    flow_run_name=new_id,
    persist_result=False,
    on_cancellation=[after_interruption],
    on_crashed=[after_interruption],
)
def training(
    settings: dict[str, Any] = {},  # noqa: B006
    store: str | None = None,
    force: bool = False,
    sources: list[str] = [],  # noqa: B006
    target: str = "",
    task: Literal["auto", "classification", "regression"] | None = None,
    positive: str = "",
    threshold: float | None = None,
    min_sensitivity: float | None = None,
    id: str = "",
    group: str = "",
    drop: list[str] = [],  # noqa: B006
    time: str = "",
    site: str = "",
    config: str = "",
    name: str = "",
) -> State[Any]:
    """Train a kNN model and store it. Ends as Promoted, Unchanged, Held or Failed.

    Args:
        settings: Any of knnflow's settings, such as {"search": {"k": [5, 9]}}. The fields below
            win over these.
        store: The folder of runs. If empty, the schedule's own store, else KNNFLOW_STORE, else
            ./artifacts.
        force: Train although the data and settings have not changed.
        sources: The files, patterns, addresses or built-in tables to read. Prefect stores them in
            clear, so write a secret as ${VARIABLE}.
        target: The column to predict.
        task: Whether the target holds classes or amounts. By default its values decide.
        positive: The class whose risk is predicted, and that sensitivity refers to.
        threshold: The risk, between 0 and 1, from which a case counts as positive.
        min_sensitivity: Set the threshold to find at least this share of the positive cases.
        id: The column that names a case.
        group: The column that names a patient, whose rows stay in one fold.
        drop: The columns to leave out.
        time: A column of dates or years. Adds a validation on the later periods.
        site: The column that names a hospital or centre. Adds a validation on each in turn.
        config: A TOML file or a preset to start from. Whatever else is filled in wins over it.
        name: The name that the model is stored under. By default, the target's name.
    """
    return run_to_the_end(_train, parameters=locals())
