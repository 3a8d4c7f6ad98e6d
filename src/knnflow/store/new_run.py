"""All that one training produced, and how it becomes a run's manifest and files."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

import pandas as pd

from knnflow.config.training import Settings
from knnflow.dataset.sources import Source
from knnflow.dataset.table import Table
from knnflow.dataset.writing import as_csv
from knnflow.evaluation.plan import Plan
from knnflow.evaluation.promotion.verdict import Verdict
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores.nested import HeldOut
from knnflow.evaluation.scores.summary import Validation
from knnflow.evaluation.search.tuning import Tuning
from knnflow.model.predictor import Predictor
from knnflow.model.selection import Selection
from knnflow.model.targets import Labels
from knnflow.store import evidence_files as evidence
from knnflow.store.details import CHANGES, ChangesRecord, ScoresRecord
from knnflow.store.held_out_file import HELD_OUT, held_out_csv
from knnflow.store.identifiers import Identifiers
from knnflow.store.identity import Identity
from knnflow.store.model_files import model_files
from knnflow.store.records import Manifest, SourceRecord, installed_versions
from knnflow.store.run import GRID, REPLAY, SCORES, TABLE
from knnflow.store.table_record import ColumnRecord, TableRecord


@dataclass(frozen=True)
class NewRun:
    """A run that has been trained and scored, and is yet to be judged and stored."""

    settings: Settings
    sources: tuple[Source, ...]
    table: Table
    sample: Sample
    identity: Identity
    plan: Plan
    tuning: Tuning
    held_out: HeldOut
    selection: Selection
    predictor: Predictor
    validation: Validation
    run_id: str

    @cached_property
    def grid(self) -> pd.DataFrame:
        return evidence.grid_table(self.tuning)

    @cached_property
    def scores(self) -> ScoresRecord:
        subgroups = {
            column: names[self.sample.rows] for column, names in self.table.subgroups.items()
        }
        is_kept = self.plan.policy.threshold != self.settings.threshold
        return ScoresRecord(
            target=self.table.target,
            assessment=replace(self.held_out.assess(subgroups), validation=self.validation),
            folds=self.plan.count,
            repeats=self.plan.repeats,
            candidates=self.tuning.candidates,
            calibrated=self.plan.policy.calibrate,
            confidence=self.plan.policy.confidence,
            min_sensitivity=self.plan.policy.min_sensitivity,
            threshold=self.predictor.threshold,
            threshold_basis="kept" if is_kept else self.predictor.rule.basis,
            prevalence=self.settings.decision.prevalence,
        )

    @cached_property
    def table_record(self) -> TableRecord:
        names, target = [column.name for column in self.sample.cases.columns], self.sample.target
        counts = target.counts().tolist() if isinstance(target, Labels) else []
        strengths = dict(zip(names, self.selection.correlations.clip(0).tolist(), strict=True))
        selected = dict(zip(names, self.held_out.selected.tolist(), strict=True))
        return TableRecord(
            class_counts=dict(zip(self.table.spec.classes, counts, strict=True)),
            left_out=self.table.left_out,
            leaks=list(self.table.leaks),
            columns=[
                ColumnRecord(
                    **vars(c), correlation=strengths.get(c.name), selected=selected.get(c.name)
                )
                for c in self.table.columns
            ],
            spec=self.table.spec,
            pandera_schema=self.table.schema,
        )

    def manifest(self, name: str, verdict: Verdict) -> Manifest:
        created, performance = datetime.now(UTC), self.scores.assessment.performance
        used, threshold = set(self.predictor.columns), self.predictor.rule.threshold
        return Manifest(
            run_id=self.run_id,
            name=name,
            created=created,
            status="held" if verdict.reasons else "promoted",
            reasons=verdict.reasons,
            compared_with=verdict.live,
            rows=len(self.sample),
            patients=self.sample.unit_count,
            task=self.table.spec.task,
            classes=list(self.predictor.classes),
            positive=performance.positive,
            features=[column.name for column in self.table.cases.columns if column in used],
            best=self.tuning.recipe,
            members=list(self.predictor.members),
            decision_threshold=0.5 if threshold is None else threshold,
            scores=performance.scores,
            notes=[
                *self.table.notes,
                *self._twins_note(),
                *self.plan.notes,
                *self.held_out.notes,
                *verdict.notes,
            ],
            settings=self.settings.portable(),
            sources=[SourceRecord(name=s.name, sha256=s.sha256) for s in self.sources],
            content_sha256=self.identity.content,
            method_sha256=self.identity.method,
            details_sha256=self.identity.details,
            versions=installed_versions(),
            checkup=verdict.checkup,
            changed_decisions=verdict.changed_decisions,
        )

    def changes(self, manifest: Manifest, verdict: Verdict) -> ChangesRecord | None:
        if verdict.changes is None:
            return None
        return ChangesRecord.of(verdict.changes, manifest, self.scores.assessment.performance)

    def files(self, changes: ChangesRecord | None) -> dict[str, bytes]:
        identifiers = Identifiers.of(self.table, self.sample.rows)
        held_out = held_out_csv(self.held_out.outcomes, identifiers.row_numbers[self.held_out.rows])
        files = run_files(
            self.predictor,
            self.sample,
            identifiers,
            self.table_record,
            self.scores,
            self.grid,
            held_out,
        )
        return files | {CHANGES: changes.encoded()} if changes else files

    def _twins_note(self) -> list[str]:
        groups = self.table.groups
        patients = len(self.sample) if groups is None else len(pd.unique(groups))
        twins = patients - self.sample.unit_count
        note = f"Rows that repeat another's values, and so are kept in its fold: {twins:,}."
        return [note] if twins else []


def run_files(
    predictor: Predictor,
    reference: Sample,
    identifiers: Identifiers,
    table: TableRecord,
    scores: ScoresRecord,
    grid: pd.DataFrame,
    held_out: bytes,
) -> dict[str, bytes]:
    """The files that every run has, beside its manifest and its report."""
    return {
        **model_files(predictor),
        **evidence.reference_files(reference),
        **identifiers.files(),
        TABLE: table.encoded(),
        SCORES: scores.encoded(),
        GRID: as_csv(grid).encode(),
        HELD_OUT: held_out,
        REPLAY: evidence.replay_file(predictor),
    }
