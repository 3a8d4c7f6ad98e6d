"""A run's report as it stands today. The one in the run's folder tells of its day of training."""

import os
from collections.abc import Callable
from pathlib import Path

from knnflow import disk
from knnflow.errors import StoreError
from knnflow.store.lineage import REDRAWN_REPORTS, Lineage
from knnflow.store.run import REPORT, Run


def current_report(run: Run, tell: Callable[[str], None]) -> Path:
    """The stored report while it still holds, else one that is drawn again beside the runs."""
    lineage, is_stale = Lineage.of(run), not is_current(run)
    if not (is_stale and os.access(lineage.path, os.W_OK)):
        run.read(REPORT)
        if is_stale:
            tell("The store is read-only, so this report gives the status of its day of training.")
        return run.path / REPORT
    path = lineage.path / REDRAWN_REPORTS / f"{run.run_id}.html"
    with (
        lineage.write_lock()
    ):  # Or `forget` might erase the run between our reading and our writing.
        with disk.writing(path.parent):
            path.parent.mkdir(mode=0o700, exist_ok=True)
        disk.replace_file(path, [current_page(Run(run.path))])
    return path


def current_page(run: Run) -> bytes:
    if is_current(run):
        return run.read(REPORT)
    from knnflow.report.page import run_report  # It loads the numeric libraries.

    return run_report(run)


def is_current(run: Run) -> bool:
    """Whether nothing has happened in the run's lineage since its report was stored."""
    lineage, manifest = Lineage.of(run), run.manifest
    try:
        later = [change for change in lineage.history().changes if change.time >= manifest.created]
    except StoreError:
        return False
    own = [(run.run_id, "train")] if manifest.status == "promoted" else []
    return (
        REPORT in manifest.files
        and [(c.run_id, c.action) for c in later] == own
        and lineage.run_ids()[:1] == [run.run_id]  # A later run may have added to the track record.
    )
