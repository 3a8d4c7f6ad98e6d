"""The command that uses a model: `predict`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from knnflow.cli.options import JsonOption, NameOption, RunOption, SetOption, StoreOption
from knnflow.cli.output import note
from knnflow.config.threads import bounded_threads

if TYPE_CHECKING:
    from knnflow.config.settings import Read
    from knnflow.dataset.sources import Located
    from knnflow.prediction.model import Model

Cases = Annotated[str, Parameter(help="The cases; - is standard input.", allow_leading_hyphen=True)]


def predict(
    file: Cases,
    /,
    *,
    output: Annotated[
        Path | None,
        Parameter(
            name=["--output", "-o"], help="A .csv, .tsv, .json, .parquet, .xlsx or .html file."
        ),
    ] = None,
    explain: Annotated[bool, Parameter(help="Say in a few lines why, for each case.")] = False,
    explain_all: Annotated[bool, Parameter(help="Also list every row that voted.")] = False,
    carry: Annotated[Sequence[str], Parameter(help="A column to pass through. Repeatable.")] = (),
    as_of: Annotated[str | None, Parameter(help="Use the run that was live on this date.")] = None,
    name: NameOption = None,
    run: RunOption = None,
    assignments: SetOption = (),
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Predict for new cases: a table on a terminal, CSV in a pipe, or a file."""
    from knnflow.cli.delivering import check_output, deliver
    from knnflow.cli.prediction_display import display
    from knnflow.prediction.outputs import writer_for

    write = writer_for(output, json)
    if output:
        check_output(output, file)
    model, cases, read = model_for(file, name, run, assignments, store, as_of)
    with bounded_threads(model.jobs):
        batches = model.predictions(cases, "all" if explain_all else explain, carry, read, note)
        if output or json or not sys.stdout.isatty():
            deliver(batches, write, output)
        else:
            display(batches)


def model_for(
    file: str,
    name: str | None,
    run: str | None,
    assignments: Sequence[str],
    store: str | None,
    as_of: str | None = None,
) -> tuple["Model", "Located", "Read"]:
    from knnflow.config.loading import assignment, prediction_settings
    from knnflow.dataset.sources import locate
    from knnflow.prediction.choice import moment, run_for
    from knnflow.prediction.model import Model
    from knnflow.store.store import Store

    read, jobs = prediction_settings(*map(assignment, assignments))
    cases = locate(file, read.query)  # Once, since a pipe or a query cannot be read again.
    chosen = run_for(cases, read, Store(store), name, run, moment(as_of), note)
    return Model.of(chosen, jobs), cases, read
