"""A chart as the JSON that Plotly draws in the browser."""

import html
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Spec = dict[str, Any]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8A929B"
DASHES = ("solid", "dash", "dot", "dashdot")
MAX_CLASSES = 30


@dataclass(frozen=True)
class Chart:
    """`title` and `caption` are plain text. Any other text must go through `label`."""

    title: str
    caption: str
    traces: list[Spec]
    layout: Spec = field(default_factory=dict)
    height: int = 300


def label(text: str, width: int = 22) -> str:
    """Shorten users' text, and escape it, since Plotly obeys some HTML tags."""
    if len(text) > width:
        text = f"{text[: width - 8]}…{text[-7:]}"
    return html.escape(text, quote=False)


def numbers(values: ArrayLike) -> list[Any]:
    """To five significant digits, which keeps the page small, with null where there is none."""
    array = np.asarray(values, float)
    if array.ndim > 1:
        return [numbers(row) for row in array]
    return [float(f"{value:.5g}") if np.isfinite(value) else None for value in array.tolist()]


def line(x: ArrayLike, y: ArrayLike, name: str, colour: str, dash: str = "solid") -> Spec:
    style = {"color": colour, "dash": dash, "width": 2}
    return {"x": numbers(x), "y": numbers(y), "name": name, "mode": "lines", "line": style}


def guide(x: ArrayLike, y: ArrayLike, name: str, dash: str = "dot") -> Spec:
    """A grey line to compare with."""
    return line(x, y, name, GREY, dash) | {"line": {"color": GREY, "dash": dash, "width": 1}}


def axis(title: str, **settings: Any) -> Spec:
    return {"title": {"text": title}, **settings}


def share_axis(title: str) -> Spec:
    return axis(title, range=[-0.02, 1.02], dtick=0.2)


def named_axis(names: list[str], width: int = 22, **settings: Any) -> Spec:
    """Names at the places 0, 1, ..., so that none is taken for a number or merged with another."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(n, width) for n in names]}
    angles = [0] if max(map(len, names)) <= 2 else [0, -45, -90]
    plain = {"showgrid": False, "ticklabeloverflow": "allow", "autotickangles": angles}
    return ticks | plain | settings


def largest(counts: ArrayLike, limit: int = MAX_CLASSES) -> list[int]:
    """The places of the largest counts, in their own order."""
    return sorted(np.argsort(-np.asarray(counts), kind="stable")[:limit].tolist())
