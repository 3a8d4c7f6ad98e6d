"""Between the flow's parameters, which are the fields of Prefect's form, and knnflow's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prefect import Flow

from knnflow.config.loading import load_options
from knnflow.config.training import FRAME, Settings
from knnflow.dataset.sources import anchored

_NOT_SETTINGS = ("settings", "store", "force")


def settings_from(parameters: Mapping[str, Any]) -> Settings:
    """The file or preset, then `settings`, then the named fields that are filled in."""
    named = {
        name: value
        for name, value in parameters.items()
        if name not in _NOT_SETTINGS and value not in ("", [])
    }
    layers = [parameters.get("settings") or {}]
    return with_anchored_sources(load_options(named.pop("config", None), layers, **named))


def parameters_for(flow: Flow[..., Any], settings: Settings, store: Path) -> dict[str, Any]:
    """The form, filled in with no secret and no default, since a default would beat a preset."""
    changed = _differences(settings.portable(), Settings().portable())
    named = {name: changed.pop(name) for name in flow.parameters.properties if name in changed}
    return {**named, "settings": changed, "store": str(store)}


def with_anchored_sources(settings: Settings) -> Settings:
    """The same settings, with sources that can be read again from any folder."""
    sources = tuple(source if source == FRAME else anchored(source) for source in settings.sources)
    return settings.model_copy(update={"sources": sources})


def _differences(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _differences(value, defaults[key]) if isinstance(defaults.get(key), dict) else value
        for key, value in given.items()
        if key not in defaults or value != defaults[key]
    }
