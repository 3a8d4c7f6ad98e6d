"""Post an event to a webhook, whose address is often its secret and so is never quoted."""

import html
from collections.abc import Mapping
from typing import Any

import httpx

from knnflow import web
from knnflow.config.secrets import VARIABLE, expanded_where_set

TIMEOUT_SECONDS = 10


def notify(url: str, event: Mapping[str, Any]) -> str | None:
    """Post the event as JSON. Return a warning if that fails, since a run must not."""
    address = expanded_where_set(url)
    if unset := VARIABLE.search(address):
        return _warning(f"the environment variable {unset[1]} is not set")
    # Chat services show the key `text`, and read <...> in it as a link or a mention.
    body = {**event, "text": html.escape(event["text"], quote=False)}
    try:
        with (
            web.client(TIMEOUT_SECONDS) as client,
            client.stream("POST", address, json=body) as sent,
        ):
            status = sent.status_code
    except Exception as error:
        return _warning(web.reason(error))
    return None if httpx.codes.is_success(status) else _warning(f"it answered with status {status}")


def _warning(reason: str) -> str:
    return f"The webhook in notify.webhook was not told: {reason}."
