"""Tell a webhook about a run that needs attention."""

import html
import os
from collections.abc import Mapping
from typing import Any

import httpx

from knnflow.config.secrets import VARIABLE
from knnflow.server.environment import no_proxy, variables

TIMEOUT_SECONDS = 10


def notify(url: str, event: Mapping[str, Any]) -> str | None:
    """Post the event as JSON. Return a warning if that fails, since a run must not."""
    try:
        address = VARIABLE.sub(lambda match: os.environ[match[1]], url)
    except KeyError as unset:
        return _warning(f"the environment variable {unset.args[0]} is not set")
    try:
        with variables(no_proxy()):
            client = httpx.Client(timeout=TIMEOUT_SECONDS)
        with client, client.stream("POST", address, json=_with_text(event)) as response:
            status = response.status_code
    except Exception as error:  # Its text may quote the address, which is often the secret.
        return _warning(f"it cannot be reached ({type(error).__name__})")
    return None if httpx.codes.is_success(status) else _warning(f"it answered with status {status}")


def _with_text(event: Mapping[str, Any]) -> dict[str, Any]:
    """Chat services show the key `text`, and read <...> in it as a link or a mention."""
    summary = ", ".join(f"{key}: {value}" for key, value in event.items() if value)
    return {**event, "text": html.escape(event.get("text", f"knnflow {summary}"), quote=False)}


def _warning(reason: str) -> str:
    return f"The webhook in notify.webhook was not told: {reason}."
