"""Where tables come from: built-in names, files, patterns, pipes, URLs and DataFrames."""

import glob
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from knnflow.config.secrets import HIDDEN, VARIABLE, expanded, is_url, redacted
from knnflow.config.settings import Download
from knnflow.dataset.sources import files
from knnflow.dataset.sources.builtin import BUILT_IN
from knnflow.dataset.sources.cache import prune_downloads
from knnflow.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Source", "anchored", "fetch", "kind", "locate", "prune_downloads", "redacted"]

Given: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"
Content: TypeAlias = "files.Stored | pd.DataFrame"


@dataclass(frozen=True)
class Source:
    """One table. `name` is safe to store and show."""

    name: str
    sha256: str
    content: Content = field(repr=False, compare=False)
    stamp: tuple[int, int] | None = field(default=None, repr=False, compare=False)

    def check_unchanged(self) -> None:
        """Refuse a file that was written to after it was hashed: it may be half an export."""
        if self.stamp is not None and self.stamp != _stamp(self.content):
            raise InputError(f"{self.name} changed while it was read. Let the export finish first.")


def kind(source: str) -> Literal["built-in", "url", "pattern", "file"]:
    if source in BUILT_IN:
        return "built-in"
    text = _expanded_if_set(source)
    if is_url(text):
        return "url"
    has_wildcard = glob.escape(text) != text
    return "pattern" if has_wildcard and not os.path.lexists(_path(text)) else "file"


def anchored(source: str) -> str:
    """The same source, usable from any folder."""
    form, text = kind(source), _expanded_if_set(source)
    if form in ("built-in", "url") or source == "-" or VARIABLE.match(text):
        return source
    if _path(text).is_absolute():
        return str(_path(source))
    folder = str(Path.cwd())
    return str(Path(glob.escape(folder) if form == "pattern" else folder, source))


def fetch(sources: Sequence[Given], download: Download, cache: Path) -> tuple[Source, ...]:
    """Find, download and hash the tables. A file that is named twice is read once."""
    found: dict[object, Source] = {}
    for given in sources:
        for source in _fetch(given, download, cache):
            content = source.content
            found.setdefault(content.resolve() if isinstance(content, Path) else id(source), source)
    if not found:
        raise InputError("No source was given. Name a file, a URL or a built-in table.")
    return tuple(found.values())


def locate(given: Given) -> tuple[str, Content]:
    """The name and content of one table on this machine."""
    if not isinstance(given, str | os.PathLike):
        return "DataFrame", _checked_frame(given)
    source = os.fspath(given)
    if source == "-":
        return "standard input", files.standard_input()
    if given in BUILT_IN:
        return source, BUILT_IN[source].as_csv()
    if kind(source) == "url":
        raise InputError(f"New cases are read from files. Download {redacted(source)} first.")
    path = _path(expanded(source)).absolute()
    if not os.path.lexists(path):
        raise _not_found(path)
    return str(path), files.file_at(path)


def _fetch(given: Given, download: Download, cache: Path) -> Iterator[Source]:
    if isinstance(given, str) and kind(given) == "url":
        yield _downloaded(given, download, cache)
    elif isinstance(given, str) and kind(given) == "pattern":
        yield from (_hashed(*locate(path)) for path in _matches(given))
    else:
        yield _hashed(*locate(given))


def _downloaded(source: str, settings: Download, cache: Path) -> Source:
    if HIDDEN in source:
        raise InputError(
            f"The secret in {redacted(source)} was not stored. Give the address again, with "
            "${VAR} in place of the secret, and set that environment variable."
        )
    from knnflow.dataset.sources.download import download

    path, sha256 = download(source, settings, cache)
    return Source(redacted(source), sha256, path)


def _matches(pattern: str) -> list[Path]:
    found = glob.glob(str(_path(expanded(pattern))), recursive=True)  # noqa: PTH207
    paths = [Path(name) for name in sorted(found)]
    # Excel leaves a ~$ file beside each open workbook.
    tables = [path for path in paths if path.is_file() and not path.name.startswith("~$")]
    if not tables:
        raise InputError(f"No file matches {pattern}. Check the folder and the pattern.")
    return tables


def _hashed(name: str, content: Content) -> Source:
    if not isinstance(content, files.Stored):
        return Source(name, _frame_digest(content), content)
    stamp = _stamp(content)
    with files.opened(content, name) as stream:
        return Source(name, files.digest(stream), content, stamp)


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
    import pandas as pd

    hasher = hashlib.sha256(repr(list(frame.columns)).encode())
    for _, column in frame.items():
        hashable = column.map(repr) if column.dtype == object else column
        hasher.update(pd.util.hash_pandas_object(hashable, index=False).to_numpy().tobytes())
    return hasher.hexdigest()


def _not_found(path: Path) -> InputError:
    nearby = [*BUILT_IN, *sorted(other.name for other in path.parent.glob("*.*"))]
    advice = suggestion(path.name, nearby)
    hint = advice if advice.startswith("Did") else "Check the name and the folder."
    return InputError(f"There is no file {path}. {hint}")


def _expanded_if_set(source: str) -> str:
    return VARIABLE.sub(lambda match: os.environ.get(match[1]) or match[0], source)


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path's own raises on "~$book.xlsx"
