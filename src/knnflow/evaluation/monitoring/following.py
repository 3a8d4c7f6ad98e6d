"""Following the live model up on a new table: how it did, and what the new model changes."""

from datetime import UTC, datetime

import numpy as np

from knnflow.evaluation.monitoring.checkup import ChangedDecisions, Checkup
from knnflow.evaluation.monitoring.dead_columns import dead_columns
from knnflow.evaluation.promotion.alignment import aligned
from knnflow.evaluation.promotion.changes import Changes, Contender
from knnflow.evaluation.scores.alerts import clear_changes
from knnflow.evaluation.scores.measuring import measure
from knnflow.evaluation.scores.outcomes import Outcomes
from knnflow.model.cases import thinned
from knnflow.model.targets import Labels

SIGMAS = 3.0
"""An alert needs this many standard errors, since several tests are made every month for years."""

_FEWEST_PATIENTS = 30
"""With fewer, the normal approximations behind the alerts do not hold."""

_SCORED_ROWS, _COMPARED_ROWS = 20_000, 5_000

_MOVED = 0.5
"""An amount has moved when it changes by this share of the live model's mean absolute error."""


def check_up(
    changes: Changes, run_id: str, recorded_by: str, prevalence: float | None, jobs: int = 1
) -> Checkup | None:
    """Score the live run, which is `run_id`, on the rows that it never saw, if there are any."""
    if not len(changes.unseen):
        return None
    predictor, expected = changes.live.predictor, changes.live.performance.scores
    unseen = changes.table.take(thinned(changes.unseen, _SCORED_ROWS))
    cases = aligned(unseen.cases, predictor.columns)
    answers = predictor.predict(cases, jobs)
    outcomes = Outcomes.of(answers, unseen.target, unseen.units, predictor.threshold)
    outcomes = outcomes.at_prevalence(prevalence)
    performance, alerts = measure(outcomes), []
    if performance.patients >= _FEWEST_PATIENTS:
        alerts += clear_changes(expected, performance.scores, SIGMAS)
        alerts += dead_columns(predictor, cases, outcomes, SIGMAS)
    return Checkup(
        time=datetime.now(UTC),
        run_id=run_id,
        recorded_by=recorded_by,
        rows=len(changes.unseen),
        scores=performance.scores,
        expected=expected,
        observed=performance.observed,
        predicted=performance.expected,
        alerts=alerts,
    )


def changed_decisions(changes: Changes, new: Contender, jobs: int = 1) -> ChangedDecisions | None:
    """Ask both models about the new table's cases. None if they have answered none in common."""
    count = min(len(new.sample), _COMPARED_ROWS)
    cases = new.sample.cases.take(np.arange(count) * len(new.sample) // count)
    before, after = (
        run.predictor.predict(aligned(cases, run.predictor.columns), jobs)
        for run in (changes.live, new)
    )
    answered = before.answered & after.answered
    if not answered.any():
        return None
    old, now = before.predicted[answered], after.predicted[answered]
    own, known = new.sample.target, changes.table.target
    if isinstance(own, Labels) and isinstance(known, Labels):
        as_known = np.zeros(len(own.classes), np.int64)
        as_known[own.codes] = known.codes
        return ChangedDecisions(int((as_known[now.astype(np.int64)] != old).sum()), len(old))
    error = changes.live.performance.scores["mae"]
    margin = _MOVED * error.value if error else 0.0
    return ChangedDecisions(int((abs(now - old) > margin).sum()), len(old), margin)
