"""held_out.csv: every held-out prediction, from which the scores can be worked out again."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from knnflow.dataset.writing import defused
from knnflow.evaluation.scores.outcomes import (
    AmountOutcomes,
    AnyOutcomes,
    ClassOutcomes,
    Outcomes,
)
from knnflow.model.answers import AmountAnswers, Answers, ClassAnswers
from knnflow.model.cases import Bools, Ints
from knnflow.model.targets import Amounts, Labels, Target

HELD_OUT = "held_out.csv"
_FLAGS = ("uncertain", "unusual", "too_many_missing")


def held_out_csv(outcomes: AnyOutcomes, row_numbers: Ints) -> bytes:
    """A `threshold` or a `weight` has a column only where it plays a part."""
    table: dict[str, Any] = {
        "row": row_numbers,
        "patient": outcomes.patients,
        "repeat": outcomes.repeats,
        "fold": outcomes.folds,
    }
    if not np.isnan(outcomes.thresholds).all():
        table["threshold"] = outcomes.thresholds
    if np.ptp(outcomes.weights):
        table["weight"] = outcomes.weights
    table |= {name: on for name, on in outcomes.answers.flags.items() if name in _FLAGS}
    of_kind = _class_columns if isinstance(outcomes.truth, Labels) else _amount_columns
    table |= of_kind(outcomes)
    content = io.BytesIO()
    # Arrow writes the millions of numbers of many classes ten times as fast as pandas.
    csv.write_csv(pa.table(list(table.values()), list(table)), content)
    return content.getvalue()


def read_held_out(
    content: bytes, classes: Sequence[str], positive: str | None
) -> tuple[AnyOutcomes, Ints]:
    """The outcomes, and the number of each one's row. An amount has no `classes`."""
    texts = {"diagnosis": str, "prediction": str} if classes else None
    table = pd.read_csv(io.BytesIO(content), dtype=texts)

    def column(name: str, default: object = None) -> Any:
        return table[name].to_numpy() if name in table else np.full(len(table), default)

    flags: dict[str, Bools] = {name: column(name, False) for name in _FLAGS}
    truth: Target
    answers: Answers
    if classes:
        code = None if positive is None else classes.index(positive)
        truth = Labels(tuple(classes), column("diagnosis_code"), code)
        probabilities = table.iloc[:, -len(classes) :].to_numpy(float)
        answers = ClassAnswers(flags, column("prediction_code"), probabilities)
    else:
        truth = Amounts(column("outcome") * 1.0)
        answers = AmountAnswers(flags, *(column(n) * 1.0 for n in ("prediction", "low", "high")))
    design = column("patient"), column("fold"), column("repeat")
    stakes = column("threshold", np.nan), column("weight", 1.0)
    return Outcomes(truth, answers, *design, *stakes), column("row")


def _class_columns(outcomes: ClassOutcomes) -> dict[str, Any]:
    truth, answers = outcomes.truth, outcomes.answers
    names = np.array([*map(defused, truth.classes), ""], object)
    return {
        "diagnosis": names[truth.codes],
        "prediction": names[answers.predicted],
        "diagnosis_code": truth.codes,
        "prediction_code": answers.predicted,
    } | {f"p_{name}": p for name, p in zip(truth.classes, answers.probabilities.T, strict=True)}


def _amount_columns(outcomes: AmountOutcomes) -> dict[str, Any]:
    answers = outcomes.answers
    return {
        "outcome": outcomes.truth.values,
        "prediction": answers.predicted,
        "low": answers.low,
        "high": answers.high,
    }
