"""One source, read whole into named columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np
import pyarrow as pa

from knnflow.config.settings import TableSettings
from knnflow.dataset import limits
from knnflow.dataset.field import Part
from knnflow.dataset.formats import is_unnamed, open_sheet
from knnflow.dataset.formats.heading import Heading
from knnflow.dataset.formats.sheet import Block, first_rows
from knnflow.dataset.identifiers import has_id_word, is_id_name
from knnflow.dataset.sources import Source
from knnflow.dataset.values.cells import Cells, is_blank, is_text, matches, spread
from knnflow.dataset.values.numbers import Notation, notation_of, read_numbers
from knnflow.errors import InputError, listing
from knnflow.model.cases import Ints
from knnflow.model.names import USUAL_TARGETS, key


@dataclass(frozen=True)
class Export:
    """`names` and `parts` are found by a name's key. `misfits` is as in a block."""

    source: str
    heading: Heading
    names: dict[str, str]
    parts: dict[str, tuple[Part, ...]]
    unnamed: frozenset[str]
    categories: tuple[str, ...]
    lines: Ints
    misfits: Ints
    notes: tuple[str, ...]


def read_export(source: Source, settings: TableSettings, cells_before: int) -> Export:
    """`cells_before` counts the cells of the sources read so far, against the limit."""
    wanted = [*filter(None, [settings.id, settings.group]), *settings.drop]
    wanted += [settings.target] if settings.target else USUAL_TARGETS
    with open_sheet(source.name, source.content, settings.read, wanted) as sheet:
        heading, rest = sheet.heading, _within_limit(sheet.blocks, cells_before)
        first = first_rows(rest, source.name)
        dropped = set(map(key, settings.drop))
        used = [first.cells[p] for p, name in enumerate(heading.names) if key(name) not in dropped]
        notation = notation_of(used, sheet.delimiter, settings.read.decimal)
        as_typed = set(map(key, [*wanted, *settings.read.categories]))
        measures = cache(lambda: _measures(first, heading, as_typed, notation))
        blocks = [first, *_map_alongside(lambda b: _to_floats(b, measures(), notation), rest)]
    source.check_unchanged()
    parts = [_parts(blocks, place, notation) for place in range(len(heading.names))]
    names = _names(heading, parts, dropped, source.name)
    notes = dict.fromkeys(note for block in blocks for note in block.notes)
    return Export(
        source=source.name,
        heading=heading,
        names={key(name): name for name in names.values()},
        parts={key(name): parts[place] for place, name in names.items()},
        unnamed=frozenset(name for place, name in names.items() if name != heading.names[place]),
        categories=sheet.categories,
        lines=np.concatenate([block.lines for block in blocks]),
        misfits=np.concatenate([block.misfits for block in blocks]),
        notes=(*sheet.notes, *heading.notes, *notes, *notation.notes()),
    )


def _within_limit(blocks: Iterable[Block], cells: int) -> Iterator[Block]:
    for block in blocks:
        cells += len(block) * block.cells.num_columns
        limits.CELLS.check(cells, "The table")
        yield block


def _measures(first: Block, heading: Heading, as_typed: set[str], notation: Notation) -> list[int]:
    """The places of number columns whose spelling will not matter, as an id's or a label's does."""

    def is_measure(name: str, cells: Cells) -> bool:
        if not is_text(cells) or key(name) in as_typed or is_id_name(name) or has_id_word(name):
            return False
        sample = spread(cells, 200)
        coded = matches(sample, r"\s*(?:0\d+|\d{16,})\s*").any()
        return not (coded or read_numbers(sample, notation).unreadable.any())

    columns = enumerate(zip(heading.names, first.cells.columns, strict=True))
    return [place for place, (name, cells) in columns if is_measure(name, cells)]


def _map_alongside(convert: Callable[[Block], Block], blocks: Iterable[Block]) -> list[Block]:
    """Convert each block while the next is being split, within Arrow's count of threads."""
    if pa.cpu_count() == 1:
        return list(map(convert, blocks))
    with ThreadPoolExecutor(pa.cpu_count() - 1) as pool:
        return list(pool.map(convert, blocks))


def _to_floats(block: Block, measures: list[int], notation: Notation) -> Block:
    """Done early, so that a large file's text is never all in memory."""
    columns = block.cells.columns
    for place in measures:
        numbers = read_numbers(columns[place], notation)
        if not numbers.unreadable.any():
            columns[place] = pa.array(numbers.values)
    cells = pa.table(columns, names=block.cells.column_names)
    return Block(cells, block.lines, block.misfits, block.notes)


def _parts(blocks: Sequence[Block], place: int, notation: Notation) -> tuple[Part, ...]:
    chunks = (chunk for block in blocks for chunk in block.cells[place].chunks)
    runs = groupby(chunks, key=lambda chunk: chunk.type)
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
