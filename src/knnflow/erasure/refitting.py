"""The run that takes a live run's place: its own training rows, less a patient's, fitted again.

No export is read, since it may be gone or may have changed. The held-out predictions are kept,
because scores worked out afresh, on columns that all the rows have selected, would be too good.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from knnflow.config.loading import load_settings
from knnflow.config.threads import bounded_threads, thread_count
from knnflow.config.training import Settings
from knnflow.errors import InputError
from knnflow.evaluation.plan import plan_search, plan_training
from knnflow.evaluation.promotion.alignment import aligned
from knnflow.evaluation.sample import Sample, arrange
from knnflow.evaluation.scores.measuring import measure
from knnflow.evaluation.search.tuning import Tuning, refit, tune
from knnflow.evaluation.workers import Workers
from knnflow.model.cases import Bools, Cases, Column, Floats, Ints
from knnflow.model.decision import ClassRule
from knnflow.model.predictor import Predictor, Rule
from knnflow.model.targets import Labels
from knnflow.report.page import run_report
from knnflow.store import evidence_files as evidence
from knnflow.store.details import ScoresRecord
from knnflow.store.held_out_file import HELD_OUT, held_out_csv, read_held_out
from knnflow.store.identifiers import Identifiers
from knnflow.store.lineage import new_run_id
from knnflow.store.model_files import read_model
from knnflow.store.new_run import run_files
from knnflow.store.records import FORMAT, Manifest, installed_versions
from knnflow.store.run import REPORT, Run, with_manifest
from knnflow.store.table_record import TableRecord


def successor(live: Run, gone: Bools | None) -> tuple[Manifest, dict[str, bytes]]:
    """The manifest and files of a run like `live`, but without the rows that are `gone`."""
    if gone is None:
        raise InputError(
            f"The live run, {live.run_id}, stored no ids, so the patient cannot be told from its "
            "other rows. Train or promote a run with --id first. Nothing was changed."
        )
    stored, everyone = live.read_all(), Identifiers.read(live)
    old, kept = read_model(stored), np.flatnonzero(~gone)
    identifiers = everyone.take(kept)
    sample = _remaining(old, kept, identifiers.groups)
    settings = load_settings(live.manifest.migrated_settings)
    tuning, predictor = _fitted(sample, settings, old.rule)
    reference = _reference(evidence.read_reference(stored, old.target), everyone, gone, sample)
    scores, held_out = _scores(live, identifiers.row_numbers)
    table, grid = _table(live.table, reference, sample), evidence.grid_table(tuning)
    identifiers = identifiers.take(sample.rows)
    files = run_files(predictor, reference, identifiers, table, scores, grid, held_out)
    manifest = _manifest(live.manifest, settings, sample, predictor, scores)
    report = run_report(Run(live.path.with_name(manifest.run_id), with_manifest(manifest, files)))
    return manifest, files | {REPORT: report}


def _remaining(old: Predictor, kept: Ints, groups: Ints | None) -> Sample:
    target = old.target.take(kept)
    if not len(kept) or (isinstance(target, Labels) and not target.counts().all()):
        raise InputError(
            "No case of one of the live model's classes would be left. Train on a table without "
            "these patients, make that run live, and then forget them. Nothing was changed."
        )
    return arrange(_in_own_categories(old.cases.take(kept)), target, groups)


def _fitted(sample: Sample, settings: Settings, old: Rule) -> tuple[Tuning, Predictor]:
    """By the whole procedure of training, except that the threshold stays."""
    try:
        plan = plan_training(sample, settings)
    except InputError:  # Too few patients are left to train on, but they must still be forgotten.
        plan = plan_search(sample, settings)
    plan = replace(plan, policy=replace(plan.policy, threshold=old.threshold))
    with bounded_threads(jobs := settings.compute.jobs):
        workers = Workers(thread_count(jobs))
        tuning = tune(sample, plan.deciding_like(old), workers)
        if isinstance(tuning.rule, ClassRule):
            tuning = replace(tuning, rule=replace(tuning.rule, basis=old.basis))
        return tuning, refit(sample, tuning, plan, workers.jobs)


def _reference(reference: Sample, everyone: Identifiers, gone: Bools, sample: Sample) -> Sample:
    """Its rows are known by their places in the table, which is in the order of row numbers."""
    stays = ~gone[np.argsort(everyone.row_numbers)]
    rest = reference.take(np.flatnonzero(stays[reference.rows]))
    cases = _in_own_categories(rest.cases, sample.cases.columns)
    return replace(rest, cases=cases, rows=stays.cumsum()[rest.rows] - 1)


def _in_own_categories(cases: Cases, known: Sequence[Column] = ()) -> Cases:
    """Without the categories that no row has, except in the `known` columns, which take theirs."""

    def narrowed(column: Column, values: Floats) -> Column:
        if column.categories is None:
            return column
        codes = np.unique(values[values >= 0]).astype(int)
        return replace(column, categories=tuple(column.categories[code] for code in codes))

    given = {column.name: column for column in known}
    pairs = zip(cases.columns, cases.values.T, strict=True)
    return aligned(cases, tuple(given.get(c.name) or narrowed(c, values) for c, values in pairs))


def _table(table: TableRecord, reference: Sample, sample: Sample) -> TableRecord:
    """The pandera schema is left out, since it lists categories."""
    classes = table.spec.classes
    counts = sample.target.as_classes.counts().tolist() if classes else []
    changes = {
        "spec": table.spec.narrowed_to(reference.cases, classes),
        "class_counts": dict(zip(classes, counts, strict=True)),
        "pandera_schema": {},
    }
    return table.model_copy(update=changes)


def _scores(live: Run, row_numbers: Ints) -> tuple[ScoresRecord, bytes]:
    """The scores and the file of the held-out predictions for these rows."""
    manifest = live.manifest
    outcomes, numbers = read_held_out(live.read(HELD_OUT), manifest.classes, manifest.positive)
    entries = np.flatnonzero(np.isin(numbers, row_numbers))
    outcomes = outcomes.take(entries)
    assessment = replace(live.scores.assessment, performance=measure(outcomes))
    scores = live.scores.model_copy(update={"assessment": assessment})
    return scores, held_out_csv(outcomes, numbers[entries])


def _manifest(
    old: Manifest, settings: Settings, sample: Sample, predictor: Predictor, scores: ScoresRecord
) -> Manifest:
    created, used = datetime.now(UTC), {column.name for column in predictor.columns}
    run_id = new_run_id(created)
    note = (
        f"This run was fitted to the rows of run {old.run_id}, less {old.rows - len(sample):,} "
        "that were forgotten. Its scores come from that run's held-out predictions."
    )
    changes = {
        "format": FORMAT,
        "run_id": run_id,
        "created": created,
        "status": "promoted",
        "reasons": [],
        "compared_with": old.run_id,
        "rows": len(sample),
        "patients": sample.unit_count,
        "features": [name for name in old.features if name in used],
        "best": predictor.members[0].recipe,
        "members": list(predictor.members),
        "scores": scores.assessment.performance.scores,
        "notes": [note],
        "settings": settings.portable(),
        # No table matches this, so the next training is a whole one.
        "content_sha256": hashlib.sha256(run_id.encode()).hexdigest(),
        "versions": installed_versions(),
        "checkup": None,
        "changed_decisions": None,
    }
    return old.model_copy(update=changes)
