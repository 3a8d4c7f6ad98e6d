"""The graphics that the page draws as tables, so that names of any length wrap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from knnflow.evaluation.scores.summary import SCORES, Estimate, Part, Performance

_CLASSES_IN_A_MATRIX, _CONFUSIONS = 10, 15
_HEADINGS_THAT_FIT, _SHORT_NAME = 3, 3
_WIDEST_RATIO = 3.0  # A tiny site's interval would else squeeze all others into a dot.


@dataclass(frozen=True)
class Scale:
    """The span of numbers that a cell's width stands for."""

    low: float
    high: float

    @staticmethod
    def covering(values: Iterable[float]) -> "Scale":
        ordered = sorted(values)
        return Scale(ordered[0], ordered[-1])

    def place(self, value: float) -> float:
        """From 0 to 100, as a percentage of the width."""
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(100 * min(max(share, 0), 1), 1)

    def stretch(self, one: float, other: float) -> str:
        """The style of an element that reaches from one value to the other."""
        left, right = sorted((self.place(one), self.place(other)))
        return f"left:{left}%;width:{right - left:.1f}%"


@dataclass(frozen=True)
class Bars:
    """Named rows of bars from zero. With a `legend`, each row has a bar for each of its entries."""

    title: str
    rows: list[tuple[str, tuple[float, ...]]]
    scale: Scale
    legend: list[str]


@dataclass(frozen=True)
class ForestPlot:
    """One score's column in a table of parts. `whole` is its value over all the cases."""

    name: str
    scale: Scale | None
    whole: Estimate | None


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix: each row's cells are a count and its share of the true class.

    Where the names would not fit above the columns, `letters` stand for them.
    """

    names: Sequence[str]
    letters: list[str]
    rows: list[list[tuple[int, float]]]


def key(place: int) -> str:
    """What stands for a row's name above its column. A number could be taken for a name."""
    return f"({chr(ord('a') + place)})"


def scale_of(estimates: Iterable[Estimate]) -> Scale:
    """It reaches zero, and the ends of every interval."""
    return Scale.covering([0.0, *(end for each in estimates for end in (each.low, each.high))])


def forest_plots(parts: Sequence[Part], whole: Performance) -> list[ForestPlot]:
    """The scores by which periods, sites and subgroups are set side by side."""
    found = []
    for place, name in enumerate(whole.telling()):
        known = [score for part in parts if (score := part.scores.get(name))]
        ends = [end for score in known for end in (score.low, score.high)]
        if SCORES[name].ideal == 1:
            ends = [min(max(end, -1), _WIDEST_RATIO) for end in ends]
        if known:
            overall = whole.scores.get(name)
            scale = Scale.covering([*ends, overall.value]) if overall and place < 2 else None
            found.append(ForestPlot(name, scale, overall))
    return found


def confusion_matrix(performance: Performance, names: Sequence[str]) -> Matrix | None:
    """None for so many classes that `commonest_confusions` says more."""
    if len(names) > _CLASSES_IN_A_MATRIX:
        return None
    names_fit = len(names) <= _HEADINGS_THAT_FIT or max(map(len, names)) <= _SHORT_NAME
    letters = [] if names_fit else [key(place) for place in range(len(names))]
    rows = [[(n, n / max(sum(row), 1)) for n in row] for row in performance.confusion]
    return Matrix(names, letters, rows)


def commonest_confusions(
    performance: Performance, names: Sequence[str]
) -> list[tuple[str, str, int, float]]:
    """The true class, the class that it was taken for, how often, and that as its share."""
    table = np.array(performance.confusion)
    wrong = table - np.diag(np.diag(table))
    cells = np.argsort(-wrong, axis=None, kind="stable")[:_CONFUSIONS]
    return [
        (names[true], names[said], int(table[true, said]), table[true, said] / table[true].sum())
        for true, said in zip(*np.divmod(cells, len(table)), strict=True)
        if wrong[true, said]
    ]
