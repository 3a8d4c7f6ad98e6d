"""Diagnoses as whole-number codes."""

from dataclasses import dataclass

from knnflow.model.cases import Ints


@dataclass(frozen=True)
class Labels:
    """`codes` has shape (rows,) and indexes `classes`, as does `positive`."""

    classes: tuple[str, ...]
    codes: Ints
    positive: int | None = None
