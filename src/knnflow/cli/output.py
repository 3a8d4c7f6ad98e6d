"""Printing: results on standard output, notes on standard error, users' text as text."""

import json
import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

# Without markup, emoji codes and highlighting, a label such as [red] prints as it is spelt.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    """Spell out the control characters that a terminal would obey."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(text: str = "", style: str | None = None) -> None:
    out.print(plain(text), style=style)


def say_unbroken(text: str) -> None:
    """Print a path or a command on one line, so that it can be pasted."""
    out.print(plain(text), soft_wrap=True)


def note(text: str) -> None:
    err.print(plain(f"Note: {text}"), style="yellow", soft_wrap=not err.is_terminal)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """For a long listing of short cells of our own, which rich would take a second to lay out."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))
    print(plain("\n".join(lines)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in header:
        table.add_column(plain(title), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    out.print(table)


def complain(text: str) -> None:
    err.print(plain(f"Error: {text}"), style="red", soft_wrap=True)
