"""Leaving out the rows of an export that are not cases."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from knnflow.dataset.formats.heading import Heading, without_number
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
    last_name = without_number(heading.names[words[-1]]).lower()
    repeats = bools(pc.equal(pc.utf8_lower(as_text(block.cells[words[-1]])), last_name)).copy()
    for row in np.flatnonzero(repeats):
        pairs = zip(_row(block, int(row)), map(without_number, heading.names), strict=True)
        repeats[row] = all(key(cell) == key(name) for cell, name in pairs)
    return block.where(~repeats, "Skipped rows that repeat the header.")


def _without_footer(block: Block) -> Block:
    end = len(block)
    while end > max(len(block) - _LONGEST_FOOTER, 1) and _is_footer(block, end - 1):
        end -= 1
    if end == len(block):
        return block
    note = f"Skipped the totals or notes below the table, from row {block.lines[end]} on."
    return block.where(np.arange(len(block)) < end, note)


def _is_footer(block: Block, row: int) -> bool:
    """Whether a row is a summary of the numbers above it, or a remark that stands alone."""
    cells = enumerate(_row(block, row))
    place, first = next(((place, cell) for place, cell in cells if cell), (0, ""))
    rest = (cell for _, cell in cells if cell not in NO_NUMBER)
    is_summary = _SUMMARY.fullmatch(first)
    if not all(is_summary and is_number(cell.rstrip(" %")) for cell in rest):
        return False
    above = as_text(block.cells[place][max(row - _LAST_ROWS, 0) : row])
    under_numbers = bool(matches(above, NUMBER).mean() > 0.5) and not is_number(first)
    if is_summary:
        if len(first) <= _LONGEST_CODE and matches(above, r"\D+").any():
            return row > max(len(block) - _LONGEST_FOOTER, 1) and _is_footer(block, row - 1)
        # In a column of categories, `total` or `average` may be a case's own value.
        under_ids = row > 2 and len(above.unique()) == len(above)
        set_apart = under_numbers or under_ids or _lacks_words(block, row)
        return set_apart and first not in above.to_pylist()
    # One word or number alone may be a case that was cut off, which must be reported.
    is_remark = " " in first or not any(map(str.isalnum, first))
    if block.misfits[row] or block.cells.num_columns == 1:
        return is_remark and bool(block.misfits[row])
    after_gap = np.count_nonzero(np.diff(block.lines[max(row - 5, 0) : row + 1]) > 1) == 1
    return is_remark and (under_numbers or bool(after_gap))


def _lacks_words(block: Block, row: int) -> bool:
    """Totals leave empty the text columns that the first case fills."""
    pairs = zip(_row(block, 0), _row(block, row), strict=True)
    return any(case and not is_number(case) and not cell for case, cell in pairs)


def _row(block: Block, row: int) -> Iterator[str]:
    return (spell(column[row].as_py()).strip() for column in block.cells.itercolumns())
