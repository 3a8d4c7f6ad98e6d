"""Format 1 stored one column of ids, and told patients apart only in its held-out predictions."""

import io

import numpy as np
import pandas as pd

from knnflow.model.cases import Ints
from knnflow.store.run import Run


def upgraded_identifiers(
    run: Run, ids: list[str] | None, row_numbers: Ints
) -> tuple[dict[str, list[str]], Ints | None]:
    """The ids by column, and each row's patient. A row that was never held out stands alone."""
    spec = run.table.spec
    columns = {spec.id_column: ids} if spec.id_column and ids else {}
    if not spec.patient_columns:
        return columns, None
    held_out = pd.read_csv(io.BytesIO(run.read("held_out.csv")), usecols=["row", "patient"])
    patients = held_out.groupby("row")["patient"].first().reindex(row_numbers, fill_value=-1)
    return columns, pd.factorize(np.where(patients < 0, -row_numbers, patients))[0]
