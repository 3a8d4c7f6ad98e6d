"""Checking that a run is whole, and still says what it said."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from knnflow.errors import StoreError
from knnflow.evaluation.scores.measuring import measure
from knnflow.evaluation.scores.summary import Estimate
from knnflow.model.cases import Cases
from knnflow.store.evidence_files import read_replay
from knnflow.store.held_out_file import HELD_OUT, read_held_out
from knnflow.store.lineage import Lineage
from knnflow.store.model_files import read_model
from knnflow.store.run import REPLAY, Run

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Finding:
    """The result of verifying one run or, without a `run_id`, a lineage's own records."""

    run_id: str | None
    name: str
    ok: bool
    problem: str | None = None


def verify_lineages(lineages: Iterable[Lineage]) -> list[Finding]:
    """Every run, and that each lineage's live run is among them."""
    findings = []
    for lineage in lineages:
        runs = lineage.runs()
        try:
            lineage.track_record()
            runs += [live for live in [lineage.live()] if live and live not in runs]
        except StoreError as damage:
            findings.append(Finding(None, lineage.name, False, str(damage)))
        findings += verify_runs(runs)
    return findings


def verify_runs(runs: Iterable[Run]) -> list[Finding]:
    findings = []
    for run in runs:
        name = Lineage.of(run).name
        try:
            _verify(run)
            findings.append(Finding(run.run_id, name, True))
        except StoreError as damage:
            findings.append(Finding(run.run_id, name, False, str(damage)))
    return findings


def _verify(run: Run) -> None:
    """Check the checksums, recompute the scores and replay predictions."""
    files = run.read_all()
    if run.manifest.erased:  # Its model and held-out predictions are gone.
        return
    predictor = read_model(files)
    outcomes, _ = read_held_out(files[HELD_OUT], run.manifest.classes, run.manifest.positive)
    scores = measure(outcomes).scores
    for name, stored in run.manifest.scores.items():
        if not _agree(scores.get(name), stored):
            raise run.damaged(
                f"its held-out predictions give {name} {scores.get(name)}, not {stored}"
            )
    cases, expected = read_replay(files[REPLAY])
    found = predictor.predict(Cases(predictor.columns, cases)).expected
    if not np.allclose(found, expected, rtol=0, atol=_ROUNDING, equal_nan=True):
        raise run.damaged("its model no longer gives the predictions that were stored with it")


def _agree(one: Estimate | None, other: Estimate | None) -> bool:
    if one is None or other is None:
        return one is other
    return abs(one.value - other.value) <= _ROUNDING
