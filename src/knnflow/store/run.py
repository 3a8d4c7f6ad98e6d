"""One run's folder, which never changes once it is published."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from knnflow.errors import StoreError
from knnflow.store.records import Manifest

if TYPE_CHECKING:
    from knnflow.store.details import ScoresRecord, TableRecord

MANIFEST, SEAL, REPORT = "manifest.json", "manifest.sha256", "report.html"


@dataclass(frozen=True)
class Run:
    """Whatever is read from a run is first checked against its checksum."""

    path: Path

    @property
    def run_id(self) -> str:
        return self.path.name

    @cached_property
    def manifest(self) -> Manifest:
        content = self._bytes(MANIFEST)
        try:
            manifest = Manifest.decoded(content, self.path / MANIFEST)
        except StoreError as error:
            raise self.damaged(str(error)) from None
        if self._bytes(SEAL) != _seal(content):
            raise self.damaged(f"{MANIFEST} does not match its checksum")
        return manifest

    @cached_property
    def table(self) -> "TableRecord":
        from knnflow.store.details import TableRecord

        return TableRecord.model_validate_json(self.read("table.json"))

    @cached_property
    def scores(self) -> "ScoresRecord":
        from knnflow.store.details import ScoresRecord

        return ScoresRecord.model_validate_json(self.read("scores.json"))

    def read(self, name: str) -> bytes:
        content = self._bytes(name)
        if _sha256(content) != self.manifest.files[name]:
            raise self.damaged(f"{name} does not match its checksum")
        return content

    def read_all(self) -> dict[str, bytes]:
        """Every file, so that a run with any damage is never used."""
        return {name: self.read(name) for name in self.manifest.files}

    def damaged(self, why: str) -> StoreError:
        return StoreError(f"Run {self.run_id} is damaged: {why}.")

    def _bytes(self, name: str) -> bytes:
        try:
            return (self.path / name).read_bytes()
        except OSError as error:
            raise self.damaged(f"{name} cannot be read ({error.strerror})") from None


def sealed(manifest: Manifest, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files of a run, with the manifest that lists their checksums, and its own."""
    checksums = {name: _sha256(content) for name, content in files.items()}
    content = manifest.model_copy(update={"files": checksums}).encoded()
    return {**files, MANIFEST: content, SEAL: _seal(content)}


def _seal(manifest: bytes) -> bytes:
    """In the form that `sha256sum --check` reads."""
    return f"{_sha256(manifest)}  {MANIFEST}\n".encode()


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
