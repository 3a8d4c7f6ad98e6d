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
    """`settings` holds only those that differ."""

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
        model=_paired(_model(one), _model(other)),
        data=_paired(_data(one, other), _data(other, one)),
        settings={key: pair for key, pair in settings.items() if pair[0] != pair[1]},
        scores=score_changes(
            first.scores.assessment.performance, second.scores.assessment.performance
        ),
    )


def _model(run: Manifest) -> dict[str, Any]:
    return vars(run.best) | {"decision_threshold": round(run.decision_threshold, 4)}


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
