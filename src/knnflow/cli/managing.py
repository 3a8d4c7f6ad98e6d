"""The commands that change or trace the live run: `promote`, `rollback`, `history`, `prune`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from knnflow.cli.options import JsonOption, NameOption, StoreOption
from knnflow.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from knnflow.store.run import Run

ReasonOption = Annotated[str, Parameter(help="Why, for the history.")]


def promote(
    run: Annotated[str, Parameter(help="A run id or a unique prefix.")],
    *,
    reason: ReasonOption = "promoted by hand",
    name: NameOption = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Make a run live, even one that was held."""
    from knnflow.store.lineage import Lineage
    from knnflow.store.store import Store

    found = Store(store).run(run, name)
    Lineage(found.path.parent).promote(found, reason)
    _announce(found, json)


def rollback(
    *,
    reason: ReasonOption = "rolled back by hand",
    name: NameOption = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Return to the run that was live before."""
    from knnflow.store.store import Store

    _announce(Store(store).lineage(name).rollback(reason), json)


def history(
    *, name: NameOption = None, store: StoreOption = None, json: JsonOption = False
) -> None:
    """List each change of the live run, with its time and reason."""
    from knnflow.store.store import Store

    changes = [
        (lineage.name, c)
        for lineage in Store(store).lineages(name)
        for c in lineage.history().changes
    ]
    if json:
        print_json([{"name": name} | change.model_dump(mode="json") for name, change in changes])
    else:
        print_table(
            ("Live from (UTC)", "Name", "Run", "Reason"),
            (
                (f"{c.time:%Y-%m-%d %H:%M:%S}", name, c.run_id, f"{c.action}: {c.reason}")
                for name, c in changes
            ),
        )


def prune(
    *,
    keep: Annotated[
        int,
        Parameter(help="How many of each name's newest runs.", validator=validators.Number(gte=0)),
    ],
    name: NameOption = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Delete old runs and stale downloads, but never the live run or the one before it."""
    from knnflow.store.pruning import prune_store
    from knnflow.store.store import Store

    runs, downloads = prune_store(Store(store), name, keep)
    if json:
        print_json({"deleted": runs, "downloads_deleted": downloads})
        return
    for run_id in runs:
        say(f"Deleted {run_id}")
    say(f"Runs deleted: {len(runs)}. Stale download files deleted: {downloads}.")


def _announce(run: "Run", json: bool) -> None:
    from knnflow.store.summary import RunSummary

    summary = RunSummary.of(run)
    print_json(summary.as_dict()) if json else say(f"Run {run.run_id} of {summary.name!r} is live.")
