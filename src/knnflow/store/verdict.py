"""Putting a new training and the live run before the promotion check."""

from dataclasses import replace

from knnflow.errors import StoreError
from knnflow.evaluation.promotion.changes import Contender
from knnflow.evaluation.promotion.verdict import Verdict, judge
from knnflow.store.evidence_files import read_reference
from knnflow.store.identity import Identity
from knnflow.store.lineage import Lineage
from knnflow.store.model_files import read_model
from knnflow.store.run import Run
from knnflow.store.training import Training

_COMPARED_FILES = ("model.json", "model.npz", "reference.json", "reference.npz")


def verdict_on(training: Training, lineage: Lineage, jobs: int) -> Verdict:
    new, live = _trained(training), lineage.live()
    if live is None:
        return judge(new, None)
    try:
        stored = _stored(live, training.identity)
    except StoreError as damage:
        alone = replace(judge(new, None), live=live.run_id)
        unchecked = f"It could not be checked against the live run. {damage}"
        if _has_other_cases(live, training):
            return replace(alone, reasons=[*alone.reasons, unchecked])
        return replace(alone, notes=[unchecked])
    return judge(new, stored, jobs)


def _has_other_cases(damaged: Run, training: Training) -> bool:
    """The same cases need no check, so training again is a way to repair a run."""
    try:
        return damaged.manifest.content_sha256 != training.identity.content
    except StoreError:
        return False


def _trained(training: Training) -> Contender:
    return Contender(
        run_id=training.run_id,
        spec=training.table.spec,
        predictor=training.predictor,
        sample=training.sample,
        performance=training.scores.assessment.performance,
        leaks=training.table.leaks,
        method=training.identity.method,
        relabelled=training.table.relabelled,
        needs_approval=training.settings.promotion == "manual",
    )


def _stored(run: Run, new: Identity) -> Contender:
    files = {name: run.read(name) for name in _COMPARED_FILES}
    predictor = read_model(files)
    return Contender(
        run_id=run.run_id,
        spec=run.table.spec,
        predictor=predictor,
        sample=read_reference(files, predictor.target),
        performance=run.scores.assessment.performance,
        leaks=tuple(run.table.leaks),
        method=new.method if new.has_method_of(run.manifest) else run.manifest.method_sha256,
    )
