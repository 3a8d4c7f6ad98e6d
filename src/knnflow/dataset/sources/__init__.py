"""Where tables come from: built-in names, files, patterns, pipes, URLs, databases, DataFrames."""

import glob
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from knnflow.config import secrets
from knnflow.config.settings import Download
from knnflow.dataset.sources.builtin import BUILT_IN
from knnflow.dataset.sources.files import Stored, digest, file_at, opened, standard_input
from knnflow.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd

Content: TypeAlias = "Stored | pd.DataFrame"
Given: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Located"


class Located(NamedTuple):
    """A table that is on this machine and can be read more than once, even if it was piped in."""

    name: str
    content: Content


@dataclass(frozen=True)
class Source:
    """A table to train on, with its checksum. `name` is safe to store and show."""

    name: str
    sha256: str
    content: Content = field(repr=False, compare=False)
    stamp: tuple[int, int] | None = field(default=None, repr=False, compare=False)

    def check_unchanged(self) -> None:
        """Refuse a file that was written to after it was hashed: it may be half an export."""
        if self.stamp is not None and self.stamp != _stamp(self.content):
            raise InputError(f"{self.name} changed while it was read. Let the export finish first.")


def kind(source: str) -> Literal["built-in", "database", "url", "pattern", "file"]:
    if source in BUILT_IN:
        return "built-in"
    text = secrets.expanded_where_set(source)
    if secrets.is_url(text):
        return "database" if secrets.is_database(text) else "url"
    has_wildcard = glob.escape(text) != text
    return "pattern" if has_wildcard and not os.path.lexists(_path(text)) else "file"


def anchored(source: str) -> str:
    """The same source, usable from any folder."""
    if source.startswith(prefix := "sqlite:///"):
        return prefix + _absolute(source.removeprefix(prefix), str(Path.cwd()))
    if source == "-" or (form := kind(source)) not in ("file", "pattern"):
        return source
    folder = str(Path.cwd())
    return _absolute(source, glob.escape(folder) if form == "pattern" else folder)


def fetch(
    sources: Sequence[Given], download: Download, cache: Path, query: str | None = None
) -> tuple[Source, ...]:
    """Find, download and hash the tables. A source that is named twice is read once."""
    named = {given if isinstance(given, str) else id(given): given for given in sources}
    found: dict[object, Source] = {}
    for given in named.values():
        for source in _fetch(given, download, cache, query):
            content = source.content
            found.setdefault(content.resolve() if isinstance(content, Path) else id(source), source)
    if not found:
        raise InputError("No source was given. Name a file, a URL or a built-in table.")
    return tuple(found.values())


def locate(given: Given, query: str | None = None) -> Located:
    """One table that needs no download. A database is asked for the rows of the `query`."""
    if isinstance(given, Located):
        return given
    if not isinstance(given, str | os.PathLike):
        return Located("DataFrame", _checked_frame(given))
    source = os.fspath(given)
    if source == "-":
        return Located("standard input", standard_input())
    if given in BUILT_IN:
        return Located(source, BUILT_IN[source].as_csv())
    if (form := kind(source)) == "url":
        name = secrets.redacted(source)
        raise InputError(f"New cases are not read from the web. Download {name} first.")
    if form == "database":
        from knnflow.dataset.sources.database import rows_of

        return Located(secrets.redacted(source), rows_of(_with_its_secret(source), query))
    path = _path(secrets.expanded(source)).absolute()
    if not os.path.lexists(path):
        raise _not_found(path)
    return Located(str(path), file_at(path))


def _fetch(given: Given, settings: Download, cache: Path, query: str | None) -> Iterator[Source]:
    if isinstance(given, str) and kind(given) == "url":
        from knnflow.dataset.sources.download import download

        path, sha256 = download(_with_its_secret(given), settings, cache)
        yield Source(secrets.redacted(given), sha256, path)
    elif isinstance(given, str) and kind(given) == "pattern":
        yield from (_hashed(*locate(path)) for path in _matches(given))
    else:
        yield _hashed(*locate(given, query))


def _with_its_secret(source: str) -> str:
    if secrets.HIDDEN in source:
        raise InputError(
            f"The secret in {secrets.redacted(source)} was not stored. Give the address again, "
            "with ${VAR} in place of the secret, and set that environment variable."
        )
    return source


def _matches(pattern: str) -> list[Path]:
    found = glob.glob(str(_path(secrets.expanded(pattern))), recursive=True)  # noqa: PTH207
    paths = [Path(name) for name in sorted(found)]
    # Excel leaves a ~$ file beside each open workbook.
    tables = [path for path in paths if path.is_file() and not path.name.startswith("~$")]
    if not tables:
        raise InputError(f"No file matches {pattern}. Check the folder and the pattern.")
    return tables


def _hashed(name: str, content: Content) -> Source:
    if not isinstance(content, Stored):
        return Source(name, _frame_digest(content), content)
    stamp = _stamp(content)
    with opened(content, name) as stream:
        return Source(name, digest(stream), content, stamp)


def _stamp(content: Content) -> tuple[int, int] | None:
    if not (isinstance(content, Path) and os.access(content, os.R_OK)):
        return None
    status = content.stat()
    return status.st_size, status.st_mtime_ns


def _checked_frame(given: object) -> "pd.DataFrame":
    """The frame, with a named index as a column, since that is usually the id."""
    import pandas as pd

    if not isinstance(given, pd.DataFrame):
        raise InputError(f"A table is a path or a pandas DataFrame, not {type(given).__name__}.")
    named = [name for name in given.index.names if name is not None and name not in given.columns]
    return given.reset_index(named) if named else given


def _frame_digest(frame: "pd.DataFrame") -> str:
    import numpy as np
    import pandas as pd

    hasher = hashlib.sha256(repr(list(frame.columns)).encode())
    for _, column in frame.items():
        hashable = column.map(repr) if column.dtype == object else column
        if not (isinstance(hashable.dtype, np.dtype) and hashable.dtype.kind in "fi"):
            hashable = pd.util.hash_pandas_object(hashable, index=False)
        hasher.update(hashable.to_numpy().tobytes())
    return hasher.hexdigest()


def _not_found(path: Path) -> InputError:
    nearby = [*BUILT_IN, *sorted(other.name for other in path.parent.glob("*.*"))]
    advice = suggestion(path.name, nearby)
    hint = advice if advice.startswith("Did") else "Check the name and the folder."
    return InputError(f"There is no file {path}. {hint}")


def _absolute(path: str, folder: str) -> str:
    """Variables stay as they are written, to be filled in at each run."""
    text = secrets.expanded_where_set(path)
    if secrets.VARIABLE.match(text):
        return path
    return str(_path(path) if _path(text).is_absolute() else Path(folder, path))


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path's own raises on "~$book.xlsx"
