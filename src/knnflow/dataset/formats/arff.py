"""Weka's ARFF: declarations, then rows of values."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import TextIO

from knnflow.dataset import limits
from knnflow.dataset.formats.delimited import Dialect, lines_of, read_blocks
from knnflow.dataset.formats.heading import heading_of
from knnflow.dataset.formats.sheet import Sheet
from knnflow.errors import InputError

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"(?P<comment>%.*)|(?P<gap>\s*,\s*|\s+)|(?P<value>{_QUOTED}|[^\s,]+)")


def read_arff(text: TextIO, name: str) -> Sheet | None:
    """None if the text is not ARFF."""
    text.seek(0)
    lines = enumerate(map(str.strip, lines_of(text, name)), 1)
    statements = ((number, line) for number, line in lines if line and not line.startswith("%"))
    if not next(statements, (0, ""))[1].lower().startswith("@relation"):
        return None
    attributes, data_line = _declarations(statements, name)
    if next(statements, (0, ""))[1].startswith("{"):
        raise InputError(f"{name} is a sparse ARFF file. Save it in the dense form, or as CSV.")
    labels, kinds = zip(*attributes, strict=True)
    heading = replace(heading_of(labels, name), first_row=data_line + 1)
    dialect = Dialect(",", "'", "\\", rewrite=lambda line: _as_csv(line, heading.fields))
    nominal = compress(heading.names, (kind.startswith("{") for kind in kinds))
    return Sheet(heading, read_blocks(text, dialect, heading, name), ",", tuple(nominal))


def _declarations(
    statements: Iterator[tuple[int, str]], name: str
) -> tuple[list[tuple[str, str]], int]:
    """Each attribute's name and type, and the line of @data."""
    attributes: list[tuple[str, str]] = []
    for number, line in statements:
        if attributes and line.lower().startswith("@data"):
            return attributes, number
        if match := _ATTRIBUTE.match(line):
            attributes.append((_unquoted(match[1]), match[2]))
            limits.COLUMNS.check(len(attributes), name)
    raise InputError(f"{name} starts like ARFF but lacks @attribute or @data. Export it again.")


def _as_csv(line: str, fields: int) -> str:
    """Weka takes either quote mark, spaces or tabs for commas, and a comment after the values."""
    if line.count(",") == fields - 1 and '"' not in line and "%" not in line:
        return line
    values, after_value = [], False
    for token in _TOKEN.finditer(line.strip()):
        if token["value"]:
            values.append("'{}'".format(re.sub(r"['\\]", r"\\\g<0>", _unquoted(token["value"]))))
        elif not after_value and "," in (token["gap"] or ""):
            values.append("")
        after_value = bool(token["value"])
    return ",".join(values) + "\n"


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if re.fullmatch(_QUOTED, token) else token
