"""A run and its scores, in 80 columns."""

import json
import os
from pathlib import Path

from knnflow.cli.output import print_table, say, say_unbroken
from knnflow.config.paths import downloads, shortened
from knnflow.evaluation.scores.summary import SCORE_TITLES, Performance
from knnflow.report import wording
from knnflow.store.run import REPORT, Run
from knnflow.store.store import Store
from knnflow.store.summary import RunSummary

_CLASSES_IN_A_MATRIX = 8
_HOW_TO_READ = ("sheet", "encoding", "delimiter", "decimal", "header", "first_row")
_EXAMPLES = {"wdbc": "data/wdbc_cases.csv", "iris": "data/iris_cases.csv"}


def describe(summary: RunSummary) -> None:
    run = Run(summary.path)
    scores = run.scores
    say(f"Run {summary.run_id} of {summary.name!r}: {_standing(summary)}", style="bold")
    for reason in summary.reasons:
        say(f"- {reason}", style="red")
    say(f"Model: {summary.best.neighbours}, {summary.best.space} space")
    say(
        f"Data: {summary.rows:,} rows; {len(summary.features):,} features "
        f"(minimum correlation {summary.best.min_correlation:g})"
    )
    say(f"Strongest: {_strongest(run)}")
    say()
    say(wording.how_scored(scores))
    print_performance(scores.assessment.performance)
    for sentence in wording.threshold(summary.decision_threshold, scores):
        say(sentence)
    say()
    print_table(
        ("On the same folds", "Skill", "Verdict"),
        (
            (name, baseline.scores[scores.assessment.performance.skill], baseline.verdict)
            for name, baseline in scores.assessment.baselines.items()
        ),
    )
    say()
    say_unbroken(f"Report: {shortened(summary.path / REPORT)}")


def print_performance(performance: Performance) -> None:
    say(wording.positive_class(performance))
    say()
    counts = {
        name: f"{part:,} of {whole:,}" for name, (part, whole) in performance.counts().items()
    }
    print_table(
        ("Score", "Value (95% interval)", "Cases"),
        (
            (SCORE_TITLES[name], performance.scores[name] or "unknown", counts.get(name, ""))
            for name in performance.headline()
        ),
    )
    say()
    print_table(
        ("Class", "Cases", "Recall", "Precision"),
        (
            (name, f"{scores.cases:,}", scores.recall or "", scores.precision or "")
            for name, scores in performance.classes.items()
        ),
    )
    say()
    say(wording.flags(performance))


def _strongest(run: Run) -> str:
    features = [column for column in run.table.columns if column.correlation is not None]
    features.sort(key=lambda column: -(column.correlation or 0))
    return ", ".join(f"{column.name} (r = {column.correlation:.2f})" for column in features[:2])


def print_confusion(performance: Performance) -> None:
    if len(performance.classes) <= _CLASSES_IN_A_MATRIX:
        say()
        rows = zip(performance.classes, performance.confusion, strict=True)
        print_table(
            ("True \\ predicted", *performance.classes), ([name, *row] for name, row in rows)
        )


def print_next_step(summary: RunSummary) -> None:
    """End on a command to paste: for a held run the override, else a prediction."""
    store, run = Store(summary.path.parents[1]), Run(summary.path)
    if summary.status == "held":
        say("\nCorrect the table and train again. Only if it is right after all:")
        say_unbroken(store.command("promote", summary.run_id))
        return
    which = ["--name", summary.name] if len(store.lineages()) > 1 else []
    say("\nTry it, then put your new cases in place of these:")
    say_unbroken(store.command("predict", *_cases_at_hand(run, store), *which))


def _cases_at_hand(run: Run, store: Store) -> list[str]:
    """The example cases if they are here, else the training file and the settings that read it."""
    source = run.manifest.sources[-1]
    if source.name in _EXAMPLES:
        return [_EXAMPLES[source.name] if Path(_EXAMPLES[source.name]).is_file() else source.name]
    files = [Path(source.name), *downloads(store.path).glob(f"*/*-{source.sha256}.table")]
    file = next((shortened(file) for file in files if os.path.isfile(file)), "CASES.csv")  # noqa: PTH113
    read = run.manifest.settings["read"]
    given = [f"read.{key}={json.dumps(read[key])}" for key in _HOW_TO_READ if read[key] is not None]
    return [file, *(word for assignment in given for word in ("--set", assignment))]


def _standing(summary: RunSummary) -> str:
    if summary.status == "held":
        return "HELD, not live"
    return f"{summary.status}, {'live' if summary.live else 'no longer live'}"
