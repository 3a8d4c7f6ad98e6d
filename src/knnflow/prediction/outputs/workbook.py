"""Predictions as an Excel workbook that is ready to filter and to print."""

import math
from collections.abc import Iterable
from typing import IO, Any

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from knnflow.prediction.explanation import EXPLANATION_COLUMNS
from knnflow.prediction.flags import in_words
from knnflow.prediction.outputs.handout import Handout, nearest_in_words
from knnflow.prediction.predictions import Predictions

_MOST_CASES = 200_000
"""The whole workbook is held in memory in order to sort it."""

_WIDEST = 28
_RAGGED_EDGE, _LINE_HEIGHT = 2, 15
_HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1C2430", "text_wrap": True}
_CELL = {"valign": "top", "bottom": 1, "bottom_color": "#DDE2E8", "indent": 1}
_TEXT = {"num_format": "@", "text_wrap": True, "align": "left"}
_ALERT = {"bg_color": "#FDF0E6"}


def write_workbook(batches: Iterable[Predictions], file: IO[bytes]) -> None:
    handout = Handout.of(batches, _MOST_CASES, "A workbook")
    # In memory, since the library's temporary files would hold patients' data.
    with Workbook(file, {"in_memory": True}) as book:
        _write_cases(book, handout)
        _write_about(book, handout)


def _write_cases(book: Workbook, handout: Handout) -> None:
    sheet, table = book.add_worksheet("Predictions"), _table(handout)
    alerts = handout.presenter.is_alert(handout.cases.answers)[handout.order].tolist()
    lines = [1] * len(table)
    for place, (name, column) in enumerate(table.items()):
        is_number = pd.api.types.is_numeric_dtype(column)
        lengths = [6] if is_number else column.fillna("").str.len().tolist()
        width = min(max(len(str(name)) + 3, *lengths), _WIDEST)
        style = _CELL | (_number_style(str(name), handout) if is_number else _TEXT)
        formats = book.add_format(style), book.add_format(style | _ALERT)
        sheet.set_column(place, place, width + 2)
        sheet.write_string(0, place, str(name), book.add_format(style | _HEADER))
        for row, (cell, is_alert) in enumerate(zip(column.tolist(), alerts, strict=True), 1):
            _write_cell(sheet, row, place, cell, formats[is_alert])
        if max(lengths) > width:
            lines = [
                max(n, math.ceil(size / (width - _RAGGED_EDGE)))
                for n, size in zip(lines, lengths, strict=True)
            ]
    for row, count in enumerate(lines, 1):
        if count > 1:  # Not every program fits a row to its wrapped text by itself.
            sheet.set_row(row, count * _LINE_HEIGHT)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    sheet.repeat_rows(0)
    sheet.print_area(0, 0, len(table), table.shape[1] - 2)  # The footer names the run.
    _set_up_printing(sheet, handout)


def _table(handout: Handout) -> pd.DataFrame:
    cases = handout.cases
    table = cases.text_table().assign(flags=[in_words(flags) for flags in cases.flags])
    if explanations := cases.explanations:
        table = table.drop(columns=[*EXPLANATION_COLUMNS, "run_id"]).assign(
            similar_patients=[why.similar for why in explanations],
            raised_by=[why.moved_by(1) for why in explanations],
            lowered_by=[why.moved_by(-1) for why in explanations],
            nearest_patients=[nearest_in_words(why) for why in explanations],
            run_id=cases.run_id,
        )
    return table.iloc[handout.order]


def _number_style(name: str, handout: Handout) -> dict[str, Any]:
    is_given = name in handout.cases.given
    return {
        "align": "right",
        "num_format": "General" if is_given else handout.presenter.number_format,
    }


def _write_cell(sheet: Worksheet, row: int, column: int, cell: Any, style: Any) -> None:
    """By type and never by look, so that text that starts like a formula stays text."""
    if pd.isna(cell) or cell == "":
        sheet.write_blank(row, column, None, style)
    elif isinstance(cell, str):
        sheet.write_string(row, column, cell, style)
    else:
        sheet.write_number(row, column, cell, style)


def _write_about(book: Workbook, handout: Handout) -> None:
    sheet = book.add_worksheet("About")
    facts = {
        "Predicted": handout.presenter.name,
        "Run": handout.cases.run_id,
        "Written": handout.written,
        "Rule": handout.presenter.rule,
        "Cases": handout.counts(),
        **{f"Flag {flag}": meaning for flag, meaning in handout.legend().items()},
    }
    sheet.set_column(0, 0, 24, book.add_format({"bold": True}))
    sheet.set_column(1, 1, 100)
    for row, pair in enumerate(facts.items()):
        for column, text in enumerate(pair):
            sheet.write_string(row, column, text)
    _set_up_printing(sheet, handout)


def _set_up_printing(sheet: Worksheet, handout: Handout) -> None:
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.set_margins(left=0.4, right=0.4)
    sheet.set_header(f"&L{_margin_text(handout.title)}&R{_margin_text(handout.presenter.rule)}")
    sheet.set_footer(f"&L{_margin_text(handout.origin)}&RPage &P of &N")


def _margin_text(text: str) -> str:
    """In a page's margin, an ampersand starts a code, and all the text must fit 255 characters."""
    printable = "".join(filter(str.isprintable, text))
    return printable.replace("&", "&&")[:120].rstrip("&")
