"""External validation: a stored model's scores on other cases, beside its own held-out ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from knnflow.errors import InputError
from knnflow.evaluation.scores.measuring import compare
from knnflow.evaluation.scores.outcomes import AnyOutcomes
from knnflow.evaluation.scores.summary import Baseline, Part, Performance, ScoreChange, Scores
from knnflow.model.cases import Floats
from knnflow.model.targets import Labels

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Evaluation(Performance):
    """What `evaluate` finds: the model's performance on the cases in `source`.

    `changes` sets each score against the run's own, which `held_out` lists, and `alerts` say
    where calibration or discrimination has clearly moved. `against` holds the comparison with
    a column of other predictions, under that column's name. `caveats` qualify the scores.
    """

    run_id: str
    source: str
    held_out: Scores
    changes: dict[str, ScoreChange]
    alerts: list[str]
    subgroups: dict[str, list[Part]]
    against: dict[str, Baseline]
    caveats: list[str]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each score: `value`, `low`, `high`, `held_out` and a `verdict`."""
        frame, changes = super().to_frame(), self.changes.items()
        frame["held_out"] = frame.index.map({name: each.first.value for name, each in changes})
        frame["verdict"] = frame.index.map({name: each.verdict for name, each in changes})
        return frame

    def _remarks(self) -> list[str]:
        return [f"Run {self.run_id} on {self.cases:,} cases.", *self.alerts, *self.caveats]


def compare_columns(outcomes: AnyOutcomes, columns: Mapping[str, Floats]) -> dict[str, Baseline]:
    """Judge someone else's risks or amounts on the cases for which they are given."""
    baselines: dict[str, Baseline] = {}
    for name, values in columns.items():
        given = np.flatnonzero(~np.isnan(values))
        if len(given) < 2:
            raise InputError(f"--against {name!r} is blank for nearly all the labelled cases.")
        ours, theirs = outcomes.take(given), values[given, None]
        if isinstance(ours.truth, Labels):
            _check_risks(name, theirs, ours.truth)
            ours, theirs = _positive_against_rest(ours), np.hstack([1 - theirs, theirs])
        baselines |= compare(ours, {name: theirs})
    return baselines


def _check_risks(name: str, values: Floats, truth: Labels) -> None:
    if truth.positive is None:
        raise InputError(
            "--against takes risks of the positive class, and this model has none. "
            "Train it with --positive."
        )
    if outside := int(((values < 0) | (values > 1)).sum()):
        raise InputError(
            f"--against takes risks from 0 to 1, but {outside:,} values of {name!r} lie outside "
            "that. Divide percentages by 100, and turn a score in points into its risk."
        )


def _positive_against_rest(outcomes: AnyOutcomes) -> AnyOutcomes:
    truth, answers = outcomes.truth, outcomes.answers
    risks = outcomes.expected[:, [truth.positive]]
    return replace(
        outcomes,
        truth=Labels(("rest", "positive"), (truth.codes == truth.positive) * 1, 1),
        answers=replace(
            answers,
            probabilities=np.hstack([1 - risks, risks]),
            predicted=(answers.predicted == truth.positive) * 1,
        ),
    )
