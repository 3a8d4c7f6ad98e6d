"""All that a report shows of a run, from the store or from a training that is about to enter it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from knnflow.errors import StoreError
from knnflow.evaluation.monitoring.checkup import Checkup
from knnflow.evaluation.scores.outcomes import AnyOutcomes
from knnflow.model.cases import Ints
from knnflow.model.predictor import Predictor
from knnflow.store.details import CHANGES, ChangesRecord, ScoresRecord
from knnflow.store.evidence_files import read_grid
from knnflow.store.held_out_file import HELD_OUT, read_held_out
from knnflow.store.identifiers import Identifiers
from knnflow.store.lineage import Lineage
from knnflow.store.model_files import read_model
from knnflow.store.new_run import NewRun
from knnflow.store.records import Change, Manifest
from knnflow.store.run import Run
from knnflow.store.table_record import TableRecord


@dataclass(frozen=True)
class PatientData:
    """The part of a run that `forget` erases. `rows` gives each outcome's training row."""

    table: TableRecord
    predictor: Predictor
    outcomes: AnyOutcomes
    rows: Ints

    @staticmethod
    def of(run: Run) -> "PatientData":
        files, manifest = run.read_all(), run.manifest
        outcomes, numbers = read_held_out(files[HELD_OUT], manifest.classes, manifest.positive)
        trained = Identifiers.read(run).row_numbers
        order = np.argsort(trained)
        rows = order[trained.searchsorted(numbers, sorter=order)]
        return PatientData(run.table, read_model(files), outcomes, rows)


@dataclass(frozen=True)
class RunView:
    """A run, and the lineage in which it stands today. An erased run has no `patient_data`."""

    manifest: Manifest
    scores: ScoresRecord
    grid: pd.DataFrame
    changes: ChangesRecord | None
    patient_data: PatientData | None
    lineage: Lineage

    @staticmethod
    def of(run: Run) -> "RunView":
        manifest = run.manifest
        has_changes = CHANGES in manifest.files
        return RunView(
            manifest=manifest,
            scores=run.scores,
            grid=read_grid(run),
            changes=ChangesRecord.model_validate_json(run.read(CHANGES)) if has_changes else None,
            patient_data=None if manifest.erased else PatientData.of(run),
            lineage=Lineage.of(run),
        )

    @staticmethod
    def before_storing(
        new_run: NewRun, manifest: Manifest, changes: ChangesRecord | None, lineage: Lineage
    ) -> "RunView":
        """The same view, without the cost of reading back what is still in memory."""
        held_out = new_run.held_out
        data = PatientData(
            new_run.table_record, new_run.predictor, held_out.outcomes, held_out.rows
        )
        return RunView(manifest, new_run.scores, new_run.grid, changes, data, lineage)

    @property
    def is_new(self) -> bool:
        """Whether the run is yet to be stored."""
        return self.manifest.run_id not in self.lineage.run_ids()

    def history(self) -> list[Change] | None:
        """Every change of the lineage's live run, or None if the record of them is damaged."""
        with suppress(StoreError):
            return self.lineage.history().changes
        return None

    def track_record(self) -> list[Checkup]:
        stored, own = [], self.manifest.checkup
        with suppress(StoreError):  # `verify` tells of that; it must not cost a run its report.
            stored = self.lineage.track_record()
        return [*stored, own] if own and self.is_new else stored
