"""Downloaded tables, kept for their owner alone, in a folder for each source.

A table's file is named by its content, so it never changes under a reader. A small record
says which file is current, and how to ask the server whether it still is.
"""

import hashlib
import json
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from knnflow import disk
from knnflow.config.secrets import redacted
from knnflow.dataset.sources.files import digest

# A source's folder, or one of the loose files in which the first release kept it.
_OURS = re.compile(r"[0-9a-f]{16}(-.+\.(table|json|part))?")
# A younger draft may belong to a download that is still running.
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Copy:
    """One download. Its `etag` holds only for the address that served it, hashed as `origin`."""

    sha256: str
    origin: str
    etag: str | None


class Entry:
    """One source's place in the cache."""

    def __init__(self, cache: Path, source: str) -> None:
        self.folder = cache / _folder_name(source)
        self._stem = short_hash(source)  # Two sources may differ only in their hidden parts.
        self._record = self.folder / f"{self._stem}.json"

    def path(self, copy: Copy) -> Path:
        return self.folder / f"{self._stem}-{copy.sha256}.table"

    def current(self) -> Copy | None:
        """The last download, unless it is gone or damaged."""
        try:
            copy = Copy(**json.loads(self._record.read_bytes()))
            with self.path(copy).open("rb") as stream:
                return copy if digest(stream) == copy.sha256 else None
        except (OSError, ValueError, TypeError):
            return None

    def keep(self, copy: Copy, content: Iterable[bytes]) -> None:
        """Make this the current copy, and delete the one before."""
        with disk.writing(self.folder):
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
        disk.replace_file(self.path(copy), content)
        disk.replace_file(self._record, [json.dumps(asdict(copy)).encode()])
        _delete(set(self.folder.glob(f"{self._stem}-*.table")) - {self.path(copy)})


def cached_copies(cache: Path, sha256: str) -> list[Path]:
    """The downloads that have this content."""
    return list(cache.glob(f"*/*-{sha256}.table"))


def prune_downloads(cache: Path, keep: Iterable[str]) -> list[Path]:
    """Delete the downloads of all but these sources, and what killed downloads left behind."""
    kept = set(map(_folder_name, keep))
    stale = [path for path in _places(cache) if path.name not in kept]
    return _delete([*filter(_is_abandoned, sorted(cache.glob(f"*/{disk.LEFTOVER}*"))), *stale])


def forget_downloads(cache: Path, sources: Iterable[str]) -> list[Path]:
    """Delete every copy of these sources, whole or partial."""
    names = tuple(map(_folder_name, sources))
    return _delete(path for path in _places(cache) if path.name.startswith(names))


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _folder_name(source: str) -> str:
    return short_hash(redacted(source))


def _places(cache: Path) -> list[Path]:
    return [path for path in sorted(cache.glob("*")) if _OURS.fullmatch(path.name)]


def _delete(places: Iterable[Path]) -> list[Path]:
    """Returns the files that were deleted."""
    deleted = []
    for place in places:
        with disk.writing(place):
            if place.is_dir():
                deleted += _delete(sorted(place.iterdir()))
                place.rmdir()
            else:
                place.unlink(missing_ok=True)
                deleted.append(place)
    return deleted


def _is_abandoned(draft: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS
    return False
