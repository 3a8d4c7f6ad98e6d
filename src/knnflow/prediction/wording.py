"""Figures and values as a clinician reads them."""

import math

import numpy as np

Value = float | str | None
"""A cell in its original units. None is missing."""


def rounded(number: float, digits: int = 3) -> str:
    """So many significant digits, or all of those before the point, and no exponent."""
    if abs(number) >= 10 ** (digits - 1):
        return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:.0f}"
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def as_recorded(value: Value) -> str:
    """A cell, to the four digits that a measurement has at most."""
    if isinstance(value, str):
        return value
    return "missing" if value is None or math.isnan(value) else rounded(value, 4)
