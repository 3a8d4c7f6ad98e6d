"""New cases, read in batches for a model that exists."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain

from knnflow.config.settings import Read
from knnflow.dataset.formats import open_sheet
from knnflow.dataset.formats.sheet import Block, Sheet, first_rows
from knnflow.dataset.inference.choices import subgroup_names
from knnflow.dataset.new_cases.batch import Batch, BlockDecoder, Extras
from knnflow.dataset.new_cases.few_rows import FewRows
from knnflow.dataset.new_cases.matching import Match, match_columns
from knnflow.dataset.raw.naming import markers_by_column, renamed
from knnflow.dataset.sources import Given, locate
from knnflow.dataset.spec import TableSpec
from knnflow.dataset.values.cells import is_blank
from knnflow.dataset.values.numbers import notation_of
from knnflow.errors import InputError
from knnflow.model.cases import Column
from knnflow.model.names import find

__all__ = ["Batch", "CaseReader", "fits"]

BATCH_ROWS = 16_384


class CaseReader:
    """Reads a model's `columns` from new cases, as the `spec` of its training table says."""

    def __init__(self, columns: Sequence[Column], spec: TableSpec) -> None:
        self.columns, self.spec = tuple(columns), spec
        self._few_rows = FewRows(self.columns, spec)

    def batches(
        self,
        source: Given,
        read: Read,
        labelled: bool = False,
        carry: Sequence[str] = (),
        subgroups: Sequence[str] = (),
        numbers: Sequence[str] = (),
    ) -> Iterator[Batch]:
        """The cases in order, with the target if they are `labelled`, and any further columns."""
        is_plain = not (labelled or carry or subgroups or numbers or read.model_fields_set)
        if is_plain and (batch := self._few_rows.batch(source)):
            yield batch
            return
        needed = [column.name for column in self.columns]
        if labelled:
            needed.append(self.spec.target)
        with _opened(source, read, self.spec.names, self.spec) as file:
            match = file.match(needed, self.spec, read)
            extras = Extras(
                labelled,
                [find(name, match.names, "--carry") for name in carry],
                [find(n, match.names, "subgroup") for n in subgroup_names(subgroups, match.names)],
                [find(name, match.names, "--against") for name in numbers],
            )
            numeric = [name for name in needed if self.spec[name].categories is None]
            cells = [file.first.cells[match.place(name)] for name in (*numeric, *extras.numbers)]
            notation = notation_of(cells, file.sheet.delimiter, read.decimal)
            decoder = BlockDecoder(
                file.name, match, notation, _with_settings(self.spec, read, match)
            )
            notes = file.sheet.notes + (match.notes or file.sheet.heading.notes) + notation.notes()
            said: set[str] = set()
            for block in chain([file.first], file.sheet.blocks):
                for piece in block.pieces(BATCH_ROWS):
                    fresh = tuple(note for note in (*notes, *piece.notes) if note not in said)
                    said.update(fresh)
                    yield replace(decoder.batch(piece, self.columns, extras), notes=fresh)


def fits(
    source: Given, candidates: Mapping[str, tuple[Sequence[Column], TableSpec]], read: Read
) -> list[str]:
    """The candidates whose columns the file has."""
    wanted = [name for _, spec in candidates.values() for name in spec.names]
    fitting = []
    with _opened(source, read, wanted, None) as file:
        for name, (columns, spec) in candidates.items():
            with suppress(InputError):
                file.match([column.name for column in columns], spec, read)
                fitting.append(name)
    return fitting


@dataclass(frozen=True)
class _File:
    """An open file of new cases, whose `first` block has been read."""

    name: str
    sheet: Sheet
    first: Block

    def match(self, needed: Sequence[str], spec: TableSpec, read: Read) -> Match:
        heading = renamed(self.sheet, spec.rename | read.rename).heading
        return match_columns(
            heading, is_blank(self.first.cells.columns[-1]), needed, spec, self.name
        )


@contextmanager
def _opened(
    source: Given, read: Read, wanted: Sequence[str], spec: TableSpec | None
) -> Iterator[_File]:
    name, content = locate(source, read.query)
    with open_sheet(name, content, read, [*wanted, *read.rename], spec) as sheet:
        yield _File(name, sheet, first_rows(sheet.blocks, name))


def _with_settings(spec: TableSpec, read: Read, match: Match) -> TableSpec:
    """The markers that were set for this file count beside those that training had."""
    if not (read.missing or read.bounds):
        return spec
    added = markers_by_column(read.missing, [*match.names, *spec.names])
    return spec.with_columns(
        replace(c, markers=c.markers + added.get(c.name, ()), bounds=c.bounds or read.bounds)
        for c in spec.columns
    )
