"""Addresses that hold secrets: `${VAR}` is filled in late, and literal secrets are hidden."""

import os
import re
from urllib.parse import quote

from knnflow.errors import InputError

HIDDEN = "***"
WEBHOOK_VARIABLE = "KNNFLOW_WEBHOOK"
VARIABLE = re.compile(r"\$\{(\w+)\}")

_SCHEME = re.compile(r"[a-z][a-z0-9_+.-]+://", re.IGNORECASE)
_NOT_A_DATABASE = re.compile(r"(https?|s?ftps?|file|s3|gs|smb)://", re.IGNORECASE)
# A user's name and a colon, unless what follows the colon is a port.
_BEFORE_PASSWORD = r"[^/?#:\[]*:(?!(?:\d+|\$\{\w+\})(?:[/?#]|$))"
# A password may hold an unescaped /, ? or #. A web address may also have an @ in its path.
_WEB_LOGIN = re.compile(rf"[^/?#]*(?=@)|{_BEFORE_PASSWORD}[^@]*(?=@)")
_DATABASE_LOGIN = re.compile(rf"{_BEFORE_PASSWORD}.*(?=@)", re.DOTALL)
# Any other parameter may be a secret.
_HARMLESS_ON_THE_WEB = re.compile("dl|download|export|format|gid|output|raw|ref|sheet|version")
_HARMLESS_TO_A_DATABASE = re.compile(
    "host|port|user|dbname|service(_name)?|driver|charset|connect_timeout|application_name"
    "|ssl(mode|rootcert|cert|key)|encrypt|trusted_connection|trustservercertificate"
)


def is_url(source: str) -> bool:
    return _SCHEME.match(source) is not None


def is_database(source: str) -> bool:
    """Whether this is an address for SQLAlchemy, whose schemes are open-ended."""
    return is_url(source) and not _NOT_A_DATABASE.match(source)


def expanded(source: str) -> str:
    """The source with each `${VAR}` replaced by its value. An unset one is an error."""
    for name in VARIABLE.findall(source):
        if not os.environ.get(name):
            raise InputError(f"{redacted(source)} needs the environment variable {name}. Set it.")
    return expanded_where_set(source)


def expanded_where_set(source: str) -> str:
    """The source with each `${VAR}` that is set replaced by its value, escaped for its place."""
    done, position = "", 0
    for match in VARIABLE.finditer(source):
        done, position = done + source[position : match.start()], match.end()
        value = os.environ.get(match[1])
        done += _escaped(value, done, source[position:]) if value else match[0]
    return done + source[position:]


def redacted(source: str) -> str:
    """The source as it may be stored and shown."""
    scheme = _SCHEME.match(source)
    if scheme is None:
        return source
    database = is_database(source)
    rest, login = source[scheme.end() :], ""
    if found := (_DATABASE_LOGIN if database else _WEB_LOGIN).match(rest):
        rest, login = rest[found.end() :], _safe_login(found[0], database)
    rest, hash_, fragment = rest.partition("#")
    path, mark, query = rest.partition("?")
    harmless = _HARMLESS_TO_A_DATABASE if database else _HARMLESS_ON_THE_WEB
    query = "&".join(_safe_parameter(parameter, harmless) for parameter in query.split("&"))
    return scheme[0] + login + path + mark + query + hash_ + _safe(fragment)


def redacted_webhook(url: str) -> str:
    """A webhook's whole address is its secret, so a literal one is stored as a variable."""
    return url if VARIABLE.search(url) and redacted(url) == url else f"${{{WEBHOOK_VARIABLE}}}"


def _escaped(value: str, before: str, after: str) -> str:
    """A password or a token must arrive as it is; a host, a path or a whole query is no value."""
    if not is_url(before):
        return value
    if re.fullmatch(r"[^/]*//[^/?#]*", before) and re.match(r"[^/?#]*@", after):
        return quote(value, safe=":")
    if re.search(r"\?(.*&)?[^&=]*=[^&]*$", before):
        # Signed links hand out tokens that are escaped already.
        return re.sub(r"%25(?=[0-9A-Fa-f]{2})", "%", quote(value, safe=""))
    return value.replace("#", "%23") if not is_database(before) else value


def _safe(value: str) -> str:
    return value if not value or VARIABLE.fullmatch(value) else HIDDEN


def _safe_login(login: str, database: bool) -> str:
    """On the web, a user's name may itself be the token, unless the password is elsewhere."""
    user, colon, password = login.partition(":")
    shown = database or VARIABLE.fullmatch(password)
    return (user if shown else _safe(user)) + colon + _safe(password)


def _safe_parameter(parameter: str, harmless: re.Pattern[str]) -> str:
    name, _, value = parameter.partition("=")
    if not value.strip("="):
        return _safe(parameter)
    return parameter if harmless.fullmatch(name.lower()) else f"{name}={_safe(value)}"
