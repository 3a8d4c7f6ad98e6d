"""Where a run stands now, in words that follow from its manifest and its lineage's history."""

from dataclasses import dataclass
from typing import Literal

from knnflow.store.records import Change, Manifest

_HOW = {
    "train": "when it passed the promotion check",
    "promote": "when it was promoted by hand",
    "rollback": "when a later run was rolled back",
    "forget": "when it replaced a run that held a forgotten patient",
}


@dataclass(frozen=True)
class Banner:
    """The banner at the top of a run's report."""

    kind: Literal["live", "held", "past"]
    headline: str
    detail: str = ""


def banner_for(run: Manifest, history: list[Change] | None, is_new: bool) -> Banner:
    """`history` is None if it cannot be read. It lacks a new run, which is about to be stored."""
    if history is None:
        return Banner("past", "Whether this run is live is not known.", "Run `knnflow verify`.")
    turns = [place for place, change in enumerate(history) if change.run_id == run.run_id]
    if not turns:
        if is_new and run.status == "promoted":
            return Banner("live", "This run went live.")
        why = "" if run.reasons else "Training stopped before it went live."
        return Banner("held", "This run is held, and is not used to predict.", why)
    start, *later = history[turns[-1] :]
    since = f"{start.time:%Y-%m-%d %H:%M} UTC, {_HOW[start.action]}"
    if start.action in ("promote", "rollback"):
        since += f" (the reason given: {start.reason})"
    if not later:
        return Banner("live", "This run is live.", f"It has been since {since}.")
    end = f"{later[0].time:%Y-%m-%d %H:%M} UTC"
    return Banner(
        "past",
        "This run is no longer live.",
        f"It was from {since}, until {end}. The live run is {history[-1].run_id}.",
    )
