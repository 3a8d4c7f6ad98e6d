"""Diagnoses as whole-number codes."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Floats, Ints

_BLOCK = 8192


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

    def means(self, features: Floats) -> Floats:
        """Each class's mean, shape (classes, features); 0 for a class with no rows."""
        sums = np.zeros((len(self.classes), features.shape[1]))
        for start in range(0, len(features), _BLOCK):
            members = self.codes[start : start + _BLOCK] == np.arange(len(sums))[:, None]
            sums += members.astype(float) @ features[start : start + _BLOCK]
        return sums / np.maximum(self.counts(), 1)[:, None]
