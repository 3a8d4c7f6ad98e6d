"""The command that uses a model: `predict`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from knnflow.cli.options import JsonOption, NameOption, RunOption, SetOption, StoreOption
from knnflow.cli.output import note
from knnflow.config.threads import bounded_threads

if TYPE_CHECKING:
    from knnflow.config.settings import Read
    from knnflow.prediction.model import Model

Cases = Annotated[str, Parameter(help="The cases; - is standard input.", allow_leading_hyphen=True)]


def predict(
    file: Cases,
    /,
    *,
    output: Annotated[
        Path | None, Parameter(name=["--output", "-o"], help="Write CSV, or JSON, to this file.")
    ] = None,
    explain: Annotated[bool, Parameter(help="Add the training rows that voted.")] = False,
    name: NameOption = None,
    run: RunOption = None,
    assignments: SetOption = (),
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Classify new cases: a table on a terminal, CSV otherwise."""
    from knnflow.cli.delivering import check_output, deliver

    check_output(output, file)
    model, read = model_for(file, name, run, assignments, store)
    with bounded_threads(model.jobs):
        deliver(model.predict_batches(file, explain=explain, read=read, tell=note), output, json)


def model_for(
    file: str, name: str | None, run: str | None, assignments: Sequence[str], store: str | None
) -> tuple["Model", "Read"]:
    from knnflow.config.loading import assignment, prediction_settings
    from knnflow.prediction.choice import run_for
    from knnflow.prediction.model import Model
    from knnflow.store.root import Store

    read, jobs = prediction_settings(*map(assignment, assignments))
    return Model.of(run_for(file, read, Store(store), name, run, note), jobs), read
