"""What a reader of predictions should know about the file as a whole. None changes an answer."""

from collections.abc import Iterator

import numpy as np

from knnflow.errors import listing
from knnflow.evaluation.promotion.changes import reference
from knnflow.evaluation.promotion.drift import shifts
from knnflow.evaluation.sample import Sample
from knnflow.model.answers import NO_PREDICTION, Answers
from knnflow.model.cases import Cases, thinned
from knnflow.model.predictor import Predictor
from knnflow.model.targets import Labels

_ENOUGH_TO_COMPARE, _COMPARED_CASES = 20, 2_000


def caveats(predictor: Predictor, cases: Cases, answers: Answers) -> Iterator[str]:
    rule = predictor.rule
    if rule.threshold is not None and rule.positive is not None:
        positive, level = predictor.classes[rule.positive], rule.threshold
        yield f"To miss fewer, {positive!r} is predicted from a probability of {level:.3g}."
    answered = thinned(np.flatnonzero(answers.predicted != NO_PREDICTION), _COMPARED_CASES)
    if len(answered) < _ENOUGH_TO_COMPARE:
        return
    # Values that are too small lie among the training rows, so no single case looks unusual.
    predicted = Labels(predictor.classes, answers.predicted[answered])
    training = reference(_unrelated(predictor.cases, predictor.target))
    found = shifts(training, _unrelated(cases.take(answered), predicted))
    if moved := [f"{shift.column!r} {shift.alarm}" for shift in found if shift.alarm]:
        yield f"Check these cases against the training table: {listing(moved, 3)}."


def _unrelated(cases: Cases, labels: Labels) -> Sample:
    rows = np.arange(len(cases))
    return Sample(cases, labels, rows, rows, np.arange(len(cases.columns)))
