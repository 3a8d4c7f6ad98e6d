"""The commands that read a training table: `train`, `retrain` and `validate`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from knnflow.cli.options import JsonOption, NameOption, SetOption, StoreOption, TrainingOptions
from knnflow.cli.output import complain, note, print_json, print_table, say
from knnflow.config import paths
from knnflow.config.threads import bounded_threads

if TYPE_CHECKING:
    from knnflow.config.training import Settings
    from knnflow.dataset.table import Survey

ForceOption = Annotated[bool, Parameter(help="Train although nothing has changed.")]
Sources = Annotated[
    str, Parameter(help="Files, quoted globs, http(s) URLs, or the built-in wdbc or iris.")
]

HELD = 3


def train(
    *sources: Sources,
    options: TrainingOptions | None = None,
    force: ForceOption = False,
    json: JsonOption = False,
) -> int:
    """Choose, score and store a model. It goes live unless there is evidence against it."""
    options = options or TrainingOptions()
    return _run(options.settings(sources), options.store, force, json)


def retrain(
    *sources: Sources,
    threshold: Annotated[float | None, Parameter(help="Default: the live run's.")] = None,
    min_sensitivity: Annotated[float | None, Parameter(help="Set the threshold by this.")] = None,
    name: NameOption = None,
    assignments: SetOption = (),
    store: StoreOption = None,
    force: ForceOption = False,
    json: JsonOption = False,
) -> int:
    """Train again with the live run's settings, on its sources read afresh or on these."""
    from knnflow.config.loading import assignment_layers
    from knnflow.pipeline import retraining_settings

    changes = assignment_layers(assignments)
    settings = retraining_settings(sources, changes, threshold, min_sensitivity, name, store)
    return _run(settings, store, force, json)


def validate(
    *sources: Sources, options: TrainingOptions | None = None, json: JsonOption = False
) -> int:
    """Say how a table is read and what is wrong with it. Trains nothing."""
    from knnflow.dataset.sources import fetch
    from knnflow.dataset.table import survey
    from knnflow.store.precedent import precedent_lookup
    from knnflow.store.store import Store

    options = options or TrainingOptions()
    settings, cache = options.settings(sources), paths.downloads(paths.store_root(options.store))
    with bounded_threads(settings.compute.jobs):
        fetched = fetch(settings.sources, settings.download, cache, settings.read.query)
        found = survey(fetched, settings, precedent_lookup(Store(options.store), settings))
    if json:
        print_json(asdict(found))
    else:
        _print_survey(found)
    if found.problems:
        complain("\n".join(found.problems))
    return 2 if found.problems else 0


def _run(settings: "Settings", store: str | None, force: bool, json: bool) -> int:
    from knnflow.pipeline import run_flow

    summary = run_flow(settings, store, force)

    from knnflow.cli.describing import describe, print_next_step

    for text in summary.notes:
        note(text)
    if json:
        print_json(summary.as_dict())
    else:
        describe(summary)
        print_next_step(summary)
    return HELD if summary.status == "held" else 0


def _print_survey(found: "Survey") -> None:
    patients = f" of {found.patients:,} patients" if found.patients < found.rows else ""
    say(f"{found.rows:,} rows{patients}; target: {found.target or 'not found'}", style="bold")
    if found.classes:
        counts = (f"{name} {count:,}" for name, count in found.classes.items())
        say(f"Classes: {', '.join(counts)}. Positive class: {found.positive or 'none'}.")
    say()
    print_table(
        ("Column", "Role", "Type", "Missing", "Why"),
        ((c.name, c.role, c.type, f"{c.missing:,}", c.reason) for c in found.columns),
    )
    say()
    for text in found.notes:
        say(text)
    if not found.problems:
        say("It can be trained on.", style="green")
