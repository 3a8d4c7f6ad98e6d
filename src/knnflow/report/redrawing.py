"""A run's report as it stands today. The one in the run's folder tells of its day of training."""

from pathlib import Path

from knnflow import disk
from knnflow.store.lineage import REDRAWN_REPORTS, Lineage
from knnflow.store.run import REPORT, Run


def current_report(run: Run) -> Path:
    """The stored report while it still holds, else one that is drawn again beside the runs."""
    if is_current(run):
        run.read(REPORT)
        return run.path / REPORT
    lineage = Lineage(run.path.parent)
    path = lineage.path / REDRAWN_REPORTS / f"{run.run_id}.html"
    with lineage.changing():  # Or `forget` might erase the run between our reading and our writing.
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
    lineage, manifest = Lineage(run.path.parent), run.manifest
    later = [change for change in lineage.history().changes if change.time >= manifest.created]
    return (
        REPORT in manifest.files
        and [(c.run_id, c.action) for c in later]
        == [(run.run_id, "train")] * (manifest.status == "promoted")
        and all(checkup.recorded_by <= run.run_id for checkup in lineage.track_record())
    )
