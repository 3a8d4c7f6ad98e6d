"""The command that shows the track record: `monitor`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from knnflow.cli.options import JsonOption, NameOption, StoreOption
from knnflow.cli.output import print_columns, print_json, say
from knnflow.evaluation.scores.summary import SCORES, figure, percent

if TYPE_CHECKING:
    from knnflow.evaluation.monitoring.checkup import Checkup


def monitor(
    *, name: NameOption = None, store: StoreOption = None, json: JsonOption = False
) -> None:
    """Show how each live run did on the cases that came after it, oldest first."""
    from knnflow.store.store import Store

    lineages = Store(store).require_lineages(name)
    records = {lineage.name: lineage.track_record() for lineage in lineages}
    if json:
        entries = [_entry(name, each) for name, record in records.items() for each in record]
        print_json(sorted(entries, key=lambda entry: entry["recorded_by"]))
        return
    for place, (name, record) in enumerate(records.items()):
        if place:
            say()
        say(f"Track record of {name!r}", style="bold")
        if record:
            _print_record(record)
        else:
            say("It is empty so far. Each retraining on new rows adds an entry.")


def _entry(name: str, checkup: "Checkup") -> dict[str, Any]:
    return {"name": name} | asdict(checkup) | {"time": checkup.time.isoformat(timespec="seconds")}


def _print_record(record: "list[Checkup]") -> None:
    skill = "r2" if "r2" in record[-1].expected else "roc_auc"
    print_columns(
        ("Date", "Live run", "Rows", SCORES[skill].title, "Slope", "Outcome", " "),
        [_row(checkup, skill) for checkup in record],
    )
    say("Brackets hold what was expected. `Outcome` is the outcome's frequency or mean.")
    alerts = [f"{each.time:%Y-%m-%d}: {alert}" for each in record for alert in each.alerts]
    say(f"\nAlerts: {len(alerts) or 'none'}.", style="bold")
    for alert in alerts:
        say(alert)


def _row(checkup: "Checkup", skill: str) -> list[str]:
    found, expected = checkup.scores.get(skill), checkup.expected.get(skill)
    slope, observed = checkup.scores.get("calibration_slope"), checkup.observed
    shown = figure if skill == "r2" else percent
    return [
        f"{checkup.time:%Y-%m-%d}",
        checkup.run_id,
        f"{checkup.rows:,}",
        f"{found.value:.2f} ({expected.value:.2f})" if found and expected else "",
        f"{slope.value:.2f}" if slope else "",
        f"{shown(observed.value)} ({shown(checkup.predicted or 0)})" if observed else "",
        "!" if checkup.alerts else "",
    ]
