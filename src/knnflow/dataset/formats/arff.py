"""Weka's ARFF: declarations, then rows of comma-separated values."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from knnflow.dataset import limits
from knnflow.dataset.cells import as_text, matches
from knnflow.dataset.formats.delimited import Dialect, lines_of, read_blocks
from knnflow.dataset.formats.heading import Heading
from knnflow.dataset.formats.sheet import Block, Sheet
from knnflow.errors import InputError

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(.*)""", re.IGNORECASE)


def is_arff(text: TextIO, name: str) -> bool:
    text.seek(0)
    _, first = next(_statements(text, name), (0, ""))
    return first.lower().startswith("@relation")


def read_arff(text: TextIO, name: str) -> Sheet:
    text.seek(0)
    statements = _statements(text, name)
    attributes, data_line = _declarations(statements, name)
    sample = "\n".join(line for _, (_, line) in zip(range(100), statements, strict=False))
    if sample.startswith("{"):
        raise InputError(f"{name} is a sparse ARFF file. Save it in the dense form, or as CSV.")
    quote = '"' if '"' in sample and "'" not in sample else "'"
    names = tuple(column for column, _ in attributes)
    heading = Heading(names, len(names), data_line + 1)
    blocks = read_blocks(text, Dialect(",", quote, "\\"), heading, name)
    nominal = tuple(column for column, kind in attributes if kind.startswith("{"))
    return Sheet(heading, map(_without_comments, blocks), ",", nominal)


def _statements(text: TextIO, name: str) -> Iterator[tuple[int, str]]:
    lines = enumerate((line.strip() for line in lines_of(text, name)), 1)
    return ((number, line) for number, line in lines if line and not line.startswith("%"))


def _declarations(
    statements: Iterable[tuple[int, str]], name: str
) -> tuple[Sequence[tuple[str, str]], int]:
    attributes: list[tuple[str, str]] = []
    for number, line in statements:
        if attributes and line.lower().startswith("@data"):
            return attributes, number
        if match := _ATTRIBUTE.match(line):
            attributes.append((match[1] or match[2] or match[3] or "", match[4]))
            limits.COLUMNS.check(len(attributes), name)
    raise InputError(f"{name} starts like ARFF but lacks @attribute or @data. Export it again.")


def _without_comments(block: Block) -> Block:
    return block.where(~matches(as_text(block.cells[0]), "%.*"))
