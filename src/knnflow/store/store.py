"""A store: a folder of names, each with its lineage."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from knnflow import disk
from knnflow.config.paths import shortened, store_root
from knnflow.config.shell import command
from knnflow.errors import InputError, StoreError, listing, suggestion
from knnflow.store.lineage import MARKER, NAMES, Lineage
from knnflow.store.records import Names, Versioned
from knnflow.store.run import Run

_LOCK = ".store.lock"


class Store:
    """The folder that holds every lineage."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.path = store_root(folder)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The store {self.path} is a file. Give a folder.")
        with suppress(OSError, StoreError):  # The marker only tells of a newer format.
            Versioned.decoded((self.path / MARKER).read_bytes(), self.path / MARKER)

    @staticmethod
    def of(run: Run) -> "Store":
        return Store(Lineage.of(run).path.parent)

    def lineages(self, name: str | None = None) -> list[Lineage]:
        """Every lineage that has runs or, given a name, that one."""
        lineages = [
            lineage for lineage in self._folders() if lineage.run_ids() or lineage.history().live
        ]
        if name is None:
            return lineages
        if named := _called(name, lineages):
            return [named]
        advice = (
            suggestion(name, [lineage.name for lineage in lineages])
            if lineages
            else "Train one first."
        )
        raise InputError(f"{self.path} has no runs named {name!r}. {advice}")

    def require_lineages(self, name: str | None = None) -> list[Lineage]:
        """As `lineages`, but an empty store is an error."""
        if lineages := self.lineages(name):
            return lineages
        raise InputError(f"{self.path} has no runs. Run `knnflow train`, or give --store.")

    def lineage(self, name: str | None = None) -> Lineage:
        """The named lineage, or the only one."""
        lineages = self.require_lineages(name)
        if len(lineages) > 1:
            names = listing((lineage.name for lineage in lineages), 30)
            raise InputError(f"The store has several names. Choose one with --name: {names}.")
        return lineages[0]

    def lineage_for_training(self, name: str) -> Lineage:
        """The named lineage, for which a folder, and the store itself, are made if need be."""
        with disk.writing(self.path):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with disk.locked(self.path / _LOCK):
            lineage = _called(name, self._folders()) or Lineage(self._free_folder(name))
            if not lineage.recorded_names() and (names := _names_to_record(lineage, name)):
                with lineage.write_lock():
                    disk.replace_file(lineage.path / NAMES, [names.encoded()])
        return lineage

    @contextmanager
    def exclusive_lock(self) -> Iterator[None]:
        """Wait for every training to end, and let no other change begin."""
        with disk.locked(self.path / _LOCK), ExitStack() as locks:
            for lineage in filter(Lineage.is_in_use, self._folders()):
                locks.enter_context(lineage.training_lock())
                locks.enter_context(lineage.write_lock())
            yield

    def run(
        self, run_id: str | None = None, name: str | None = None, as_of: datetime | None = None
    ) -> Run:
        """The run with this id or unique prefix, else the one that is live, or was `as_of`."""
        if run_id and as_of:
            raise InputError("--run and --as-of each choose a run. Give only one of them.")
        if not run_id:
            return self.live(self.lineage(name), as_of)
        lineages = self.lineages(name)
        found = [
            Run(lineage.path / i)
            for lineage in lineages
            for i in lineage.run_ids()
            if i.startswith(run_id)
        ]
        if not found:
            raise InputError(f"{self.path} has no run {run_id!r}. `knnflow runs` lists them.")
        if len(found) > 1:
            raise InputError(f"{run_id!r} starts several runs: {listing(r.run_id for r in found)}.")
        return found[0]

    def live(self, lineage: Lineage, as_of: datetime | None = None) -> Run:
        if run := lineage.live():
            return lineage.live_at(as_of) if as_of else run
        held = lineage.runs()[0]
        why = " ".join(held.manifest.reasons) or "Training stopped before it went live."
        raise InputError(
            f"{lineage.name!r} has no live run. Run {held.run_id} is held. {why}\n"
            f"To use it anyway: {self.command('promote', held.run_id)}"
        )

    def command(self, *words: str) -> str:
        """A command on this store that works when pasted in the current folder."""
        where = [] if self.path == store_root() else ["--store", shortened(self.path)]
        return command(*words, *where)

    def _folders(self) -> list[Lineage]:
        return [Lineage(folder) for folder in sorted(self.path.glob("[!.]*/"))]

    def _free_folder(self, name: str) -> Path:
        """Letter case is ignored, as the file systems of Windows and macOS ignore it."""
        stem, taken = _folder_name(name), {path.name.casefold() for path in self.path.iterdir()}
        candidates = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        return self.path / next(each for each in candidates if each.casefold() not in taken)


def _called(name: str, lineages: list[Lineage]) -> Lineage | None:
    """The one with this name in any letter case, else one from format 1 that it may have named."""
    wanted, folder = name.casefold(), _folder_name(name).casefold()
    for lineage in lineages:
        if lineage.name.casefold() == wanted:
            return lineage
    for lineage in lineages:
        if lineage.path.name.casefold() == folder:
            alias = lineage.names().alias
            if alias.casefold() == wanted if alias else not lineage.recorded_names():
                return lineage
    return None


def _names_to_record(lineage: Lineage, given: str) -> Names | None:
    """A new lineage's name, or a format 1 lineage's two once the user's own spelling is known."""
    if not lineage.run_ids():
        return Names(name=given)
    names = lineage.names()
    if names.alias:
        return names
    return None if given == names.name else Names(name=names.name, alias=given)


def _folder_name(name: str) -> str:
    """A name may come from a column, so it may hold anything."""
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "model"
