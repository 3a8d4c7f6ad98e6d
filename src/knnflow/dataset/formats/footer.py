"""Leaving out the rows of an export that are not cases."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from knnflow.dataset.formats.heading import Heading
from knnflow.dataset.formats.sheet import Block, joined
from knnflow.dataset.values.cells import NO_NUMBER, as_text, bools, matches, spell
from knnflow.dataset.values.numbers import NUMBER, is_number
from knnflow.model.names import key

# A row is judged by this many rows above it.
_LAST_ROWS = 100
_LONGEST_FOOTER = 20
_SUMMARY = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|mean|average|median|min|max|sd|count):?", re.IGNORECASE
)
# A summary's name this short may also be initials, a given name or a code: SD, Max, Min.
_LONGEST_CODE = 3


def only_cases(blocks: Iterable[Block], heading: Heading) -> Iterator[Block]:
    """The blocks without empty rows, repeats of the header, and totals or notes at the end."""
    # The last two blocks are joined, since a footer is judged by the rows above it.
    held: deque[Block] = deque()
    for block in blocks:
        cases = _without_header_repeats(_without_empty_rows(block), heading)
        if len(cases):
            held.append(cases)
        if len(held) > 2:
            yield held.popleft()
    if held:
        yield _without_footer(joined(held) if len(held) > 1 else held[0])


def _without_empty_rows(block: Block) -> Block:
    empty = block.misfits <= block.cells.num_columns
    for column in block.cells.itercolumns():
        empty &= bools(pc.equal(as_text(column), ""))
        if not empty.any():
            break
    return block.where(~empty)


def _without_header_repeats(block: Block, heading: Heading) -> Block:
    """Exports that were pasted together, or printed in pages, have the header more than once."""
    words = [p for p, name in enumerate(heading.names) if name and not is_number(name)]
    if not words:
        return block
    last_name = heading.names[words[-1]].lower()
    repeats = bools(pc.equal(pc.utf8_lower(as_text(block.cells[words[-1]])), last_name)).copy()
    for row in np.flatnonzero(repeats):
        pairs = zip(_row(block, int(row)), heading.names, strict=True)
        repeats[row] = all(key(cell) == key(name) for cell, name in pairs)
    if not repeats.any():
        return block
    return block.where(~repeats).noting("Skipped rows that repeat the header.")


def _without_footer(block: Block) -> Block:
    end = len(block)
    while end > max(len(block) - _LONGEST_FOOTER, 1) and _is_footer(block, end - 1):
        end -= 1
    if end == len(block):
        return block
    note = f"Skipped the totals or notes below the table, from row {block.lines[end]} on."
    return block.where(np.arange(len(block)) < end).noting(note)


def _is_footer(block: Block, row: int) -> bool:
    cells = _row(block, row)
    place, first = next(((p, cell) for p, cell in enumerate(cells) if cell), (0, ""))
    rest = [cell for cell in cells[place + 1 :] if cell not in NO_NUMBER]
    above = as_text(block.cells[place][max(row - _LAST_ROWS, 0) : row])
    under_numbers = matches(above, NUMBER).mean() > 0.5 and not is_number(first)
    if _SUMMARY.fullmatch(first) and all(map(is_number, rest)):
        if len(first) <= _LONGEST_CODE and matches(above, r"\D+").any():
            return row > 1 and row > len(block) - _LONGEST_FOOTER and _is_footer(block, row - 1)
        # In a column of categories, `total` or `average` may be a case's own value.
        under_ids = row > 2 and len(above.unique()) == len(above)
        set_apart = under_numbers or under_ids or _lacks_words(block, cells)
        return bool(set_apart) and first not in above.to_pylist()
    # One word or number alone may be a case that was cut off, which must be reported.
    is_remark = " " in first or not any(map(str.isalnum, first))
    after_gap = (np.diff(block.lines[max(row - 5, 0) : row + 1]) > 1).sum() == 1
    if block.misfits[row] or block.cells.num_columns == 1:
        return bool(block.misfits[row]) and is_remark and not rest
    return is_remark and not rest and bool(under_numbers or after_gap)


def _lacks_words(block: Block, cells: list[str]) -> bool:
    """Totals leave empty the text columns that the first case fills."""
    pairs = zip(_row(block, 0), cells, strict=True)
    return any(case and not is_number(case) and not cell for case, cell in pairs)


def _row(block: Block, row: int) -> list[str]:
    return [spell(column[row].as_py()).strip() for column in block.cells.itercolumns()]
