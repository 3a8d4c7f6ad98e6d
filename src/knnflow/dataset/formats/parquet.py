"""Parquet files, read a block at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet

from knnflow.dataset import limits
from knnflow.dataset.formats.heading import heading_of
from knnflow.dataset.formats.sheet import Block, Sheet, block_of_columns
from knnflow.dataset.formats.typed import raw_cells
from knnflow.dataset.sources.files import Stream
from knnflow.errors import InputError

_BLOCK_CELLS = 1 << 20
_FEWEST_BLOCK_ROWS = 1000
# With more, handing each column to a thread costs more than reading it.
_MOST_THREADED_COLUMNS = 1000


def read_parquet(stream: Stream, name: str) -> Sheet:
    with _reading(name):
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        details, schema = file.metadata, file.schema_arrow
        index = _counting_index(schema, details.num_rows)
    groups = map(details.row_group, range(details.num_row_groups))
    limits.BYTES.check(sum(group.total_byte_size for group in groups), name)
    heading = heading_of([*index, *schema.names], name)
    declared = zip(heading.names[len(index) :], schema.types, strict=True)
    categories = tuple(column for column, kind in declared if pa.types.is_dictionary(kind))

    def blocks() -> Iterator[Block]:
        done, size = 0, max(_BLOCK_CELLS // heading.fields, _FEWEST_BLOCK_ROWS)
        with _reading(name):
            for batch in file.iter_batches(size, use_threads=len(schema) <= _MOST_THREADED_COLUMNS):
                counted = [pa.array(ids[done : done + len(batch)]) for ids in index.values()]
                stored = map(raw_cells, pa.Table.from_batches([batch]).columns)
                yield block_of_columns([*counted, *stored], done + 1)
                done += len(batch)

    return Sheet(heading, blocks(), categories=categories, count_rows=lambda: details.num_rows)


def _counting_index(schema: pa.Schema, rows: int) -> dict[str, range]:
    """pandas stores an index of consecutive ids as a range beside the table, not as a column."""
    described = (schema.pandas_metadata or {}).get("index_columns", ())
    ranges = {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in described
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
    }
    # A tool that filters the rows leaves the range as it was.
    return {name: values for name, values in ranges.items() if len(values) == rows}


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, KeyError):  # The last two: pandas' own part.
        raise InputError(f"{name} is a damaged or cut-off Parquet file. Copy it again.") from None
