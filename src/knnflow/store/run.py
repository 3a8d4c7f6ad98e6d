"""One run's folder, which only `forget` changes once it is published."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from knnflow import disk
from knnflow.errors import InputError, StoreError, without_cells
from knnflow.store.format1.scores import upgraded_scores
from knnflow.store.format1.table import upgraded_table
from knnflow.store.records import Manifest

if TYPE_CHECKING:
    from knnflow.store.details import ScoresRecord
    from knnflow.store.table_record import TableRecord

MANIFEST, CHECKSUM, REPORT = "manifest.json", "manifest.sha256", "report.html"
MODEL, MODEL_ARRAYS = "model.json", "model.npz"
REFERENCE, REFERENCE_ARRAYS = "reference.json", "reference.npz"
TABLE, SCORES, GRID, REPLAY = "table.json", "scores.json", "grid.csv", "replay.npz"

_AUDIT_TRAIL = (SCORES, GRID)
"""The files that hold no case's values, and so outlast an erasure."""


@dataclass(frozen=True)
class Run:
    """A stored run. Whatever is read from it is first checked against its checksum.

    Files that are `in_memory` are read from there, so they outlive the folder.
    """

    path: Path
    in_memory: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)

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
        if _checksum_line(content) not in self._bytes(CHECKSUM).splitlines(keepends=True):
            raise self.damaged(f"{MANIFEST} does not match its checksum")
        return manifest

    @cached_property
    def table(self) -> "TableRecord":
        from knnflow.store.table_record import TableRecord

        content = self.read(TABLE)
        if self.manifest.format == 1:
            reference = self.read(REFERENCE)
            return TableRecord.model_validate(upgraded_table(content, reference, self.manifest))
        return TableRecord.model_validate_json(content)

    @cached_property
    def scores(self) -> "ScoresRecord":
        from knnflow.store.details import ScoresRecord

        content = self.read(SCORES)
        if self.manifest.format == 1:
            return ScoresRecord.model_validate(upgraded_scores(content, self.manifest))
        return ScoresRecord.model_validate_json(content)

    def read(self, name: str) -> bytes:
        if name in self.in_memory:
            return self.in_memory[name]
        if name not in self.manifest.files:
            self.refuse_erased()
        content = self._bytes(name)
        if _sha256(content) != self.manifest.files[name]:
            raise self.damaged(f"{name} does not match its checksum")
        return content

    def read_all(self) -> dict[str, bytes]:
        """Every file, so that a run with any damage is never used."""
        return {name: self.read(name) for name in self.manifest.files}

    def refuse_erased(self) -> None:
        if self.manifest.erased:
            raise InputError(
                f"Run {self.run_id} held a patient who was forgotten on "
                f"{self.manifest.erased:%Y-%m-%d}. It keeps its scores and settings, which "
                "`knnflow show` prints, but has no model left. Use a later run."
            )

    def mark_erased(self) -> None:
        """Replace the manifest. For a moment both checksums stand, so a kill damages nothing."""
        manifest = self.manifest
        changes = {
            "erased": datetime.now(UTC),
            "files": {name: manifest.files[name] for name in _AUDIT_TRAIL},
            "reasons": [without_cells(reason) for reason in manifest.reasons],
            "notes": [],  # Format 1 did not mark the cells that they quote.
        }
        content = manifest.model_copy(update=changes).encoded()
        disk.replace_file(
            self.path / CHECKSUM, [_checksum_line(self._bytes(MANIFEST)), _checksum_line(content)]
        )
        disk.replace_file(self.path / MANIFEST, [content])
        disk.replace_file(self.path / CHECKSUM, [_checksum_line(content)])

    def delete_erased_files(self) -> None:
        """If the run is marked as erased, delete whatever its manifest no longer lists."""
        if self.manifest.erased:
            with disk.writing(self.path):
                for path in list(self.path.iterdir()):
                    if path.name not in (MANIFEST, CHECKSUM, *self.manifest.files):
                        shutil.rmtree(path) if path.is_dir() else path.unlink()

    def damaged(self, why: str) -> StoreError:
        return StoreError(f"Run {self.run_id} is damaged: {why}.")

    def kept_in_memory(self, files: Mapping[str, bytes]) -> "Run":
        """This run with its manifest and these of its files, which have been checked."""
        return Run(
            self.path, {**files, **{name: self._bytes(name) for name in (MANIFEST, CHECKSUM)}}
        )

    def _bytes(self, name: str) -> bytes:
        if name in self.in_memory:
            return self.in_memory[name]
        try:
            return (self.path / name).read_bytes()
        except OSError as error:
            raise self.damaged(f"{name} cannot be read ({error.strerror})") from None


def with_manifest(manifest: Manifest, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files of a run, with the manifest that lists their checksums, and its own."""
    checksums = {name: _sha256(content) for name, content in files.items()}
    content = manifest.model_copy(update={"files": checksums}).encoded()
    return {**files, MANIFEST: content, CHECKSUM: _checksum_line(content)}


def _checksum_line(manifest: bytes) -> bytes:
    """In the form that `sha256sum --check` reads."""
    return f"{_sha256(manifest)}  {MANIFEST}\n".encode()


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
