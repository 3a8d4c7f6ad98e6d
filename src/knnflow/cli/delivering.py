"""Getting predictions to a terminal, a pipe or a file: all of them, or none."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from knnflow.cli.output import note, print_table, say
from knnflow.dataset.writing import as_csv
from knnflow.disk import replace_file
from knnflow.errors import InputError

_EXPLANATION = ["vote", "neighbors"]
_TERMINAL_ROWS, _TERMINAL_CLASSES = 1_000, 4


def check_output(output: Path | None, cases: str) -> None:
    if output is None:
        return
    if output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz"):
        raise InputError(f"Predictions are written as CSV or JSON, so name {output} .csv or .json.")
    if output.is_dir() or not output.absolute().parent.is_dir():
        raise InputError(f"--output {output} is not a file in a folder that exists.")
    if output.exists() and Path(cases).exists() and output.samefile(cases):
        raise InputError(f"--output {output} would overwrite the cases. Name another file.")


def deliver(tables: Iterable[pd.DataFrame], output: Path | None, as_json: bool) -> None:
    if output is None and not as_json and sys.stdout.isatty():
        _print(tables)
        return
    as_json = as_json or (output is not None and output.suffix.lower() == ".json")
    pieces = (text.encode() for text in (_json if as_json else _csv)(tables))
    if output and (output.is_file() or not output.exists()):
        replace_file(output.resolve(), pieces)
        return
    # A bad row at the end must not leave half a result in a pipe.
    with tempfile.SpooledTemporaryFile(max_size=1 << 24) as spool:
        for piece in pieces:
            spool.write(piece)
        spool.seek(0)
        with output.open("wb") if output else nullcontext(sys.stdout.buffer) as sink:
            shutil.copyfileobj(spool, sink)
            sink.flush()


def _csv(tables: Iterable[pd.DataFrame]) -> Iterator[str]:
    for place, table in enumerate(tables):
        nested = {name: table[name].map(json.dumps) for name in _EXPLANATION if name in table}
        yield as_csv(table.assign(**nested), header=place == 0)


def _json(tables: Iterable[pd.DataFrame]) -> Iterator[str]:
    for place, table in enumerate(tables):
        yield ("[\n" if place == 0 else ",\n") + ",\n".join(map(json.dumps, _records(table)))
    yield "\n]\n"


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    columns = [column.astype(object).where(column.notna(), None) for _, column in table.items()]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def _print(tables: Iterable[pd.DataFrame]) -> None:
    cases: list[dict[str, Any]] = []
    total = 0
    for table in tables:
        cases += _records(table.iloc[: max(_TERMINAL_ROWS - total, 0)])
        total += len(table)
    rows = [_row(case, number) for number, case in enumerate(cases, 1)]
    print_table(list(rows[0]), (list(row.values()) for row in rows))
    for case, row in zip(cases, rows, strict=True):
        if case.get("neighbors"):
            _print_neighbours(case, next(iter(row.values())))
    say(f"\nrun_id: {cases[0]['run_id']}")
    if total > len(cases):
        note(
            f"These are the first {len(cases):,} of {total:,} cases. --output FILE writes them all."
        )


def _row(case: dict[str, Any], number: int) -> dict[str, str]:
    names = list(case)
    first, last = names.index("prediction"), names.index("flags")
    chances = {name: case[name] for name in names[first + 1 : last]}
    if len(chances) > _TERMINAL_CLASSES:
        chances = {"probability": case.get(f"p_{case['prediction']}")}
    return (
        ({names[0]: case[names[0]]} if first else {"row": str(number)})
        | {"prediction": case["prediction"] or ""}
        | {name: "" if chance is None else f"{chance:.3f}" for name, chance in chances.items()}
        | {"flags": case["flags"]}
    )


def _print_neighbours(case: dict[str, Any], title: str) -> None:
    vote = ", ".join(f"{name} {share:.1%}" for name, share in case["vote"].items() if share)
    say(f"\n{title}: {case['prediction']}. Raw vote: {vote}", style="bold")
    print_table(
        ("Neighbour", "Label", "Distance", "Share", "Differs most (its value / the case's)"),
        (
            (_named(n), n["label"], f"{n['distance']:.3g}", f"{n['share']:.1%}", _differences(n))
            for n in case["neighbors"]
        ),
    )


def _named(neighbour: dict[str, Any]) -> str:
    if "rows" in neighbour:
        return f"{neighbour['rows']:,} more, tied"
    return str(neighbour["id"] or f"row {neighbour['row']}")


def _differences(neighbour: dict[str, Any]) -> str:
    pairs = ((name, neighbour["values"][name]) for name in neighbour["differs_most"])
    return "\n".join(f"{name}: {_cell(v['neighbor'])} / {_cell(v['case'])}" for name, v in pairs)


def _cell(value: float | str | None) -> str:
    return f"{value:g}" if isinstance(value, float) else value or "missing"
