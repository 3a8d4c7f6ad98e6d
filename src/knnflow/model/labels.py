"""Diagnoses as whole-number codes."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Ints


@dataclass(frozen=True)
class Labels:
    """`codes` has shape (rows,) and indexes `classes`, as does `positive`."""

    classes: tuple[str, ...]
    codes: Ints
    positive: int | None = None

    def take(self, rows: Ints) -> "Labels":
        return Labels(self.classes, self.codes[rows], self.positive)

    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.classes))
