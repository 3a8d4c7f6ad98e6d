"""One name's runs, and which of them is live."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from knnflow.errors import InputError, StoreError
from knnflow.store import disk
from knnflow.store.records import Change, History, Manifest
from knnflow.store.run import Run, sealed

HISTORY = "live.json"
_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")


def new_run_id(created: datetime) -> str:
    """The UTC time, then the fraction of its second, so that ids sort as the runs were made."""
    return f"{created:%Y%m%d-%H%M%S}-{created.microsecond >> 12:02x}{os.urandom(2).hex()}"


@dataclass(frozen=True)
class Line:
    """Readers take no lock: every change is one atomic rename."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    def run_ids(self) -> list[str]:
        """Newest first."""
        found = os.listdir(self.path) if self.path.is_dir() else []  # noqa: PTH208
        return sorted(filter(_RUN_ID.fullmatch, found), reverse=True)

    def runs(self) -> list[Run]:
        return [Run(self.path / run_id) for run_id in self.run_ids()]

    def history(self) -> History:
        path = self.path / HISTORY
        if not path.exists() and not self.run_ids():
            return History()
        try:
            return History.decoded(path.read_bytes(), path)
        except (StoreError, OSError):
            raise StoreError(
                f"{path} is damaged or missing, so the live run of {self.name!r} is not known. "
                "Choose one with `knnflow promote RUN`."
            ) from None

    def live(self) -> Run | None:
        run_id = self.history().live
        return Run(self.path / run_id) if run_id else None

    @contextmanager
    def training(self) -> Iterator[None]:
        """Wait for any other training under this name, so that each is judged against the last."""
        with self._lock(".training.lock"):
            yield

    @contextmanager
    def changing(self) -> Iterator[None]:
        """The short lock round any change. Unlike `training`, it never keeps a rollback waiting."""
        with self._lock(".changing.lock"):
            disk.clear_leftovers(self.path)
            yield

    def publish(self, manifest: Manifest, files: Mapping[str, bytes]) -> Run:
        """Store a run, and only then make it live if it passed. Call inside `changing`."""
        run = Run(self.path / manifest.run_id)
        if not self.run_ids():  # From now on, a missing history can only be damage.
            self._write(self.history())
        disk.publish_folder(run.path, sealed(manifest, files))
        if manifest.status == "promoted":
            self._make_live(run, "train", "passed the promotion check")
        return run

    def promote(self, run: Run, reason: str) -> None:
        with self.changing():
            run.read_all()
            try:
                self.history()
            except StoreError:
                self._rebuild_history()
            if self.history().live != run.run_id:
                self._make_live(run, "promote", reason)

    def rollback(self, reason: str) -> Run:
        with self.changing():
            previous = self.history().previous
            if previous not in self.run_ids():
                why = (
                    f"Run {previous} was pruned" if previous else "No run was live before this one"
                )
                raise InputError(f"{why}, so {self.name!r} has none to roll back to.")
            run = Run(self.path / str(previous))
            run.read_all()
            self._make_live(run, "rollback", reason)
            return run

    def prune(self, keep: int) -> list[Run]:
        """Delete all but the newest `keep` runs, the live run and the one that rollback needs."""
        with self.changing():
            history = self.history()
            needed = (history.live, history.previous)
            old = [run for run in self.runs()[keep:] if run.run_id not in needed]
            for run in old:
                with suppress(StoreError):  # A damaged run may go, but one of a newer format not.
                    run.manifest  # noqa: B018
            for run in old:
                disk.remove_folder(run.path)
            return old

    def _make_live(
        self, run: Run, action: Literal["train", "promote", "rollback"], reason: str
    ) -> None:
        displaced = None
        with suppress(StoreError):
            if action != "train" and (live := self.live()):
                displaced = live.manifest.fingerprint
        change = Change(
            time=datetime.now(UTC),
            run_id=run.run_id,
            action=action,
            reason=reason,
            displaced=displaced,
        )
        self._write(History(changes=[*self.history().changes, change]))

    def _rebuild_history(self) -> None:
        """The manifests tell which runs training made live. What people changed is lost."""
        changes, reason = [], "recovered from its manifest"
        for run in reversed(self.runs()):
            with suppress(StoreError):
                if run.manifest.status == "promoted":
                    changes.append(
                        Change(
                            time=run.manifest.created,
                            run_id=run.run_id,
                            action="train",
                            reason=reason,
                        )
                    )
        with suppress(FileNotFoundError):
            (self.path / HISTORY).replace(self.path / f"{HISTORY}.damaged")
        self._write(History(changes=changes))

    def _write(self, history: History) -> None:
        disk.replace_file(self.path / HISTORY, [history.encoded()])

    @contextmanager
    def _lock(self, name: str) -> Iterator[None]:
        from filelock import FileLock  # Slow to import, and readers never need it.

        lock = FileLock(self.path / name, mode=0o600)
        with disk.writing(self.path):
            self.path.mkdir(mode=0o700, exist_ok=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
