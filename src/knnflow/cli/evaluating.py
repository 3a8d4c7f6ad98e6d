"""The command that scores a stored model on labelled cases: `evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from knnflow.cli.options import JsonOption, NameOption, RunOption, SetOption, StoreOption
from knnflow.cli.output import note, print_json, print_table, say, say_unbroken
from knnflow.cli.predicting import Cases, model_for
from knnflow.config.threads import bounded_threads

if TYPE_CHECKING:
    from knnflow.evaluation.scores.external import Evaluation
    from knnflow.store.details import ScoresRecord

_CLASSES_IN_A_MATRIX = 8


def evaluate(
    file: Cases,
    /,
    *,
    output: Annotated[
        Path | None, Parameter(name=["--output", "-o"], help="Write a report to this .html file.")
    ] = None,
    against: Annotated[
        Sequence[str], Parameter(help="A column of other predictions to compare with. Repeatable.")
    ] = (),
    name: NameOption = None,
    run: RunOption = None,
    assignments: SetOption = (),
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Score a stored model on labelled cases, beside its own held-out scores."""
    from knnflow.cli.delivering import check_output
    from knnflow.config.loading import assignment, assignment_layers, load_settings

    if output:
        check_output(output, file)
    of_subgroups = [text for text in assignments if "subgroup" in assignment(text)]
    subgroup = load_settings(*assignment_layers(of_subgroups)).subgroup if of_subgroups else ()
    others = [text for text in assignments if text not in of_subgroups]
    model, cases, read = model_for(file, name, run, others, store)
    with bounded_threads(model.jobs):
        found = model.evaluate(
            cases, subgroup=subgroup, against=against, output=output, read=read, tell=note
        )
    if json:
        print_json({"name": model.run.manifest.name} | _as_json(found))
        return
    _describe(found, model.run.scores)
    if output:
        say_unbroken(f"Report: {output}")


def _as_json(found: "Evaluation") -> dict[str, Any]:
    figures = asdict(found)
    classes = figures["classes"]
    return {"rows": figures.pop("cases"), **figures, "classes": list(classes), "by_class": classes}


def _describe(found: "Evaluation", record: "ScoresRecord") -> None:
    from knnflow.cli.describing import main_scores, print_comparisons
    from knnflow.evaluation.scores.summary import SCORE_TITLES
    from knnflow.report import wording

    say(f"Run {found.run_id} on {found.cases:,} labelled cases", style="bold")
    decisions = wording.decisions(record, held_out=False)
    say(" ".join([f"It predicts {wording.predicts(record)}.", *decisions]))
    rows = []
    for name in main_scores(found):
        change = found.changes.get(name)
        beside = (change.first.texts()[0], change.verdict) if change else ()
        rows.append((SCORE_TITLES[name], found.scores[name] or "unknown", *beside))
    print_table(("Score", "Value (95% interval)", "Held out", "Verdict"), rows)
    for alert in found.alerts:
        say(alert, style="red")
    if not found.alerts:
        say(wording.NO_CLEAR_CHANGE)
    print_comparisons(found.against, wording.by_column(found.subgroups), found)
    if 0 < len(found.classes) <= _CLASSES_IN_A_MATRIX:
        say()
        matrix = zip(found.classes, found.confusion, strict=True)
        print_table(("True \\ predicted", *found.classes), ([name, *row] for name, row in matrix))
