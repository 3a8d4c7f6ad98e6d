"""Each case's flags as text: the documented names, and `name:column` for the columns at fault."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from knnflow.model.answers import Answers
from knnflow.model.cases import UNSEEN, Bools, Cases, Ints, thinned

SEPARATOR, OF_COLUMN = ";", ":"

MEANINGS = {
    "uncertain": "The decision could go either way, so the case deserves a second look.",
    "unusual": "The case is unlike the training cases. Check its values and their units.",
    "tie": "The neighbours' vote was tied.",
    "imputed": "A value is missing that the training cases nearly always had.",
    "unseen_category": "A category was not in the training table, and is treated as missing.",
    "too_many_missing": "Too many values are missing for a prediction.",
    "breaks_rule": "A value breaks one of the rules that were set for its column.",
}
"""In the order in which a case's flags are listed."""

_IMPUTED_RATE = 0.05
"""At most this share of cases like the training rows is flagged `imputed`."""

_NAMED_COLUMNS, _ROWS_SURVEYED = 5, 20_000


@dataclass(frozen=True)
class Flagger:
    """Words the flags of a model's cases. Its arrays have an entry for each of its columns."""

    names: list[str]
    is_category: Bools
    is_seldom_missing: Bools

    @staticmethod
    def of(training: Cases) -> "Flagger":
        return Flagger(
            [column.name for column in training.columns],
            np.array([column.categories is not None for column in training.columns]),
            _seldom(np.isnan(thinned(training.values, _ROWS_SURVEYED))),
        )

    def texts(self, cases: Cases, answers: Answers, breaches: Mapping[str, Bools]) -> list[str]:
        """`breaches` marks the cases that break the rule of each column that has one."""
        answered = answers.answered[:, None]
        by_column = {
            "imputed": np.isnan(cases.values) & self.is_seldom_missing & answered,
            "unseen_category": (cases.values == UNSEEN) & self.is_category & answered,
        }
        marks = {(flag, ""): on for flag, on in answers.flags.items() if flag not in by_column}
        for flag, cells in by_column.items():
            for place in cells.any(axis=0).nonzero()[0]:
                marks[flag, self.names[place]] = cells[:, place]
        marks |= {("breaks_rule", name): on for name, on in breaches.items()}
        labels, matrix = list(marks), np.array(list(marks.values()))
        texts, known = [""] * len(cases), dict[bytes, str]()
        for case in np.flatnonzero(matrix.any(axis=0)).tolist():
            pattern = matrix[:, case]
            if (key := pattern.tobytes()) not in known:
                known[key] = _joined([labels[place] for place in pattern.nonzero()[0]])
            texts[case] = known[key]
        return texts


def parsed(flags: str) -> dict[str, list[str]]:
    """A case's flags, each with the columns that it names."""
    found: dict[str, list[str]] = {}
    for part in filter(None, flags.split(SEPARATOR)):
        flag, _, column = part.partition(OF_COLUMN)
        found.setdefault(flag, []).extend(filter(None, [column]))
    return found


def in_words(flags: str) -> str:
    """For people: `unusual, imputed (crp, albumin)`."""
    return ", ".join(
        f"{flag} ({', '.join(columns)})" if columns else flag
        for flag, columns in parsed(flags).items()
    )


def _joined(marks: list[tuple[str, str]]) -> str:
    parts = []
    for flag in MEANINGS:
        if columns := [column for marked, column in marks if marked == flag]:
            named = [column.replace(SEPARATOR, ",") for column in columns if column]
            parts += [flag, *(f"{flag}{OF_COLUMN}{column}" for column in named[:_NAMED_COLUMNS])]
    return SEPARATOR.join(parts)


def _seldom(missing: Bools) -> Bools:
    """The most complete columns, as many as together leave few training rows with a gap.

    A limit for each column alone would not do: thirty labs that each lack 4% flag most cases.
    """
    counts: Ints = missing.sum(axis=0)
    order = np.argsort(counts, kind="stable")
    flagged = np.logical_or.accumulate(missing[:, order], axis=1).mean(axis=0)
    too_often = counts[order][flagged > _IMPUTED_RATE]
    return np.asarray(counts < too_often.min(initial=len(missing) + 1))
