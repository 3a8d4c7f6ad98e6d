"""The largest input that knnflow reads."""

from dataclasses import dataclass

from knnflow.errors import InputError


@dataclass(frozen=True)
class Limit:
    """The `most` that is allowed of something, and what to do about a table that has more."""

    most: int
    what: str
    remedy: str

    def complaint(self, subject: str) -> str:
        return f"{subject} has more than the limit of {self.most:,} {self.what}. {self.remedy}"

    def check(self, amount: int, subject: str) -> None:
        if amount > self.most:
            raise InputError(self.complaint(subject))


_LESS = "Export fewer rows or columns."

BYTES = Limit(4_000_000_000, "bytes, unpacked", _LESS)
WORKBOOK_BYTES = Limit(1_000_000_000, "bytes for a workbook, unpacked", "Save it as CSV.")
WORKBOOK_CELLS = Limit(40_000_000, "cells in a sheet", "Clear stray cells, or save it as CSV.")
LINE = Limit(4_000_000, "characters in a line", "Check that it is a table, with a row on a line.")
CELLS = Limit(400_000_000, "cells", _LESS)
COLUMNS = Limit(50_000, "columns", "Check that each case is a row, or export fewer columns.")
CLASSES = Limit(500, "classes", "Check that --target names the diagnosis.")
CATEGORIES = Limit(1_000, "categories", "Merge the rare ones, or leave it out with --drop.")
