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

    Source = str | os.PathLike[str] | pd.DataFrame
    Sources = Source | Sequence[Source]

PathLike = str | os.PathLike[str]


def train(
    *sources: "Sources",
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
    from knnflow.config.loading import load_options

    addresses, frames = _split_frames(sources)
    chosen = load_options(
        config,
        _layers(settings),
        sources=addresses or None,
        target=target,
        positive=positive,
        id=id,
        group=group,
        drop=drop,
        time=time,
        site=site,
        threshold=threshold,
        min_sensitivity=min_sensitivity,
        name=name,
    )
    return run_flow(chosen, store, force, frames)


def retrain(
    *sources: "Sources",
    threshold: float | None = None,
    min_sensitivity: float | None = None,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
    store: PathLike | None = None,
    force: bool = False,
) -> "RunSummary":
    """Train again with the live run's settings, as `knnflow retrain` does.

    Without `sources`, the live run's own are read afresh. `settings` changes any setting. The
    result's `alerts` and `changed_decisions` tell how the live model did on the new table.

    >>> run = retrain("march.csv")  # doctest: +SKIP
    >>> run.status, run.alerts  # doctest: +SKIP
    """
    addresses, frames = _split_frames(sources)
    changes = _layers(settings)
    chosen = retraining_settings(addresses, changes, threshold, min_sensitivity, name, store)
    return run_flow(chosen, store, force, frames)


def retraining_settings(
    sources: Sequence[str],
    changes: Sequence[Mapping[str, Any]],
    threshold: float | None,
    min_sensitivity: float | None,
    name: str | None,
    store: PathLike | None,
) -> "Settings":
    """The live run's settings, with these sources if there are any, and then the changes."""
    from knnflow.config.loading import load_settings
    from knnflow.store.store import Store

    live = Store(store).run(name=name).manifest
    # A pinned checksum belongs to the address that it was given for.
    is_elsewhere = sources and list(sources) != live.settings["sources"]
    moved = {"sources": list(sources), "download": {"sha256": None}}
    given: dict[str, Any] = moved if is_elsewhere else {}
    rule = {"threshold": threshold, "min_sensitivity": min_sensitivity}
    changes = [*changes, {key: value for key, value in rule.items() if value is not None}]
    if any(key in change for key in rule for change in changes):  # Giving either replaces both.
        given |= dict.fromkeys(rule)
    return load_settings(live.migrated_settings, {"name": live.name}, given, *changes)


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


def _split_frames(sources: "Sequence[Sources]") -> tuple[list[str], list[Any]]:
    """The sources as settings name them, and the DataFrames among them."""
    from knnflow.config.training import FRAME

    given = [
        one for each in sources for one in (each if isinstance(each, list | tuple) else [each])
    ]
    tables = [os.fspath(one) if isinstance(one, os.PathLike) else one for one in given]
    frames = [one for one in tables if not isinstance(one, str)]
    return [one if isinstance(one, str) else FRAME for one in tables], frames


def _layers(settings: Mapping[str, Any] | None) -> list[Mapping[str, Any]]:
    from knnflow.config.loading import nested

    return [nested(key, value) for key, value in (settings or {}).items()]
