"""Saying what is wrong with a table, by file, row and column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from knnflow.dataset.values.column import RawColumn
from knnflow.errors import InputError, cell
from knnflow.model.cases import Bools, Ints

_MOST_PROBLEMS = 20
_MOST_ROWS = 4
_LONGEST_QUOTE = 30


@dataclass(frozen=True)
class Places:
    """Where each row came from: its line, in the source that `origins` points to."""

    sources: tuple[str, ...]
    origins: Ints
    lines: Ints

    def where(self, kept: Bools) -> "Places":
        return Places(self.sources, self.origins[kept], self.lines[kept])

    def listed(self, wrong: Bools, detail: Callable[[int], str] = lambda _: "") -> str:
        rows = np.flatnonzero(wrong)
        shown = ", ".join(f"{self._name(row)}{detail(row)}" for row in rows[:_MOST_ROWS].tolist())
        return f"{shown} and {len(rows) - _MOST_ROWS:,} more" if len(rows) > _MOST_ROWS else shown

    def cells(self, column: RawColumn, wrong: Bools) -> str:
        return self.listed(wrong, lambda row: f" ({quoted(column.cell(row))})")

    def problem(self, column: RawColumn, wrong: Bools, fault: str, remedy: str) -> list[str]:
        """One sentence on the wrong cells, if there are any."""
        if not wrong.any():
            return []
        return [f"Column {column.name!r} is {fault} in {self.cells(column, wrong)}. {remedy}"]

    def _name(self, row: int) -> str:
        source = PurePath(self.sources[self.origins[row]]).name
        return f"row {self.lines[row]}" + (f" of {source}" if len(self.sources) > 1 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: str) -> str:
    """A cell for a message: short, on one line, and marked so that it can be withheld."""
    short = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
    return cell(repr(short)[1:-1])


def misfit_problems(misfits: Ints, places: Places, columns: int) -> Iterator[str]:
    if misfits.any():
        rows = places.listed(misfits > 0, lambda row: f" ({counted(misfits[row], 'cell')})")
        yield (
            f"The table has {columns} columns, but a cell is lost or extra in {rows}. Look for a "
            "stray separator, a column without a name, or an export that was cut off."
        )


def capped(problems: Sequence[str]) -> tuple[str, ...]:
    rest = len(problems) - _MOST_PROBLEMS
    return (*problems[:_MOST_PROBLEMS], *([f"And {rest:,} more problems."] if rest > 0 else []))


def refuse(problems: Sequence[str], sources: Sequence[str]) -> None:
    """Raise all the problems at once, if there are any."""
    subject = sources[0] if len(sources) == 1 else f"the {len(sources)} stacked sources"
    if len(problems) == 1:
        raise InputError(f"Cannot use {subject}. {problems[0]}")
    if problems:
        raise InputError("\n- ".join([f"Cannot use {subject}:", *capped(problems)]))
