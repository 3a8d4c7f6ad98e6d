"""Writing CSV that a spreadsheet shows, and does not run."""

import re
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Numbers and the bare signs that grade a test (+, ++, -) are harmless and stay as they are.
_FORMULA = re.compile(
    r"(?![+-]+$|[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$)(\s*[=+\-@＝＋－＠]|[\t\n])"  # noqa: RUF001
)


def defused(text: str) -> str:
    """Put an apostrophe before text that starts like a formula."""
    # Some readers end a row at a bare return.
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(text) else text


def as_csv(frame: pd.DataFrame, header: bool = True, separator: str = ",") -> str:
    """As pandas writes it, but several times as fast. Arrow's own writer would quote every text."""
    columns = [_cells(column, separator) for _, column in frame.items()]
    rows = pc.binary_join_element_wise(*columns, separator, null_handling="replace").to_pylist()
    names = separator.join(_text(name, separator) for name in frame.columns)
    return "\n".join([*[names] * header, *rows, ""])


def _cells(column: "pd.Series[Any]", separator: str) -> Any:
    if column.dtype.kind in "iuf":
        numbers = pa.array(column.to_numpy(), from_pandas=True)
        texts = numbers.cast(pa.string())
        if column.dtype.kind == "f":  # So that 1.0 is not read back as a whole number.
            is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
            texts = pc.if_else(is_whole, pc.binary_join_element_wise(texts, "0", "."), texts)
        return texts
    codes, distinct = pd.factorize(column)
    cells = pa.array([_text(str(cell), separator) for cell in distinct.tolist()], pa.string())
    return cells.take(pa.array(codes, mask=codes < 0))


def _text(text: str, separator: str) -> str:
    text = defused(text)
    needs_quotes = separator in text or '"' in text or "\n" in text
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
