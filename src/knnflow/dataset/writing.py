"""Writing CSV that a spreadsheet shows, and does not run."""

import re

import pandas as pd

# Numbers and the bare signs that grade a test (+, ++, -) are harmless and stay as they are.
_FORMULA = re.compile(
    r"(?![+-]+$|[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$)(\s*[=+\-@＝＋－＠]|[\t\n])"  # noqa: RUF001
)


def defused(text: str) -> str:
    """Put an apostrophe before text that starts like a formula."""
    text = text.replace("\r\n", "\n").replace(
        "\r", "\n"
    )  # A bare return is not quoted, and ends the row.
    return f"'{text}" if _FORMULA.match(text) else text


def as_csv(frame: pd.DataFrame, header: bool = True, separator: str = ",") -> str:
    texts = frame.select_dtypes(exclude=["number", "bool"])
    safe = frame.assign(**{str(name): _defused(column) for name, column in texts.items()})
    names = [defused(name) for name in frame.columns]
    return safe.to_csv(sep=separator, index=False, header=header and names, lineterminator="\n")


def _defused(column: "pd.Series[str]") -> "pd.Series[str]":
    codes, distinct = pd.factorize(column)
    cells = pd.Index([*map(defused, distinct), ""], dtype=object)
    return pd.Series(cells[codes], column.index, dtype=object)
