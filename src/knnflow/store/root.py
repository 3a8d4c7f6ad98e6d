"""A store: a folder of names, each with its line of runs."""

import os
import re
import shlex
from contextlib import suppress

from knnflow.config.paths import program, shortened, store_root
from knnflow.errors import InputError, StoreError, listing, suggestion
from knnflow.store import disk
from knnflow.store.line import Line
from knnflow.store.records import Versioned
from knnflow.store.run import Run

_MARKER = "store.json"


class Store:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.path = store_root(folder)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The store {self.path} is a file. Give a folder.")
        with suppress(OSError, StoreError):  # The marker only tells of a newer format.
            Versioned.decoded((self.path / _MARKER).read_bytes(), self.path / _MARKER)

    def lines(self, name: str | None = None) -> list[Line]:
        """Every line that has runs or, given a name, that one."""
        folders = sorted(self.path.glob("[!.]*/"))
        lines = [line for line in map(Line, folders) if line.run_ids() or line.history().live]
        if name is None:
            return lines
        if named := [
            line for line in lines if line.name.casefold() == _folder_name(name).casefold()
        ]:
            return named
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
        """The named line, for which the store is created if need be."""
        with disk.writing(self.path):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (self.path / _MARKER).exists():
            disk.replace_file(self.path / _MARKER, [Versioned().encoded()])
        with suppress(InputError):
            return self.line(name)
        return Line(self.path / _folder_name(name))

    def run(self, run_id: str | None = None, name: str | None = None) -> Run:
        """The run with this id or unique prefix, else the live run."""
        if not run_id:
            return self.live(self.line(name))
        lines = self.lines(name)
        found = [
            Run(line.path / i) for line in lines for i in line.run_ids() if i.startswith(run_id)
        ]
        if not found:
            raise InputError(f"{self.path} has no run {run_id!r}. `knnflow runs` lists them.")
        if len(found) > 1:
            raise InputError(f"{run_id!r} starts several runs: {listing(r.run_id for r in found)}.")
        return found[0]

    def live(self, line: Line) -> Run:
        if run := line.live():
            return run
        held = line.runs()[0]
        why = " ".join(held.manifest.reasons) or "Training stopped before it went live."
        raise InputError(
            f"{line.name!r} has no live run. Run {held.run_id} is held. {why}\n"
            f"To use it anyway: {self.command('promote', held.run_id)}"
        )

    def command(self, *words: str) -> str:
        """A command on this store that works when pasted in the current folder."""
        where = [] if self.path == store_root() else ["--store", shortened(self.path)]
        return shlex.join([*program(), *words, *where])


def _folder_name(name: str) -> str:
    """A name may come from a column, so it may hold anything."""
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "model"
