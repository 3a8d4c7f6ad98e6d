"""Keeping the secrets in URLs out of everything that is stored or shown."""

import re

HIDDEN = "***"
WEBHOOK_VARIABLE = "KNNFLOW_WEBHOOK"
VARIABLE = re.compile(r"\$\{(\w+)\}")

_URL = re.compile(r"(?i)(https?://)(?:([^/?#]*)@)?([^?#]*)(?:\?([^#]*))?(?:#(.*))?", re.DOTALL)


def redacted(source: str) -> str:
    """Hide a URL's user, password, query values and fragment, except where they are `${VAR}`."""
    match = _URL.fullmatch(source)
    if not match:
        return source
    scheme, login, place, query, fragment = match.groups()
    login = f"{login if VARIABLE.search(login.split(':')[-1]) else HIDDEN}@" if login else ""
    query = "?" + "&".join(map(_hidden_value, query.split("&"))) if query else ""
    return scheme + login + place + query + (f"#{HIDDEN}" if fragment else "")


def _hidden_value(pair: str) -> str:
    name, equals, value = pair.partition("=")
    if VARIABLE.search(pair):
        return pair
    return name + equals + HIDDEN if value else HIDDEN


def redacted_webhook(url: str) -> str:
    """A webhook's whole address is its secret, so a literal one is stored as a variable."""
    return url if VARIABLE.search(url) else f"${{{WEBHOOK_VARIABLE}}}"
