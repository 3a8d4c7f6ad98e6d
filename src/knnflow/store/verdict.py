"""Putting a new training and the live run before the promotion check."""

from dataclasses import replace

from knnflow.errors import StoreError
from knnflow.evaluation.promotion.changes import Contender
from knnflow.evaluation.promotion.verdict import Verdict, judge
from knnflow.store.evidence_files import read_reference
from knnflow.store.identity import Identity
from knnflow.store.lineage import Lineage
from knnflow.store.model_files import read_model
from knnflow.store.new_run import NewRun
from knnflow.store.run import MODEL, MODEL_ARRAYS, REFERENCE, REFERENCE_ARRAYS, Run

_COMPARED_FILES = (MODEL, MODEL_ARRAYS, REFERENCE, REFERENCE_ARRAYS)


def verdict_on(new_run: NewRun, lineage: Lineage, jobs: int) -> Verdict:
    new, live = _trained(new_run), lineage.live()
    if live is None:
        return judge(new, None)
    try:
        stored = _stored(live, new_run.identity)
    except StoreError as damage:
        alone = replace(judge(new, None), live=live.run_id)
        unchecked = f"It could not be checked against the live run. {damage}"
        if _has_other_cases(live, new_run):
            return replace(alone, reasons=[*alone.reasons, unchecked])
        return replace(alone, notes=[unchecked])
    return judge(new, stored, jobs)


def _has_other_cases(damaged: Run, new_run: NewRun) -> bool:
    """The same cases need no check, so training again is a way to repair a run."""
    try:
        return damaged.manifest.content_sha256 != new_run.identity.content
    except StoreError:
        return False


def _trained(new_run: NewRun) -> Contender:
    return Contender(
        run_id=new_run.run_id,
        spec=new_run.table.spec,
        predictor=new_run.predictor,
        sample=new_run.sample,
        performance=new_run.scores.assessment.performance,
        leaks=new_run.table.leaks,
        method=new_run.identity.method,
        relabelled=new_run.table.relabelled,
        needs_approval=new_run.settings.promotion == "manual",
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
