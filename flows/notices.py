"""What the webhook is told of a flow run that needs attention."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from prefect import State
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun

from knnflow.config.training import Settings
from knnflow.errors import InputError, without_cells
from knnflow.flows.parameters import settings_from
from knnflow.server import webhook
from knnflow.server.client import ui_address
from knnflow.store.precedent import lineage_name
from knnflow.store.summary import RunSummary

_POSTED_LABEL = "knnflow.crash-posted"


def post(
    flow_run: FlowRun, state: State[Any], settings: Settings | None, summary: RunSummary | None
) -> str | None:
    """Post a held, failed or crashed run, or one with alerts. Returns a warning if that fails."""
    settings = settings or _settings_so_far(flow_run.parameters)
    alerts = summary.alerts if summary else []
    if not settings.notify.webhook or not (state.is_failed() or state.is_crashed() or alerts):
        return None
    status = (state.name or "").lower()
    name = summary.name if summary else lineage_name(settings, settings.target)
    url = ui_address(f"/runs/flow-run/{flow_run.id}")
    reasons = summary.reasons if summary else [state.message or ""]
    heading = f"knnflow{f' ({name})' if name else ''}: run {flow_run.name} ended as {state.name}."
    event = {
        "status": status,
        "name": name,
        "run_id": summary.run_id if summary else flow_run.name,
        "flow_run": flow_run.name,
        "url": url,
        "sources": settings.portable()["sources"],
        **(_findings(summary) if summary else {}),
        "reasons": [without_cells(reason) for reason in reasons],
        "alerts": [without_cells(alert) for alert in alerts],
        "text": without_cells(" ".join(filter(None, [heading, state.message, *alerts, url]))),
    }
    return webhook.notify(settings.notify.webhook, event)


def post_crash(client: SyncPrefectClient, run: UUID, settings: Settings | None) -> str | None:
    """Post a crash once, although the run's process, its schedule and a restart may all see it."""
    flow_run = client.read_flow_run(run)
    if not (flow_run.state and flow_run.state.is_crashed()):
        return None
    crash = str(flow_run.state.id)  # A retried flow run can crash again.
    if flow_run.labels.get(_POSTED_LABEL) == crash:
        return None
    warning = post(flow_run, flow_run.state, settings, None)
    client.update_flow_run_labels(run, {_POSTED_LABEL: crash})
    return warning


def _findings(summary: RunSummary) -> dict[str, Any]:
    found = {key: summary.as_dict()[key] for key in ("rows", "members", "scores")}
    return found | {"notes": [without_cells(note) for note in summary.notes]}


def _settings_so_far(parameters: Mapping[str, Any]) -> Settings:
    """A run that fails on a bad setting must still find its webhook."""
    notify = (parameters.get("settings") or {}).get("notify", {})
    named = {key: parameters.get(key) for key in ("sources", "target", "name")}
    for attempt in (parameters, {**named, "settings": {"notify": notify}}):
        with suppress(InputError):
            return settings_from(attempt)
    return Settings()
