"""Addresses that hold secrets: `${VAR}` is filled in late, and literal secrets are hidden."""

import os
import re

from knnflow.errors import InputError

HIDDEN = "***"
WEBHOOK_VARIABLE = "KNNFLOW_WEBHOOK"
VARIABLE = re.compile(r"\$\{(\w+)\}")

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
# The second form is a password that holds an unescaped /, ? or #.
_USERINFO = re.compile(r"[^/?#]*(?=@)|[^/?#:@\[]*:(?!(?:\d+|\$\{\w+\})(?:[/?#]|$))[^@]*(?=@)")
_HARMLESS = frozenset(
    {"dl", "download", "export", "format", "gid", "output", "raw", "ref", "sheet", "version"}
)


def is_url(source: str) -> bool:
    return _SCHEME.match(source) is not None


def expanded(source: str) -> str:
    """The source with each `${VAR}` replaced by its value."""
    for name in VARIABLE.findall(source):
        if not os.environ.get(name):
            raise InputError(f"{redacted(source)} needs the environment variable {name}. Set it.")
    return VARIABLE.sub(lambda match: os.environ[match[1]], source)


def redacted(source: str) -> str:
    """The source as it may be stored and shown."""
    scheme = _SCHEME.match(source)
    if scheme is None:
        return source
    rest, login = source[scheme.end() :], ""
    if userinfo := _USERINFO.match(rest):
        rest, login = rest[userinfo.end() :], _safe_login(userinfo[0])
    rest, hash_, fragment = rest.partition("#")
    path, mark, query = rest.partition("?")
    query = "&".join(map(_safe_parameter, query.split("&")))
    return scheme[0] + login + path + mark + query + hash_ + _safe(fragment)


def redacted_webhook(url: str) -> str:
    """A webhook's whole address is its secret, so a literal one is stored as a variable."""
    return url if VARIABLE.search(url) and redacted(url) == url else f"${{{WEBHOOK_VARIABLE}}}"


def _safe(value: str) -> str:
    return value if not value or VARIABLE.fullmatch(value) else HIDDEN


def _safe_login(userinfo: str) -> str:
    """A user name may itself be the token, unless the password is known to be elsewhere."""
    password = userinfo.partition(":")[2]
    return (
        userinfo if VARIABLE.fullmatch(password) else ":".join(map(_safe, userinfo.split(":", 1)))
    )


def _safe_parameter(parameter: str) -> str:
    name, _, value = parameter.partition("=")
    if not value.strip("="):
        return _safe(parameter)
    return parameter if name.lower() in _HARMLESS else f"{name}={_safe(value)}"
