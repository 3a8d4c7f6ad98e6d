"""Running the training flow from Python or the command line."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from knnflow.config.paths import store_root
from knnflow.errors import KnnflowError
from knnflow.server import recording

if TYPE_CHECKING:
    import pandas as pd

    from knnflow.config.training import Settings
    from knnflow.store.summary import RunSummary

PathLike = str | os.PathLike[str]


def train(
    *sources: "PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame]",
    target: str | None = None,
    positive: str | int | None = None,
    id: str | None = None,
    group: str | None = None,
    drop: str | Sequence[str] | None = None,
    time: str | None = None,
    site: str | None = None,
    threshold: float | None = None,
    min_sensitivity: float | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
    store: PathLike | None = None,
    force: bool = False,
) -> "RunSummary":
    """Run the training flow, as `knnflow train` does, and return what it stored.

    Sources are files, globs, URLs, DataFrames, or the built-in `wdbc` (the default) and
    `iris`. `settings` takes any other setting, nested or by dotted key. Bad input raises
    `InputError`. A held run does not raise: its `status` is `held`.

    >>> run = train("table.csv", target="diagnosis", settings={"search.k": 5})  # doctest: +SKIP
    >>> run.status, run.scores["accuracy"].value  # doctest: +SKIP
    """
    from knnflow.config.loading import load_settings, nested
    from knnflow.config.training import FRAME

    given = [
        one for each in sources for one in (each if isinstance(each, list | tuple) else [each])
    ]
    tables = [os.fspath(one) if isinstance(one, os.PathLike) else one for one in given]
    named = {
        "sources": [one if isinstance(one, str) else FRAME for one in tables] or None,
        "target": target,
        "positive": positive,
        "id": id,
        "group": group,
        "drop": drop,
        "time": time,
        "site": site,
        "threshold": threshold,
        "min_sensitivity": min_sensitivity,
        "name": name,
    }
    layers = (nested(key, value) for key, value in (settings or {}).items())
    chosen = load_settings(
        {"config": config}, *layers, {k: v for k, v in named.items() if v is not None}
    )
    return run_flow(chosen, store, force, [one for one in tables if not isinstance(one, str)])


def run_flow(
    settings: "Settings", store: PathLike | None, force: bool, frames: Sequence[Any] = ()
) -> "RunSummary":
    with recording() as record:
        # The server starts, and the first time migrates, while these load and compile.
        from knnflow.flows.handover import Handover
        from knnflow.flows.parameters import parameters_for, with_anchored_sources
        from knnflow.flows.training import training
        from knnflow.neighbors import compile_kernels

        compile_kernels()
        settings = with_anchored_sources(settings)
        parameters = parameters_for(training, settings, store_root(store))
        handover = Handover(settings, frames, is_awaited=True)
        with record.connected(), handover.offered():
            state = training(**parameters, force=force, return_state=True)
    if handover.summary is None:
        raise handover.error or KnnflowError(
            f"Prefect ended the run as {state.name}: {state.message}"
        )
    return handover.summary
