"""A run and its scores, on one screen of 80 columns."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from knnflow.cli.output import print_table, say, say_unbroken
from knnflow.config.paths import downloads, shortened
from knnflow.config.settings import LAYOUT_SETTINGS
from knnflow.evaluation.scores.summary import SCORE_TITLES, Baseline, Part, Performance
from knnflow.report import wording
from knnflow.report.redrawing import is_current
from knnflow.store.run import REPORT, Run
from knnflow.store.store import Store
from knnflow.store.summary import RunSummary

_LEFT_TO_THE_REPORT = ("npv", "balanced_accuracy", "f1", "mean_error")
_GUESSES = ("majority class", "mean")
_CLASSES_LISTED = 30
_EXAMPLES = {"wdbc": "data/wdbc_cases.csv", "iris": "data/iris_cases.csv"}


def describe(summary: RunSummary) -> None:
    run = Run(summary.path)
    scores, performance = run.scores, run.scores.assessment.performance
    say(f"Run {summary.run_id} of {summary.name!r}: {_standing(summary)}", style="bold")
    for reason in summary.reasons:
        say(f"- {reason}", style="red")
    say(f"Predicts {wording.predicts(scores)}, from {wording.from_columns(run.manifest, scores)}.")
    say(f"Model: {wording.model(summary.members)}")
    say(f"Held out, by {wording.how_scored(scores)}:")
    counts = {name: "{:,} of {:,}".format(*pair) for name, pair in performance.counts().items()}
    print_table(
        ("Score", "Value (95% interval)", "Cases" if counts else ""),
        (
            (SCORE_TITLES[name], performance.scores[name] or "unknown", counts.get(name, ""))
            for name in main_scores(performance)
        ),
    )
    say(" ".join(wording.decisions(scores)))
    rivals = {n: rival for n, rival in scores.assessment.baselines.items() if n not in _GUESSES}
    print_comparisons(rivals, wording.divisions(scores), performance)
    for alert in summary.alerts:
        say(f"The run before, on the new rows: {alert}", style="red")
    if summary.changed_decisions:
        say(str(summary.changed_decisions))
    redraw = Store.of(run).command("report", summary.run_id)
    say_unbroken(f"Report: {shortened(summary.path / REPORT) if is_current(run) else redraw}")


def main_scores(performance: Performance) -> list[str]:
    return [name for name in performance.headline() if name not in _LEFT_TO_THE_REPORT]


def print_comparisons(
    rivals: Mapping[str, Baseline], divisions: Mapping[str, list[Part]], whole: Performance
) -> None:
    for name, rival in rivals.items():
        say(wording.comparison(name, rival))
    for title, parts in divisions.items():
        say(f"{title}: {wording.spread(parts, whole.skill)}")


def print_classes(performance: Performance) -> None:
    """What `show` has room for, beyond the summary."""
    say()
    names = wording.class_names(performance)
    if 0 < len(names) <= _CLASSES_LISTED:
        print_table(
            ("Class", "Cases", "Recall", "Precision"),
            (
                (names[name], f"{scores.cases:,}", scores.recall or "", scores.precision or "")
                for name, scores in performance.classes.items()
            ),
        )
    say(wording.flags(performance))


def print_next_step(summary: RunSummary) -> None:
    """End on a command to paste: for a held run the override, else a prediction."""
    run = Run(summary.path)
    store = Store.of(run)
    if summary.status == "held":
        say("Correct the table and train again. Only if it is right after all:")
        say_unbroken(store.command("promote", summary.run_id))
        return
    which = ["--name", summary.name] if len(store.lineages()) > 1 else []
    say("Try it, then put your new cases in place of these:")
    say_unbroken(store.command("predict", *_cases_at_hand(run, store), *which))


def _cases_at_hand(run: Run, store: Store) -> list[str]:
    """The example cases if they are here, else the training file and the settings that read it."""
    from knnflow.dataset.sources.cache import cached_copies  # `show` loads no numeric library.

    source = run.manifest.sources[-1]
    if source.name in _EXAMPLES:
        return [_EXAMPLES[source.name] if Path(_EXAMPLES[source.name]).is_file() else source.name]
    files = [Path(source.name), *cached_copies(downloads(store.path), source.sha256)]
    file = next((shortened(file) for file in files if os.path.isfile(file)), "CASES.csv")  # noqa: PTH113
    read = run.manifest.settings["read"]
    given = [
        f"read.{key}={json.dumps(read[key])}" for key in LAYOUT_SETTINGS if read[key] is not None
    ]
    return [file, *(word for assignment in given for word in ("--set", assignment))]


def _standing(summary: RunSummary) -> str:
    if summary.status == "held":
        return "HELD, not live"
    now = "erased" if summary.erased else "live" if summary.live else "no longer live"
    return f"{summary.status}, {now}"
