"""Tables whose columns come named and typed: Parquet files and DataFrames."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from knnflow.dataset import limits
from knnflow.dataset.cells import Cells, cells_of
from knnflow.dataset.formats.heading import Heading
from knnflow.dataset.formats.sheet import Block, Sheet, block_of_columns
from knnflow.dataset.sources.files import Stream
from knnflow.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_CELLS = 1 << 20


def read_frame(frame: "pd.DataFrame", name: str) -> Sheet:
    heading = _heading(list(frame.columns), name)
    declared = zip(heading.names, frame.dtypes, strict=True)
    categories = tuple(column for column, dtype in declared if dtype.name == "category")
    columns = (_plain(_from_series(series)) for _, series in frame.items())
    # Lazily, since finding the model that fits a table needs the names alone.
    blocks = (block_of_columns(list(all_of_them), 1) for all_of_them in [columns])
    return Sheet(heading, blocks, categories=categories)


def read_parquet(stream: Stream, name: str) -> Sheet:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
    except (pa.ArrowException, OSError):
        raise _damaged(name) from None
    details, schema = file.metadata, file.schema_arrow
    limits.CELLS.check(details.num_rows * details.num_columns, name)
    groups = map(details.row_group, range(details.num_row_groups))
    limits.BYTES.check(sum(group.total_byte_size for group in groups), name)
    heading = _heading(schema.names, name)
    declared = zip(heading.names, schema.types, strict=True)
    categories = tuple(column for column, kind in declared if pa.types.is_dictionary(kind))
    batches = file.iter_batches(max(_BLOCK_CELLS // heading.fields, 1000))
    return Sheet(heading, _parquet_blocks(batches, name), categories=categories)


def _parquet_blocks(batches: Iterator[pa.RecordBatch], name: str) -> Iterator[Block]:
    line = 1
    try:
        for batch in batches:
            yield block_of_columns([_plain(pa.chunked_array([c])) for c in batch.columns], line)
            line += batch.num_rows
    except (pa.ArrowException, OSError):
        raise _damaged(name) from None


def _heading(labels: Sequence[object], name: str) -> Heading:
    limits.COLUMNS.check(len(labels), name)
    if not labels:
        raise InputError(f"{name} has no columns. Check that the export finished.")
    return Heading(tuple(" ".join(str(label).split()) for label in labels), len(labels))


def _from_series(series: "pd.Series") -> Cells:
    if series.dtype.name.startswith("period"):
        series = series.astype(str)  # Arrow would give a count of months, which looks measured.
    try:
        cells = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return cells_of(series.astype(object).where(series.notna(), "").tolist())
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _plain(cells: Cells) -> Cells:
    """Whatever is not an integer or a float becomes text."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _plain(
            pa.chunked_array([c.dictionary_decode() for c in cells.chunks], kind.value_type)
        )
    if pa.types.is_integer(kind):
        return cells
    if pa.types.is_floating(kind):
        return cells.cast(pa.float64())
    if pa.types.is_decimal(kind):
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_boolean(kind) or pa.types.is_duration(kind):
        return cells_of(cells.to_pylist())
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        return cells_of(cells.to_pylist())


def _damaged(name: str) -> InputError:
    return InputError(f"{name} is a damaged or cut-off Parquet file. Copy it again.")
