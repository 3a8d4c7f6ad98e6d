"""What a flow run's log and artifacts say. Prefect stores both in clear, so no cell is quoted."""

import logging
from collections.abc import Iterable
from contextvars import ContextVar

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from slugify import slugify

from knnflow.dataset.sources import Source
from knnflow.dataset.table import Table
from knnflow.errors import without_cells
from knnflow.evaluation.scores.summary import SCORE_TITLES
from knnflow.flows.storing import current
from knnflow.report import markdown
from knnflow.server.client import ui_address
from knnflow.server.environment import is_own_server
from knnflow.server.reports import report_address
from knnflow.store.run import Run
from knnflow.store.store import Store
from knnflow.store.summary import RunSummary

_SHORT_HASH = 12
_noted: ContextVar[set[str]] = ContextVar("noted")


def log(text: str, level: int = logging.INFO) -> None:
    get_run_logger().log(level, "%s", without_cells(text))


def log_start(store: Store) -> None:
    _noted.set(set())
    log(f"The store is {store.path}.")


def log_sources(sources: Iterable[Source]) -> None:
    for source in sources:
        log(f"Reading {source.name} (SHA-256 {source.sha256[:_SHORT_HASH]}).")


def log_table(table: Table) -> None:
    rows, features = len(table.row_numbers), len(table.cases.columns)
    log(f"Read {rows:,} rows, to predict {table.target!r} from {features:,} columns.")
    _log_notes(table.notes)


def present(summary: RunSummary) -> None:
    """Log the model and its scores, and put the summary and the leaderboard on the page."""
    run, link = Run(summary.path), _link_to_report(summary)
    scores = run.scores
    members = (f"{member.weight:.0%}: {member}" for member in summary.members)
    log("\n  ".join(["The model's members, with their shares of the vote:", *members]))
    headline = scores.assessment.performance.headline()
    lines = (f"{SCORE_TITLES[name]}: {summary.scores[name]}" for name in headline)
    log("\n  ".join(["Scores on held-out rows, with their 95% intervals:", *lines]))
    if summary.changed_decisions:
        log(str(summary.changed_decisions))
    _log_notes(summary.notes)
    for alert in summary.alerts:
        log(f"Alert: {alert}", logging.WARNING)
    create_markdown_artifact(
        f"{link}\n\n{without_cells(markdown.summary(summary, scores))}",
        _artifact_key(summary.name, "summary"),
        "The held-out scores, and the report.",
    )
    if summary.status != "unchanged":
        create_table_artifact(
            markdown.leaderboard(run),
            _artifact_key(summary.name, "leaderboard"),
            "Search scores, which chose the model and so flatter it. Quote the summary's instead.",
        )


def _artifact_key(name: str, kind: str) -> str:
    """The key under which Prefect keeps a lineage's artifacts of one kind as versions."""
    return f"{slugify(name) or 'model'}-{kind}"


def _log_notes(notes: Iterable[str]) -> None:
    """The table's notes come early, in case the run fails, and are among the run's too."""
    for note in notes:
        if note not in _noted.get():
            log(f"Note: {note}", logging.WARNING)
    _noted.get().update(notes)


def _link_to_report(summary: RunSummary) -> str:
    """Log the way to the report, and return it as Markdown. Only knnflow's server shows reports."""
    if not is_own_server():
        log(advice := f"To open the report, run `knnflow report {summary.run_id} --open`.")
        return advice
    address = report_address(current()[1].id, summary.run_id)
    log(f"Report: {ui_address(address)}")
    return f"[Open the report]({address})"
