"""Charts as the JSON that Plotly draws in the browser.

Plotly neither wraps text nor makes room for it. So it draws only numeric axes, and every name
of the user's stands in the page's own text: in a legend, a heading or a table.
"""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from knnflow.evaluation.scores.summary import Estimate

Spec = dict[str, Any]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#7B848F"
DASHES = ("solid", "dash", "dot", "dashdot")

_HOVER_WIDTH = 34  # In characters, to fit a phone.


@dataclass(frozen=True)
class Series:
    """A line, dots, or both. All its text is plain, and one without a `name` has no legend.

    `hover` has a text for each point. `intervals` are drawn as bars on dots, else as a band.
    """

    name: str
    x: ArrayLike
    y: ArrayLike
    hover: Sequence[str] = ()
    colour: str = COLOURS[0]
    dash: str | None = "solid"
    symbol: str | None = None
    size: float = 7
    opacity: float = 1
    intervals: Sequence[Estimate] = ()

    def traces(self) -> list[Spec]:
        x, y = _numbers(self.x), _numbers(self.y)
        modes = {"lines": self.dash, "markers": self.symbol}
        trace: Spec = {
            "x": x,
            "y": y,
            "mode": "+".join(mode for mode, style in modes.items() if style),
            "line": {"color": self.colour, "dash": self.dash, "width": 2 - (self.colour == GREY)},
            "marker": {"color": self.colour, "symbol": self.symbol, "size": self.size},
            "opacity": self.opacity,
            "hoverinfo": "text" if self.hover else "skip",
            "hovertext": [_hover_text(text) for text in self.hover],
        }
        if not self.intervals:
            return [trace]
        lows, highs = np.array([(each.low, each.high) for each in self.intervals]).T
        if self.symbol:
            bars = {"array": _numbers(highs - y), "arrayminus": _numbers(y - lows)}
            return [trace | {"error_y": bars | {"color": self.colour, "thickness": 1, "width": 0}}]
        band = {"x": x + x[::-1], "y": _numbers([*lows, *highs[::-1]]), "fill": "toself"}
        return [
            band | {"mode": "none", "fillcolor": f"{self.colour}22", "hoverinfo": "skip"},
            trace,
        ]


@dataclass(frozen=True)
class Chart:
    """A figure of the page. The titles of its axes must be our own words."""

    title: str
    caption: str
    series: list[Series]
    x: Spec = field(default_factory=dict)
    y: Spec = field(default_factory=dict)
    height: int = 290

    def figure(self) -> Spec:
        traces = [trace for series in self.series for trace in series.traces()]
        return {"data": traces, "layout": {"xaxis": self.x, "yaxis": self.y}}


def guide(name: str, x: ArrayLike, y: ArrayLike, dash: str = "dot") -> Series:
    """A grey line to compare with."""
    return Series(name, x, y, colour=GREY, dash=dash)


def axis(title: str, low: float | None = None, high: float | None = None, **more: Any) -> Spec:
    """With `low` and `high`, it reaches a little beyond both."""
    if low is not None and high is not None:
        margin = 0.025 * (high - low) or 1
        more["range"] = [float(low - margin), float(high + margin)]
    return {"title": {"text": title}, **more}


def share_axis(title: str, high: float = 1) -> Spec:
    return axis(title, 0, high, tickformat="~%")


def largest(counts: ArrayLike, limit: int) -> list[int]:
    """The places of the largest counts, in their own order."""
    return sorted(np.argsort(-np.asarray(counts), kind="stable")[:limit].tolist())


def _numbers(values: ArrayLike) -> list[Any]:
    """To six significant digits, which keeps the page small. Dates are passed as text."""
    return [
        value if isinstance(value, str) else float(f"{value:.6g}") if np.isfinite(value) else None
        for value in np.asarray(values).tolist()
    ]


def _hover_text(text: str) -> str:
    """Wrapped, and escaped, since Plotly obeys some HTML tags."""
    lines = (
        part
        for line in text.splitlines()
        for part in ([line] if len(line) <= _HOVER_WIDTH else textwrap.wrap(line, _HOVER_WIDTH))
    )
    return "<br>".join(html.escape(line, quote=False) for line in lines)
