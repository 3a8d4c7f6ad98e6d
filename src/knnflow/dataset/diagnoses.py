"""Diagnoses as class codes."""

import numpy as np

from knnflow.dataset.table import Table
from knnflow.model.labels import Labels


def encode_labels(table: Table, positive: str | None) -> Labels:
    names, codes = np.unique(table.diagnoses, return_inverse=True)
    classes = tuple(names)
    chosen = positive or next((c for c in classes if c == "M"), None)
    return Labels(classes, codes, classes.index(chosen) if chosen else None)
