"""Predictions for other programs: a row for each case, in order, written a batch at a time."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from typing import IO, Any

import pandas as pd

from knnflow.dataset.writing import as_csv
from knnflow.prediction.predictions import Predictions

_NESTED = ("vote", "neighbors", "drivers")


def write_csv(batches: Iterable[Predictions], file: IO[bytes], separator: str = ",") -> None:
    for place, batch in enumerate(batches):
        table = _flat(batch, batch.text_table())
        file.write(as_csv(table, header=place == 0, separator=separator).encode())


def write_tsv(batches: Iterable[Predictions], file: IO[bytes]) -> None:
    write_csv(batches, file, "\t")


def write_json(batches: Iterable[Predictions], file: IO[bytes]) -> None:
    for place, batch in enumerate(batches):
        lines = ",\n".join(map(json.dumps, _records(batch.text_table())))
        file.write((("[\n" if place == 0 else ",\n") + lines).encode())
    file.write(b"\n]\n")


def write_parquet(batches: Iterable[Predictions], file: IO[bytes]) -> None:
    import pyarrow.parquet

    with ExitStack() as stack:
        writer = None
        for batch in batches:
            table = pyarrow.Table.from_pandas(_flat(batch, batch.table()), preserve_index=False)
            # pandas' own note of the types would hold for the first batch only.
            table = table.replace_schema_metadata()
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(file, table.schema)
            )
            writer.write_table(table)


def _flat(batch: Predictions, table: pd.DataFrame) -> pd.DataFrame:
    """With an explanation's lists as JSON text."""
    if batch.explanations is None:
        return table
    return table.assign(
        **{name: [json.dumps(cell, ensure_ascii=False) for cell in table[name]] for name in _NESTED}
    )


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    columns = [column.astype(object).where(column.notna(), None) for _, column in table.items()]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]
