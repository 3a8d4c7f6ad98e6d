"""Judging a new training against the run that is live."""

from dataclasses import dataclass

from knnflow.errors import StoreError
from knnflow.evaluation.changes import Changes, Contender, compare_tables
from knnflow.evaluation.promotion import objections
from knnflow.store.evidence_files import read_reference
from knnflow.store.line import Line
from knnflow.store.model_files import read_model
from knnflow.store.run import Run
from knnflow.store.training import Training


@dataclass(frozen=True)
class Verdict:
    """A run with `reasons` is held. `live` is the id of the run that was live meanwhile."""

    reasons: list[str]
    live: str | None
    changes: Changes | None
    notes: list[str]


def judge(training: Training, line: Line, jobs: int) -> Verdict:
    new, live, changes, notes = _trained(training), line.live(), None, []
    if live:
        try:
            changes = compare_tables(_stored(live), new, jobs)
        except StoreError as damage:
            notes.append(f"Not compared with the live run. {damage}")
    return Verdict(objections(new, changes), live.run_id if live else None, changes, notes)


def _trained(training: Training) -> Contender:
    return Contender(
        classifier=training.classifier,
        cases=training.sample.cases,
        labels=training.sample.labels,
        performance=training.scores.assessment.performance,
        leaks=training.table.leaks,
        dropped=training.settings.drop,
        method=training.identity.method,
    )


def _stored(run: Run) -> Contender:
    files = run.read_all()
    classifier = read_model(files)
    cases, labels = read_reference(files, classifier.voter.labels)
    return Contender(
        classifier=classifier,
        cases=cases,
        labels=labels,
        performance=run.scores.assessment.performance,
        leaks=tuple(run.table.leaks),
        dropped=tuple(run.manifest.settings["drop"]),
        method=run.manifest.method_sha256,
    )
