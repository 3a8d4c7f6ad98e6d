"""One source, read whole into named columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, groupby

import numpy as np
import pyarrow as pa

from knnflow.config.settings import TableSettings
from knnflow.dataset import limits
from knnflow.dataset.formats import is_unnamed, open_sheet
from knnflow.dataset.formats.heading import Heading
from knnflow.dataset.formats.sheet import Block, Sheet, first_rows, joined
from knnflow.dataset.raw.naming import renamed
from knnflow.dataset.sources import Source
from knnflow.dataset.spec import TableSpec
from knnflow.dataset.values.cells import Cells, is_blank, is_text
from knnflow.dataset.values.column import Part
from knnflow.dataset.values.numbers import Notation, notation_of, plain_numbers
from knnflow.errors import InputError, listing
from knnflow.model.cases import Ints
from knnflow.model.names import USUAL_TARGETS, key

_TRIAL_ROWS = 20
_FEWEST_ROWS = 500
"""The blocks of a wide file are joined up to this, since each costs time for every column."""


@dataclass(frozen=True)
class Export:
    """A source's columns. `names` and `parts` go by a name's key; `misfits` is as in a block."""

    source: str
    sheet: Sheet
    names: dict[str, str]
    parts: dict[str, tuple[Part, ...]]
    unnamed: frozenset[str]
    lines: Ints
    misfits: Ints
    notes: tuple[str, ...]


def read_export(
    source: Source, settings: TableSettings, earlier: TableSpec | None, cells_before: int
) -> Export:
    """`cells_before` counts the cells of the sources read so far, against the limit."""
    read, dropped = settings.read, set(map(key, settings.drop))
    roles = [*filter(None, [settings.id, settings.group, settings.time, settings.site])]
    roles += [settings.target] if settings.target else USUAL_TARGETS
    wanted = [*roles, *settings.drop, *read.rename]
    with open_sheet(source.name, source.content, read, wanted, earlier) as sheet:
        sheet.check_size(cells_before)
        sheet = renamed(sheet, read.rename)
        keys, rest = list(map(key, sheet.heading.names)), _in_long_blocks(sheet, cells_before)
        first = first_rows(rest, source.name)
        columns = dict(enumerate(first.cells.columns))
        used = [cells for place, cells in columns.items() if keys[place] not in dropped]
        notation = notation_of(used, sheet.delimiter, read.decimal)
        as_typed = set(map(key, [*roles, *read.categories]))
        texts = [p for p, cells in columns.items() if is_text(cells) and keys[p] not in as_typed]
        trial = plain_numbers([columns[place][:_TRIAL_ROWS] for place in texts], notation)
        numeric = [place for place, found in zip(texts, trial, strict=True) if found is not None]
        blocks = _map_alongside(lambda b: _to_floats(b, numeric, notation), chain([first], rest))
    source.check_unchanged()
    by_column = zip(*(block.columns for block in blocks), strict=True)
    parts = [_parts(pieces, notation) for pieces in by_column]
    names = _names(sheet.heading, parts, dropped, source.name)
    notes = dict.fromkeys(note for block in blocks for note in block.notes)
    return Export(
        source=source.name,
        sheet=replace(sheet, blocks=iter(()), count_rows=None),
        names={key(name): name for name in names.values()},
        parts={key(name): parts[place] for place, name in names.items()},
        unnamed=frozenset(n for place, n in names.items() if n != sheet.heading.names[place]),
        lines=np.concatenate([block.lines for block in blocks]),
        misfits=np.concatenate([block.misfits for block in blocks]),
        notes=(*sheet.notes, *sheet.heading.notes, *notes, *notation.notes()),
    )


@dataclass(frozen=True)
class _Converted:
    """A block whose plain numbers are floats, so that a large file's text is never all held."""

    columns: list[Cells]
    lines: Ints
    misfits: Ints
    notes: tuple[str, ...]


def _in_long_blocks(sheet: Sheet, cells: int) -> Iterator[Block]:
    short: list[Block] = []
    for block in sheet.blocks:
        cells += len(block) * block.cells.num_columns
        limits.CELLS.check(cells, "The table")
        short.append(block)
        if sheet.delimiter is None or sum(map(len, short)) >= _FEWEST_ROWS:
            yield joined(short)
            short = []
    if short:
        yield joined(short)


def _map_alongside(
    convert: Callable[[Block], _Converted], blocks: Iterable[Block]
) -> list[_Converted]:
    """Convert each block while the next is being split, within Arrow's count of threads."""
    if pa.cpu_count() == 1:
        return list(map(convert, blocks))
    with ThreadPoolExecutor(pa.cpu_count() - 1) as pool:
        return list(pool.map(convert, blocks))


def _to_floats(block: Block, places: list[int], notation: Notation) -> _Converted:
    columns = (
        block.cells.combine_chunks() if len(block) < 2 * _FEWEST_ROWS else block.cells
    ).columns
    texts = [place for place in places if is_text(columns[place])]
    for place, values in zip(
        texts, plain_numbers([columns[p] for p in texts], notation), strict=True
    ):
        if values is not None:
            columns[place] = pa.chunked_array([pa.array(values)])
    return _Converted(columns, block.lines, block.misfits, block.notes)


def _parts(pieces: Sequence[Cells], notation: Notation) -> tuple[Part, ...]:
    if len(pieces) == 1:
        return (Part(pieces[0], notation),)
    runs = groupby((chunk for piece in pieces for chunk in piece.chunks), lambda chunk: chunk.type)
    return tuple(Part(_in_one_piece(list(run)), notation) for _, run in runs)


def _in_one_piece(chunks: list[pa.Array]) -> Cells:
    """NumPy can then use a column of floats where it lies."""
    cells = pa.chunked_array(chunks)
    return cells if is_text(cells) else pa.chunked_array([cells.combine_chunks()])


def _names(
    heading: Heading, parts: Sequence[Sequence[Part]], dropped: set[str], source: str
) -> dict[int, str]:
    """A name for each place. A column with neither name nor value is only a stray separator."""
    names, counts = {}, Counter[str]()
    for place, name in enumerate(heading.names):
        nameless = is_unnamed(name) or (key(name) in dropped and counts[key(name)] > 0)
        ends_bare_rows = not heading.has_header and 0 < place == len(heading.names) - 1
        if (nameless or ends_bare_rows) and all(is_blank(part.cells) for part in parts[place]):
            continue
        names[place] = f"column {place + 1}" if nameless else name
        counts[key(names[place])] += 1
    if repeated := [repr(name) for name in names.values() if counts[key(name)] > 1]:
        raise InputError(
            f"{source} has a column name more than once: {listing(repeated)}. Rename or --drop "
            "the columns, or set read.header to the row that holds their names."
        )
    return names
