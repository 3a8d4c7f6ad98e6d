"""Two stored runs side by side."""

from dataclasses import dataclass
from typing import Any

from knnflow.config.loading import flattened
from knnflow.errors import listing
from knnflow.evaluation.scores.summary import ScoreChange, score_changes
from knnflow.store.records import Manifest
from knnflow.store.run import Run

Pairs = dict[str, tuple[Any, Any]]


@dataclass(frozen=True)
class Comparison:
    """What two runs have in common and where they differ. `settings` holds only the latter."""

    runs: tuple[str, str]
    model: Pairs
    data: Pairs
    settings: Pairs
    scores: dict[str, ScoreChange]


def compare_runs(first: Run, second: Run) -> Comparison:
    one, other = first.manifest, second.manifest
    settings = _paired(*(flattened(run.settings | {"name": run.name}) for run in (one, other)))
    return Comparison(
        runs=(first.run_id, second.run_id),
        model=_paired(_model(first), _model(second)),
        data=_paired(_data(one, other), _data(other, one)),
        settings={key: pair for key, pair in settings.items() if pair[0] != pair[1]},
        scores=score_changes(
            first.scores.assessment.performance, second.scores.assessment.performance
        ),
    )


def _model(run: Run) -> dict[str, Any]:
    """The heaviest member's recipe, the threshold, and then the whole panel."""
    threshold, members = run.scores.threshold, enumerate(run.manifest.panel, 1)
    return (
        vars(run.manifest.best)
        | {"decision_threshold": threshold and round(threshold, 4)}
        | {f"member {n}": f"{m.weight:.0%} {m.space}, {m.neighbours}" for n, m in members}
    )


def _data(run: Manifest, rival: Manifest) -> dict[str, Any]:
    return {
        "content": run.content_sha256[:12],
        "rows": run.rows,
        "classes": listing(run.classes),
        "positive": run.positive,
        "features": len(run.features),
        "only in this run": listing(name for name in run.features if name not in rival.features),
    }


def _paired(one: dict[str, Any], other: dict[str, Any]) -> Pairs:
    return {key: (one.get(key), other.get(key)) for key in one | other}
