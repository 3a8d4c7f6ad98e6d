"""Where tables come from."""

import glob
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from knnflow.config.settings import Download
from knnflow.dataset.builtin import BUILT_IN
from knnflow.errors import InputError


@dataclass(frozen=True)
class Source:
    name: str
    sha256: str
    content: Any = field(repr=False, compare=False)


def kind(source: str) -> Literal["built-in", "url", "pattern", "file"]:
    if source in BUILT_IN:
        return "built-in"
    if "://" in source:
        return "url"
    return "pattern" if glob.escape(source) != source and not Path(source).exists() else "file"


def anchored(source: str) -> str:
    return str(Path(source).absolute()) if kind(source) in ("file", "pattern") else source


def redacted(source: str) -> str:
    return source


def prune_downloads(cache: Path, keep: Iterable[str]) -> list[Path]:
    return []


def fetch(sources: Sequence[Any], download: Download, cache: Path) -> tuple[Source, ...]:
    found = []
    for source in sources:
        if not isinstance(source, str):
            name, data = "DataFrame", source.to_csv(index=False).encode()
        elif source in BUILT_IN:
            name, data = source, BUILT_IN[source].as_csv()
        elif Path(source).is_file():
            name, data = anchored(source), Path(source).read_bytes()
        else:
            raise InputError(f"There is no file {source}.")
        found.append(Source(name, hashlib.sha256(data).hexdigest(), data))
    return tuple(found)
