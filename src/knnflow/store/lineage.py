"""One name's runs, and which of them is live."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from knnflow import disk
from knnflow.errors import InputError, StoreError
from knnflow.evaluation.monitoring.checkup import Checkup
from knnflow.store.format1.names import given_name
from knnflow.store.records import (
    Action,
    Change,
    History,
    Manifest,
    Names,
    TrackRecord,
    Versioned,
)
from knnflow.store.run import Run, with_manifest

MARKER = "store.json"
"""Lies in the store's own folder, and tells a release whether it can read the store."""

HISTORY, NAMES, TRACK_RECORD = "live.json", "name.json", "track_record.json"
REDRAWN_REPORTS = "reports"

_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")


def new_run_id(created: datetime) -> str:
    """The UTC time, then the fraction of its second, so that ids sort as the runs were made."""
    return f"{created:%Y%m%d-%H%M%S}-{created.microsecond >> 12:02x}{os.urandom(2).hex()}"


@dataclass(frozen=True)
class Lineage:
    """All the runs that were trained under one name, in a folder of their own.

    Readers take no lock, since every change is one atomic rename.
    """

    path: Path

    @staticmethod
    def of(run: Run) -> "Lineage":
        return Lineage(run.path.parent)

    @property
    def name(self) -> str:
        names = self.recorded_names()
        return names.name if names else self.path.name

    def recorded_names(self) -> Names | None:
        """None for a lineage that only format 1 has written to."""
        with suppress(OSError, StoreError):
            return Names.decoded((self.path / NAMES).read_bytes(), self.path / NAMES)
        return None

    def names(self) -> Names:
        folder = self.path.name
        return self.recorded_names() or Names(name=folder, alias=given_name(self.runs(), folder))

    def is_in_use(self) -> bool:
        """False for a folder that merely lies in the store. A first run may still be training."""
        return bool(self.recorded_names() or self.run_ids())

    def run_ids(self) -> list[str]:
        """Newest first."""
        found = os.listdir(self.path) if self.path.is_dir() else []  # noqa: PTH208
        return sorted(filter(_RUN_ID.fullmatch, found), reverse=True)

    def runs(self) -> list[Run]:
        return [Run(self.path / run_id) for run_id in self.run_ids()]

    def history(self) -> History:
        path = self.path / HISTORY
        if not path.exists() and not self.run_ids():
            return History(changes=[])
        with suppress(StoreError, OSError):
            history = History.decoded(path.read_bytes(), path)
            if history.changes or not any(m.compared_with for m in _manifests(self.runs())):
                return history
        raise StoreError(
            f"{path} is damaged or missing, so the live run of {self.name!r} is not known. "
            "Choose one with `knnflow promote RUN`."
        )

    def live(self) -> Run | None:
        run_id = self.history().live
        return Run(self.path / run_id) if run_id else None

    def live_at(self, time: datetime) -> Run:
        """The run that was live then. Call only on a lineage that has a live run."""
        history = self.history()
        run_id, when = history.live_at(time), f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        if run_id is None:
            raise InputError(
                f"{self.name!r} had no live run at {when}. Its first went live at "
                f"{history.changes[0].time:%Y-%m-%d %H:%M:%S} UTC."
            )
        if run_id not in self.run_ids():
            raise InputError(f"Run {run_id} was live at {when}, but it has since been pruned.")
        return Run(self.path / run_id)

    def track_record(self) -> list[Checkup]:
        """How each live run did on later cases, oldest first. Equal checkups count once."""
        checkups = self._pruned_checkups() + _checkups(self.runs())
        distinct: dict[object, Checkup] = {}
        for checkup in sorted(checkups, key=lambda checkup: checkup.recorded_by):
            distinct.setdefault((checkup.run_id, checkup.rows, *checkup.scores.values()), checkup)
        return list(distinct.values())

    @contextmanager
    def training_lock(self) -> Iterator[None]:
        """Wait for any other training under this name, so that each is judged against the last."""
        with self._lock(".training.lock"):
            yield

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """The short lock round any change. A rollback never waits for a training."""
        with self._lock(".changing.lock"):
            disk.clear_leftovers(self.path)
            yield

    def publish(self, manifest: Manifest, files: Mapping[str, bytes]) -> Run:
        """Store a run, and only then make it live if it passed. Call inside `write_lock`."""
        run = self.add(manifest, files)
        if manifest.status == "promoted":
            self.make_live(run, "train", "passed the promotion check")
        return run

    def add(self, manifest: Manifest, files: Mapping[str, bytes]) -> Run:
        """Store a run without making it live. Call inside `write_lock`."""
        run = Run(self.path / manifest.run_id)
        mark_format(self.path.parent)
        if not self.run_ids():  # From now on, a missing history can only be damage.
            self._write(self.history())
        disk.publish_folder(run.path, with_manifest(manifest, files))
        return run

    def promote(self, run: Run, reason: str) -> None:
        with self.write_lock():
            _refuse_unusable(run)
            try:
                self.history()
            except StoreError:
                self._rebuild_history()
            if self.history().live != run.run_id:
                self.make_live(run, "promote", reason)

    def rollback(self, reason: str) -> Run:
        with self.write_lock():
            previous = self.history().previous
            if previous not in self.run_ids():
                why = (
                    f"Run {previous} was pruned" if previous else "No run was live before this one"
                )
                raise InputError(f"{why}, so {self.name!r} has none to roll back to.")
            run = Run(self.path / str(previous))
            _refuse_unusable(run)
            self.make_live(run, "rollback", reason)
            return run

    def prune(self, keep: int) -> list[Run]:
        """Delete all but the newest `keep` runs, the live run and the one that rollback needs.

        A lineage without a live run keeps its newest, and one whose live run is damaged keeps all.
        """
        with self.write_lock():
            history, live = self.history(), self.live()
            if live:
                live.read_all()
            needed = (history.live, history.previous)
            newest = keep if live else max(keep, 1)
            old = [run for run in self.runs()[newest:] if run.run_id not in needed]
            # This also stops at a run of a newer format, which unlike a damaged one must stay.
            if checkups := _checkups(old):
                record = TrackRecord(checkups=self._pruned_checkups() + checkups)
                disk.replace_file(self.path / TRACK_RECORD, [record.encoded()])
            for run in old:
                disk.remove_folder(run.path)
            self.clear_redrawn_reports()
            return old

    def erase(self, runs: Iterable[Run]) -> None:
        """Erase these runs, and finish any erasure that was cut short. Call inside `write_lock`."""
        for run in runs:
            run.mark_erased()
        for run in self.runs():
            run.delete_erased_files()
        self.clear_redrawn_reports()

    def clear_redrawn_reports(self) -> None:
        if (self.path / REDRAWN_REPORTS).exists():
            disk.remove_folder(self.path / REDRAWN_REPORTS)

    def make_live(self, run: Run, action: Action, reason: str) -> None:
        """Call inside `write_lock`."""
        history, displaced, is_by_hand = self.history(), None, action in ("promote", "rollback")
        with suppress(StoreError):
            if is_by_hand and (live := self.live()):
                displaced = live.manifest.fingerprint
        change = Change(
            time=datetime.now(UTC),
            run_id=run.run_id,
            action=action,
            reason=reason,
            displaced=displaced,
        )
        self._write(History(changes=[*history.changes, change]))

    def _pruned_checkups(self) -> list[Checkup]:
        path = self.path / TRACK_RECORD
        try:
            return TrackRecord.decoded(path.read_bytes(), path).checkups if path.exists() else []
        except StoreError:
            raise StoreError(
                f"{path} is damaged. Restore it, or delete it to lose the track record of the "
                "runs that were pruned."
            ) from None

    def _rebuild_history(self) -> None:
        """The manifests tell which runs training made live. What people changed is lost."""
        reason = "recovered from its manifest"
        changes = [
            Change(time=manifest.created, run_id=manifest.run_id, action="train", reason=reason)
            for manifest in _manifests(reversed(self.runs()))
            if manifest.status == "promoted"
        ]
        with suppress(FileNotFoundError):
            (self.path / HISTORY).replace(self.path / f"{HISTORY}.damaged")
        self._write(History(changes=changes))

    def _write(self, history: History) -> None:
        disk.replace_file(self.path / HISTORY, [history.encoded()])

    @contextmanager
    def _lock(self, name: str) -> Iterator[None]:
        with disk.writing(self.path):
            self.path.mkdir(mode=0o700, exist_ok=True)
        with disk.locked(self.path / name):
            yield


def mark_format(store: Path) -> None:
    """Record that the store now holds today's format, so that an older release refuses it."""
    marker = Versioned().encoded()
    with suppress(OSError):
        if (store / MARKER).read_bytes() == marker:
            return
    disk.replace_file(store / MARKER, [marker])


def _refuse_unusable(run: Run) -> None:
    run.refuse_erased()
    run.read_all()


def _manifests(runs: Iterable[Run]) -> Iterator[Manifest]:
    """Those that are not damaged."""
    for run in runs:
        with suppress(StoreError):
            yield run.manifest


def _checkups(runs: Iterable[Run]) -> list[Checkup]:
    return [manifest.checkup for manifest in _manifests(runs) if manifest.checkup]
