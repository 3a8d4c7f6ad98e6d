"""Downloaded tables, kept for their owner alone.

A table's file is named by its content, so it never changes under a reader. A small record
for each address says which file is current and how to ask the server whether it still is.
"""

import hashlib
import json
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from knnflow.config.secrets import redacted
from knnflow.dataset.sources.files import digest

_OURS = re.compile(r"[0-9a-f]{16}-.+\.(table|json|part)")
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Copy:
    """`conditions` are the request headers that ask for the table only if it has changed."""

    sha256: str
    conditions: dict[str, str]


class Slot:
    """One address's place in the cache."""

    def __init__(self, cache: Path, source: str, url: str) -> None:
        self._folder = cache
        self._prefix = _short_hash(redacted(source))
        # Two addresses may differ only in their hidden parts.
        self._stem = f"{self._prefix}-{_short_hash(url)}"
        self._record = cache / f"{self._stem}.json"

    def path(self, copy: Copy) -> Path:
        return self._folder / f"{self._stem}-{copy.sha256}.table"

    def current(self) -> Copy | None:
        """The last download, unless it is gone or damaged."""
        try:
            copy = Copy(**json.loads(self._record.read_bytes()))
            with self.path(copy).open("rb") as stream:
                return copy if digest(stream) == copy.sha256 else None
        except (OSError, ValueError, TypeError):
            return None

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A private file that is deleted unless it has been moved into place."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(
            dir=self._folder, prefix=f"{self._prefix}-", suffix=".part", delete=False
        ) as file:
            path = Path(file.name)
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def keep(self, draft: Path, copy: Copy) -> None:
        draft.replace(self.path(copy))
        with self.draft() as record:
            record.write_text(json.dumps(asdict(copy)), encoding="ascii")
            record.replace(self._record)
        for older in set(self._folder.glob(f"{self._stem}-*.table")) - {self.path(copy)}:
            older.unlink(missing_ok=True)


def prune_downloads(cache: Path, keep: Iterable[str]) -> list[Path]:
    """Delete the downloads of all but these sources, and what killed downloads left behind."""
    kept = tuple(_short_hash(redacted(source)) for source in keep)
    ours = [path for path in sorted(cache.glob("*")) if _OURS.fullmatch(path.name)]
    stale = [path for path in ours if not path.name.startswith(kept) or _is_abandoned(path)]
    for path in stale:
        path.unlink(missing_ok=True)
    return stale


def _is_abandoned(path: Path) -> bool:
    """A fresh partial file may belong to a download that is running."""
    try:
        return path.suffix == ".part" and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS
    except FileNotFoundError:
        return False


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
