"""What a reader of predictions should know about the file as a whole. None changes an answer."""

from collections.abc import Iterator

import numpy as np

from knnflow.errors import listing
from knnflow.evaluation.sample import Sample
from knnflow.model.answers import Answers
from knnflow.model.cases import Cases, thinned
from knnflow.model.predictor import Predictor
from knnflow.model.targets import Target
from knnflow.prediction.presenters import Presenter

_ENOUGH_TO_COMPARE, _COMPARED_CASES = 20, 2_000


def shift_notes(
    predictor: Predictor, presenter: Presenter, cases: Cases, answers: Answers
) -> Iterator[str]:
    """A whole file can be plainly in other units although no single case looks unusual."""
    if len(cases) < _ENOUGH_TO_COMPARE or answers.answered.sum() < _ENOUGH_TO_COMPARE:
        return
    from knnflow.evaluation.promotion.changes import reference  # A few cases need not load these.
    from knnflow.evaluation.promotion.drift import shifts

    rows = thinned(np.flatnonzero(answers.answered), _COMPARED_CASES)
    training = reference(_unrelated(predictor.cases, predictor.target))
    found = shifts(training, _unrelated(cases.take(rows), presenter.strata(answers.take(rows))))
    if moved := [f"{shift.column!r} {shift.alarm}" for shift in found if shift.alarm]:
        yield f"Check these cases against the training table: {listing(moved, 3)}."


def _unrelated(cases: Cases, target: Target) -> Sample:
    rows = np.arange(len(cases))
    return Sample(cases, target, rows, rows, np.arange(len(cases.columns)))
