"""What Prefect's UI shows of a run. It renders Markdown unescaped, so all text is escaped here."""

import re
from typing import Any

from knnflow.errors import listing
from knnflow.evaluation.scores.summary import SCORE_TITLES
from knnflow.report import wording
from knnflow.store.details import ScoresRecord
from knnflow.store.evidence_files import read_grid
from knnflow.store.run import Run
from knnflow.store.summary import RunSummary

_LEADERS = 20


def summary(run: RunSummary, scores: ScoresRecord) -> str:
    performance, divisions = scores.assessment.performance, wording.divisions(scores)
    paragraphs = [
        f"## {_escaped(run.name)}: {run.status}",
        *(f"**Held.** {_escaped(reason)}" for reason in run.reasons),
        _escaped(
            f"Run {run.run_id} predicts {wording.predicts(scores)}. It learned from {run.rows:,} "
            f"rows, in the columns {listing(run.features)}. Model: {wording.model(run.members)}."
        ),
        _escaped(f"Held-out scores, by {wording.how_scored(scores)}:"),
        _table(
            ("Score", "Value (95% interval)"),
            [(SCORE_TITLES[name], performance.scores[name]) for name in performance.headline()],
        ),
        _escaped(" ".join(wording.decisions(scores))),
        *(wording.comparison(*rival) for rival in scores.assessment.baselines.items()),
        *(
            _escaped(f"{title}: {wording.spread(parts, performance.skill)}")
            for title, parts in divisions.items()
        ),
    ]
    return "\n\n".join(paragraphs)


def leaderboard(run: Run) -> list[dict[str, Any]]:
    leaders = (
        read_grid(run).head(_LEADERS).round(4).rename(columns={"score": run.manifest.criterion})
    )
    return [{str(key): value for key, value in row.items()} for row in leaders.to_dict("records")]


def _table(header: tuple[str, ...], rows: list[tuple[object, ...]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _escaped(text: str) -> str:
    """As character references, which no renderer takes for markup or for a link."""
    markup = r"[\\`*_\[\]<>|&#~!@\n\r]|:(?=/)|(?<=www)\."
    return re.sub(markup, lambda match: f"&#{ord(match[0])};", text, flags=re.IGNORECASE)
