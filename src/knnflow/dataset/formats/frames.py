"""pandas DataFrames, which are also what databases and statistics packages are read into."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from knnflow.dataset.formats.heading import heading_of
from knnflow.dataset.formats.sheet import Block, Sheet, block_of_columns
from knnflow.dataset.formats.typed import raw_cells
from knnflow.dataset.values.cells import Cells, cells_of

if TYPE_CHECKING:
    import pandas as pd

# Taking one column out of a frame costs as much as copying this many of its cells.
_FEW_ROWS = 500
_PLAIN_TYPES = {np.float64: pa.float64(), np.int64: pa.int64(), str: pa.string()}


def read_frame(frame: "pd.DataFrame", name: str) -> Sheet:
    heading, dtypes = heading_of(frame.columns.tolist(), name), frame.dtypes.tolist()
    declared = zip(heading.names, dtypes, strict=True)
    categories = tuple(column for column, dtype in declared if hasattr(dtype, "categories"))
    return Sheet(heading, _blocks(frame, dtypes), categories=categories, count_rows=frame.__len__)


def _blocks(frame: "pd.DataFrame", dtypes: Sequence[np.dtype]) -> Iterator[Block]:
    """A generator, since finding the model that fits a table needs the names alone."""
    if len(frame) > _FEW_ROWS:
        yield block_of_columns([_from_series(series) for _, series in frame.items()], 1)
        return
    columns = [
        pa.array(values, _PLAIN_TYPES[dtype.type], from_pandas=True)
        if dtype.type in _PLAIN_TYPES
        else _from_series(frame.iloc[:, place])
        for place, (dtype, values) in enumerate(zip(dtypes, frame.to_numpy(object).T, strict=True))
    ]
    yield block_of_columns(columns, 1)


def _from_series(series: "pd.Series") -> Cells:
    if hasattr(series.dtype, "freq"):
        series = series.astype(str)  # Arrow would make periods a count, which looks measured.
    try:
        cells = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return cells_of(series.astype(object).where(series.notna(), "").tolist())
    return raw_cells(cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells]))
