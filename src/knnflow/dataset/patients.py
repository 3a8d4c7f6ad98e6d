"""Which rows are one patient's, and which are one case exported twice."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from knnflow.dataset.field import Field
from knnflow.dataset.values.cells import Cells
from knnflow.model.cases import Bools, Floats, Ints


def patient_keys(field: Field) -> Cells:
    """Ids without what a spreadsheet changes in passing: 007, 7 and 7.0 are one patient."""
    return pc.replace_substring_regex(pc.utf8_lower(field.present), r"^0*(\d+)(?:\.0+)?$", r"\1")


def repeats(field: Field) -> bool:
    keys = patient_keys(field)
    return bool(pc.count_distinct(keys).as_py() < len(keys) - keys.null_count)


def patient_groups(fields: Sequence[Field]) -> Ints:
    """A code for each row. Rows that share a value in any of the columns share a code."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Ids come first among the graph's nodes, in sorted order, so that row order decides no code.
    ids, rows, first_row = [], [], 0
    for field in fields:
        codes = _codes(field)
        rows.append(np.flatnonzero(codes >= 0))
        ids.append(first_row + codes[codes >= 0])
        first_row += int(codes.max()) + 1
    edges = (np.concatenate(ids), first_row + np.concatenate(rows))
    size = first_row + len(fields[0].present)
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(size, size))
    return connected_components(graph, directed=False)[1][first_row:].astype(np.int64)


def exported_again(ids: Field, columns: Sequence[Floats], origins: Ints) -> Bools:
    """Rows whose id and values an earlier source has. Within one source, twins are all kept."""
    import pandas as pd

    codes = _codes(ids)
    cases = pd.util.hash_pandas_object(
        pd.DataFrame(dict(enumerate([codes, *columns]))), index=False
    )
    twin = cases.groupby([cases, origins]).cumcount()
    again: Bools = pd.DataFrame({"case": cases, "twin": twin}).duplicated().to_numpy()
    return again & (codes >= 0)


def _codes(field: Field) -> Ints:
    keys = patient_keys(field)
    places = pc.index_in(keys, keys.unique().drop_null().sort())
    return np.asarray(places.fill_null(-1), dtype=np.int64)
