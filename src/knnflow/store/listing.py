"""A line for each run, from the manifests alone."""

from collections.abc import Iterable
from typing import Any

from knnflow.errors import StoreError
from knnflow.store.lineage import Lineage
from knnflow.store.records import History
from knnflow.store.run import Run

_LISTED_SCORES = ("accuracy", "roc_auc", "r2", "mae")


def list_runs(lineages: Iterable[Lineage]) -> tuple[list[dict[str, Any]], list[str]]:
    """JSON-safe entries, newest first, and what is damaged. Damage hides no other run."""
    entries, troubles = [], []
    for lineage in lineages:
        try:
            history = lineage.history()
        except StoreError as damage:
            history = History(changes=[])
            troubles.append(str(damage))
        name = lineage.name
        for run in lineage.runs():
            entry = {
                "run_id": run.run_id,
                "name": name,
                "status": history.status(run.run_id),
                "live": run.run_id == history.live,
                "path": str(run.path),
            }
            try:
                entries.append(entry | _facts(run))
            except StoreError as damage:
                unknown = dict.fromkeys(("created", "rows", "erased", *_LISTED_SCORES))
                entries.append(entry | unknown | {"status": "damaged", "reasons": [str(damage)]})
                troubles.append(str(damage))
    return sorted(entries, key=lambda entry: entry["run_id"], reverse=True), troubles


def _facts(run: Run) -> dict[str, Any]:
    manifest = run.manifest
    scores = {name: manifest.scores.get(name) for name in _LISTED_SCORES}
    return {
        "created": manifest.created.isoformat(timespec="seconds"),
        "rows": manifest.rows,
        **{name: score and score.value for name, score in scores.items()},
        "reasons": manifest.reasons,
        "erased": manifest.erased is not None,
    }
