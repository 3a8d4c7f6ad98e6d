"""The commands that look after a store: `promote`, `rollback`, `history`, `prune`, `forget`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from knnflow.cli.options import JsonOption, NameOption, StoreOption
from knnflow.cli.output import print_json, print_table, say, say_unbroken
from knnflow.errors import InputError

if TYPE_CHECKING:
    from knnflow.erasure.forgetting import Erasure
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
    Lineage.of(found).promote(found, reason)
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


def forget(
    *ids: Annotated[str, Parameter(help="A patient's id, or that of one of their rows.")],
    name: Annotated[str | None, Parameter(help="Only in this name's runs. Default: all.")] = None,
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Erase patients from every run, for good, and make a model without them live."""
    from knnflow.erasure import forgetting
    from knnflow.store.store import Store

    if not ids:
        raise InputError("Name the patients to forget, as in `knnflow forget P0042`.")
    erasure = forgetting.forget(Store(store), ids, name)
    print_json(vars(erasure)) if json else _print_erasure(erasure)


def _print_erasure(erasure: "Erasure") -> None:
    say("Forgotten. Later training leaves these patients out.", style="bold")
    for name, run_id in erasure.live.items():
        say(f"Run {run_id} of {name!r} was refitted without them, and is live.")
    for run_id in erasure.erased:
        say(f"Run {run_id} has lost its rows and model, and keeps its scores.")
    say(f"Runs erased: {len(erasure.erased)}. Download files deleted: {erasure.downloads_deleted}.")
    say("\nThese are out of knnflow's reach. Remove the patients from them yourself:", style="bold")
    for source in erasure.sources:
        say_unbroken(f"- the export {source}")
    for name in erasure.unsearched:
        say(f"- the runs of {name!r}, which stored no ids and so could not be searched")
    say("- predictions and explanations that were written, printed or sent")
    say("- copies and backups of the store, and models that running programs have loaded")


def _announce(run: "Run", json: bool) -> None:
    from knnflow.store.summary import RunSummary

    summary = RunSummary.of(run)
    print_json(summary.as_dict()) if json else say(f"Run {run.run_id} of {summary.name!r} is live.")
