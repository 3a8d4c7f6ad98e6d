"""What is wrong with a table, worded by row and column."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from knnflow.dataset.field import Field, Words
from knnflow.dataset.values.numbers import Numbers
from knnflow.errors import InputError
from knnflow.model.cases import LARGEST_NUMBER, Bools, Ints

SPREADSHEET_ERROR = r"#(?:DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|WERT!|ZAHL!|NV|#+)"
TOO_LARGE = f"infinite, or larger than {LARGEST_NUMBER:g}"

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

    def listed(self, wrong: Bools, detail: Callable[[int], str]) -> str:
        rows = np.flatnonzero(wrong)
        shown = ", ".join(f"{self._name(row)}{detail(row)}" for row in rows[:_MOST_ROWS].tolist())
        return f"{shown} and {len(rows) - _MOST_ROWS:,} more" if len(rows) > _MOST_ROWS else shown

    def _name(self, row: int) -> str:
        source = PurePath(self.sources[self.origins[row]]).name
        return f"row {self.lines[row]}" + (f" of {source}" if len(self.sources) > 1 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")


def cell_problem(field: Field, places: Places, wrong: Bools, fault: str, remedy: str) -> str:
    rows = places.listed(wrong, lambda row: f" ({quoted(field.cell(row))})")
    return f"Column {field.name!r} is {fault} in {rows}. {remedy}"


def misfit_problems(misfits: Ints, places: Places, columns: int) -> Iterator[str]:
    if misfits.any():
        rows = places.listed(misfits > 0, lambda row: f" ({counted(misfits[row], 'cell')})")
        yield (
            f"The table has {columns} columns, but a cell is lost or extra in {rows}. Look for a "
            "stray separator, a column without a name, or an export that was cut off."
        )


def number_problems(field: Field, numbers: Numbers, unit: str, places: Places) -> Iterator[str]:
    if numbers.doubtful.any():
        remedy = "The mark may set off decimals or thousands: set read.decimal to '.' or ','."
        yield cell_problem(field, places, numbers.doubtful, "ambiguous", remedy)
    words = numbers.unreadable & ~numbers.doubtful
    if words.any():
        fault = f"not a number with the unit {unit!r}" if unit else "not a number"
        yield cell_problem(field, places, words, fault, _remedy(field, words, unit))


def _remedy(field: Field, words: Bools, unit: str) -> str:
    first = field.cell(int(words.argmax()))
    if re.match("[<>≤≥]", first):
        return "Set read.bounds=true to read <0.5 as 0.5, or list the value in read.missing."
    if unit or re.fullmatch(r"[-+\d.,]+ ?[^\W\d]+(/\w+)?", first):
        return (
            "Use one unit throughout the column, in every file, or list the value in read.missing."
        )
    if re.fullmatch(r"[-+\d., ]*[.,]\d+", first):
        return "Use one decimal mark throughout the file; read.decimal names it."
    return (
        "Correct the cells, or list the value in read.missing. If the column holds codes, train "
        "with it in read.categories."
    )


def word_problems(field: Field, words: Words, places: Places) -> Iterator[str]:
    errors = [c for c, text in enumerate(words.spellings) if re.fullmatch(SPREADSHEET_ERROR, text)]
    if errors:
        remedy = "Mend the formula, or list the value in read.missing."
        wrong = np.isin(words.codes, errors)
        yield cell_problem(field, places, wrong, "a spreadsheet error", remedy)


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
