"""Judging a new training against the run that is live."""

from dataclasses import dataclass

from knnflow.errors import StoreError
from knnflow.evaluation.monitoring.checkup import ChangedDecisions, Checkup
from knnflow.evaluation.monitoring.following import changed_decisions, check_up
from knnflow.evaluation.promotion.changes import Changes, Contender, compare_tables
from knnflow.evaluation.promotion.objections import objections
from knnflow.store.evidence_files import read_reference
from knnflow.store.lineage import Lineage
from knnflow.store.model_files import read_model
from knnflow.store.run import Run
from knnflow.store.training import Training

_COMPARED_FILES = ("model.json", "model.npz", "reference.json", "reference.npz")


@dataclass(frozen=True)
class Verdict:
    """A run with `reasons` is held. `live` is the id of the run that was live meanwhile."""

    reasons: list[str]
    live: str | None
    changes: Changes | None
    notes: list[str]
    checkup: Checkup | None = None
    changed_decisions: ChangedDecisions | None = None


def judge(training: Training, lineage: Lineage, jobs: int) -> Verdict:
    new, live = _trained(training), lineage.live()
    if live is None:
        return Verdict(objections(new, None), None, None, [])
    try:
        changes = compare_tables(_stored(live), new, jobs)
    except StoreError as damage:
        unchecked = f"It could not be checked against the live run. {damage}"
        if _has_other_cases(live, training):
            return Verdict([*objections(new, None), unchecked], live.run_id, None, [])
        return Verdict(objections(new, None), live.run_id, None, [unchecked])
    checkup = check_up(changes, live.run_id, training.run_id, live.scores.prevalence, jobs)
    changed = changed_decisions(changes, new, jobs)
    return Verdict(objections(new, changes), live.run_id, changes, [], checkup, changed)


def _has_other_cases(damaged: Run, training: Training) -> bool:
    """The same cases need no check, so training again is a way to repair a run."""
    try:
        return damaged.manifest.content_sha256 != training.identity.content
    except StoreError:
        return False


def _trained(training: Training) -> Contender:
    return Contender(
        predictor=training.predictor,
        sample=training.sample,
        performance=training.scores.assessment.performance,
        leaks=training.table.leaks,
        dropped=training.settings.drop,
        method=training.identity.method,
    )


def _stored(run: Run) -> Contender:
    files = {name: run.read(name) for name in _COMPARED_FILES}
    predictor = read_model(files)
    return Contender(
        predictor=predictor,
        sample=read_reference(files, predictor.target),
        performance=run.scores.assessment.performance,
        leaks=tuple(run.table.leaks),
        dropped=tuple(run.manifest.settings["drop"]),
        method=run.manifest.method_sha256,
    )
