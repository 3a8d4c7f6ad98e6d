"""A store: a folder of names, each with its line of runs."""

import itertools
import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from knnflow import disk
from knnflow.config.paths import command, shortened, store_root
from knnflow.errors import InputError, StoreError, listing, suggestion
from knnflow.store.line import MARKER, NAMES, Line
from knnflow.store.records import Names, Versioned
from knnflow.store.run import Run


class Store:
    """The folder that holds every line of runs."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.path = store_root(folder)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The store {self.path} is a file. Give a folder.")
        with suppress(OSError, StoreError):  # The marker only tells of a newer format.
            Versioned.decoded((self.path / MARKER).read_bytes(), self.path / MARKER)

    def lines(self, name: str | None = None) -> list[Line]:
        """Every line that has runs or, given a name, that one."""
        lines = [line for line in self._folders() if line.run_ids() or line.history().live]
        if name is None:
            return lines
        if named := _called(name, lines):
            return [named]
        advice = suggestion(name, [line.name for line in lines]) if lines else "Train one first."
        raise InputError(f"{self.path} has no runs named {name!r}. {advice}")

    def line(self, name: str | None = None) -> Line:
        """The named line, or the only one."""
        lines = self.lines(name)
        if not lines:
            raise InputError(f"{self.path} has no runs. Run `knnflow train`, or give --store.")
        if len(lines) > 1:
            names = listing((line.name for line in lines), 30)
            raise InputError(f"The store has several names. Choose one with --name: {names}.")
        return lines[0]

    def line_for_training(self, name: str) -> Line:
        """The named line, for which a folder, and the store itself, are made if need be."""
        with disk.writing(self.path):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with disk.locked(self.path / ".store.lock"):
            line = _called(name, self._folders()) or Line(self._free_folder(name))
            if not line.recorded_names() and (names := _names_to_record(line, name)):
                with line.changing():
                    disk.replace_file(line.path / NAMES, [names.encoded()])
        return line

    def run(
        self, run_id: str | None = None, name: str | None = None, as_of: datetime | None = None
    ) -> Run:
        """The run with this id or unique prefix, else the one that is live, or was `as_of`."""
        if run_id and as_of:
            raise InputError("--run and --as-of each choose a run. Give only one of them.")
        if not run_id:
            return self.live(self.line(name), as_of)
        lines = self.lines(name)
        found = [
            Run(line.path / i) for line in lines for i in line.run_ids() if i.startswith(run_id)
        ]
        if not found:
            raise InputError(f"{self.path} has no run {run_id!r}. `knnflow runs` lists them.")
        if len(found) > 1:
            raise InputError(f"{run_id!r} starts several runs: {listing(r.run_id for r in found)}.")
        return found[0]

    def live(self, line: Line, as_of: datetime | None = None) -> Run:
        if run := line.live():
            return line.live_at(as_of) if as_of else run
        held = line.runs()[0]
        why = " ".join(held.manifest.reasons) or "Training stopped before it went live."
        raise InputError(
            f"{line.name!r} has no live run. Run {held.run_id} is held. {why}\n"
            f"To use it anyway: {self.command('promote', held.run_id)}"
        )

    def command(self, *words: str) -> str:
        """A command on this store that works when pasted in the current folder."""
        where = [] if self.path == store_root() else ["--store", shortened(self.path)]
        return command(*words, *where)

    def _folders(self) -> list[Line]:
        return [Line(folder) for folder in sorted(self.path.glob("[!.]*/"))]

    def _free_folder(self, name: str) -> Path:
        """Letter case is ignored, as the file systems of Windows and macOS ignore it."""
        stem, taken = _folder_name(name), {path.name.casefold() for path in self.path.iterdir()}
        candidates = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        return self.path / next(each for each in candidates if each.casefold() not in taken)


def _called(name: str, lines: list[Line]) -> Line | None:
    """The line with this name in any letter case, else one from format 1 that it may have named."""
    wanted, folder = name.casefold(), _folder_name(name).casefold()
    for line in lines:
        if line.name.casefold() == wanted:
            return line
    for line in lines:
        if line.path.name.casefold() == folder:
            alias = line.names().alias
            if alias.casefold() == wanted if alias else not line.recorded_names():
                return line
    return None


def _names_to_record(line: Line, given: str) -> Names | None:
    """A new line's name, or a format 1 line's two once the user's own spelling is known."""
    if not line.run_ids():
        return Names(name=given)
    names = line.names()
    if names.alias:
        return names
    return None if given == names.name else Names(name=names.name, alias=given)


def _folder_name(name: str) -> str:
    """A name may come from a column, so it may hold anything."""
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "model"
