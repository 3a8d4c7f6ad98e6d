"""The commands that read the store: `runs`, `show`, `compare`, `report` and `verify`."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from knnflow.cli.options import JsonOption, NameOption, RunOption, StoreOption
from knnflow.cli.output import note, print_columns, print_json, print_table, say, say_unbroken
from knnflow.errors import StoreError

if TYPE_CHECKING:
    from knnflow.store.comparison import Comparison


def runs(*, name: NameOption = None, store: StoreOption = None, json: JsonOption = False) -> None:
    """List the stored runs, newest first. A star marks the live ones."""
    from knnflow.store.listing import list_runs
    from knnflow.store.store import Store

    entries, troubles = list_runs(Store(store).lineages(name))
    for trouble in troubles:
        note(trouble)
    if json:
        print_json(entries)
    elif entries:
        _print_runs(entries)
    else:
        say("There are no runs yet. `knnflow train` makes one.")


def show(
    run: RunOption = None,
    *,
    name: NameOption = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Describe a run: its model, held-out scores and baselines."""
    from knnflow.cli.describing import describe, print_classes
    from knnflow.store.store import Store
    from knnflow.store.summary import RunSummary

    found = Store(store).run(run, name)
    found.read_all()
    summary = RunSummary.of(found)
    if json:
        details = found.manifest.model_dump(
            mode="json", include={"settings", "sources", "versions"}
        )
        print_json(summary.as_dict() | details | found.scores.model_dump(mode="json"))
        return
    describe(summary)
    print_classes(found.scores.assessment.performance)
    for text in summary.notes:
        say(f"Note: {text}")


def compare(
    first: str, second: str, /, *, store: StoreOption = None, json: JsonOption = False
) -> None:
    """Set two runs' settings, data and scores side by side."""
    from dataclasses import asdict

    from knnflow.store.comparison import compare_runs
    from knnflow.store.store import Store

    comparison = compare_runs(Store(store).run(first), Store(store).run(second))
    print_json(asdict(comparison)) if json else _print_comparison(comparison)


def report(
    run: RunOption = None,
    *,
    open: Annotated[bool, Parameter(help="Open it in the browser.")] = False,
    name: NameOption = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Print the path of a run's HTML report, which shows its status today."""
    import webbrowser

    from knnflow.report.redrawing import current_report
    from knnflow.store.store import Store

    found = Store(store).run(run, name)
    path = current_report(found, note)
    print_json({"run_id": found.run_id, "path": str(path)}) if json else say_unbroken(str(path))
    if open and not webbrowser.open(path.as_uri()):
        note("No browser was found. Open the file yourself.")


def verify(
    run: Annotated[str | None, Parameter(help="A run id or a unique prefix. Default: all.")] = None,
    *,
    name: NameOption = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> int:
    """Check checksums, recompute the scores and replay stored predictions."""
    from knnflow.store.store import Store
    from knnflow.store.verification import verify_lineages, verify_runs

    opened = Store(store)
    findings = (
        verify_runs([opened.run(run, name)]) if run else verify_lineages(opened.lineages(name))
    )
    damaged = [finding for finding in findings if not finding.ok]
    if json:
        print_json([vars(finding) for finding in findings])
    else:
        for finding in findings:
            say(finding.problem or f"Run {finding.run_id} of {finding.name!r} is intact.")
        say(f"Checked: {len(findings)}. Damaged: {len(damaged)}.", style="bold")
    return StoreError.exit_status if damaged else 0


def _print_runs(entries: list[dict[str, Any]]) -> None:
    from knnflow.evaluation.scores.summary import SCORES

    scores = [key for key in ("roc_auc", "accuracy", "r2") if any(e[key] for e in entries)]
    header = (" ", "Run", "Name", "Status", "Rows", *(SCORES[key].title for key in scores))
    print_columns(header, [_run_row(entry, scores) for entry in entries])


def _run_row(entry: dict[str, Any], scores: list[str]) -> list[str]:
    figures = ["" if entry[key] is None else f"{entry[key]:.3f}" for key in scores]
    status = "erased" if entry["erased"] else entry["status"]
    name = entry["name"] if len(entry["name"]) <= 15 else entry["name"][:14] + "~"
    rows = "" if entry["rows"] is None else f"{entry['rows']:,}"
    return ["*" if entry["live"] else " ", entry["run_id"], name, status, rows, *figures]


def _print_comparison(comparison: "Comparison") -> None:
    from knnflow.evaluation.scores.summary import SCORE_TITLES

    for title, pairs in (("Model", comparison.model), ("Data", comparison.data)):
        print_table((title, *comparison.runs), ((key, *pair) for key, pair in pairs.items()))
        say()
    if comparison.settings:
        print_table(
            ("Setting", *comparison.runs), ((k, *pair) for k, pair in comparison.settings.items())
        )
    else:
        say("The settings are the same.")
    say()
    print_table(
        ("Score", "First", "Second", "Change (95% interval)", "Verdict"),
        (
            (
                SCORE_TITLES[name],
                f"{s.first.value:.3f}",
                f"{s.second.value:.3f}",
                s.change,
                s.verdict,
            )
            for name, s in comparison.scores.items()
        ),
    )
