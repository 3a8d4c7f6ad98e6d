"""The promotion check: a new run goes live unless there is evidence against it.

Reasons are sent to Prefect and webhooks, so they name columns and established classes, and no more.
"""

import math
from collections.abc import Iterator

from knnflow.errors import listing
from knnflow.evaluation.promotion.changes import Changes, Contender
from knnflow.evaluation.scores.summary import SCORE_TITLES, Estimate, Performance
from knnflow.model.names import key

_WORSE_BY = 0.01
_RELABELLED_ROWS, _RELABELLED_SHARE = 5, 0.1
_AREA_LOST, _RECALL_LOST = 0.05, 0.2
_ALARMS_SHOWN, _NAMED_CLASS_ROWS = 5, 5


def objections(new: Contender, changes: Changes | None) -> list[str]:
    """The reasons to hold the new run, in plain words. `changes` is None without a live run."""
    reasons = list(_guessing(new))
    if changes:
        for check in (
            _other_classes,
            _lost_rows,
            _new_leaks,
            _moved_columns,
            _contradiction,
            _worse,
        ):
            reasons += check(new, changes)
    return reasons


def _guessing(new: Contender) -> Iterator[str]:
    area = new.performance.scores["roc_auc"]
    if area is None or area.low <= 0.5:
        yield f"It is no better than guessing: the interval of its ROC AUC, {area}, reaches 0.5."
    scores = new.performance.scores
    found, cleared = scores.get("sensitivity"), scores.get("specificity")
    has_threshold = new.predictor.rule.threshold is not None
    if has_threshold and found and cleared and found.value + cleared.low <= 1:
        yield (
            f"At its threshold it is no better than guessing: specificity is {cleared}. "
            "Ask for a lower --min-sensitivity."
        )


def _other_classes(new: Contender, changes: Changes) -> Iterator[str]:
    before, after = changes.live.class_counts, new.class_counts
    if before.keys() != after.keys():
        # A label on a row or two may be a remark that was typed into the wrong cell.
        labels = new.sample.target.classes
        named = [
            n for n in labels if n.casefold() in before or after[n.casefold()] >= _NAMED_CLASS_ROWS
        ]
        rare = [f"{len(labels) - len(named)} more on very few rows"] * (len(named) < len(labels))
        known = listing(changes.live.sample.target.classes)
        yield f"Its classes are {listing([*named, *rare])}, but the live run's are {known}."


def _lost_rows(new: Contender, changes: Changes) -> Iterator[str]:
    if 2 * new.rows < changes.live.rows:
        yield f"It has lost most of the rows: {new.rows:,}, down from {changes.live.rows:,}."
        return
    for name in changes.live.sample.target.classes:
        before, now = (run.class_counts.get(name.casefold()) for run in (changes.live, new))
        # Counts vary by their square root, so a small class can halve by chance.
        if before and now and 3 * now < before and before - now > 4 * math.sqrt(before + now):
            yield f"It has lost most of the rows of {name!r}: {now:,}, down from {before:,}."


def _new_leaks(new: Contender, changes: Changes) -> Iterator[str]:
    known = {key(name) for name in changes.live.leaks}
    if leaks := [repr(name) for name in new.leaks if key(name) not in known]:
        yield f"A column newly gives the label away: {listing(leaks)}. Leave it out with --drop."


def _moved_columns(new: Contender, changes: Changes) -> Iterator[str]:
    excused = {key(name) for name in (*new.dropped, *changes.live.leaks)}
    used = {key(name) for name in (*changes.live.used, *new.used)} - excused
    moved = [shift for shift in changes.shifts if shift.alarm and key(shift.column) in used]
    for shift in moved[:_ALARMS_SHOWN]:
        yield f"Column {shift.column!r} {shift.alarm}."
    if rest := moved[_ALARMS_SHOWN:]:
        yield f"More columns have moved: {listing(repr(shift.column) for shift in rest)}."


def _contradiction(new: Contender, changes: Changes) -> Iterator[str]:
    if changes.relabelled >= max(_RELABELLED_ROWS, _RELABELLED_SHARE * changes.recognised):
        yield (
            f"It contradicts the live run's cases: {changes.relabelled:,} of "
            f"{changes.recognised:,} shared rows now have another label. "
            "Were labels swapped or overwritten?"
        )
        return
    losses = [loss for trial in changes.trials for loss in _inverted(trial)]
    if _reads_as_before(new, changes):
        expected = changes.live.performance
        losses += [loss for trial in changes.trials for loss in _losses(trial, expected)]
    if losses:
        yield f"The labels contradict the live run's cases: {losses[0]}. Were they mixed up?"


def _inverted(trial: Performance) -> Iterator[str]:
    """A lost or altered column can make the live model guess, but not be reliably wrong."""
    if (area := trial.scores["roc_auc"]) and area.high < 0.5:
        yield f"its model's ROC AUC on them is {area.value:.2f}, worse than guessing"


def _reads_as_before(new: Contender, changes: Changes) -> bool:
    """Whether the live model can be expected to work on the new table at all."""
    used = {key(name) for name in changes.live.used}
    present = {key(column.name) for column in new.sample.cases.columns}
    return used <= present and not any(s.alarm and key(s.column) in used for s in changes.shifts)


def _losses(trial: Performance, expected: Performance) -> Iterator[str]:
    now, before = trial.scores["roc_auc"], expected.scores["roc_auc"]
    if now and before and _clearly_below(now, before, _AREA_LOST):
        yield f"its model's ROC AUC on them is {now.value:.2f}, down from {before.value:.2f}"
    for name, scores in expected.classes.items():
        now, before = trial.classes[name].recall, scores.recall
        if now and before and _clearly_below(now, before, _RECALL_LOST):
            yield f"its model agrees on {now.value:.0%} of {name!r}, down from {before.value:.0%}"


def _worse(new: Contender, changes: Changes) -> Iterator[str]:
    live = changes.live
    # Other settings, or the loss of a leaking column, can rightly lower the score.
    if new.method != live.method or len(new.leaks) < len(live.leaks):
        return
    for name in ("roc_auc", "balanced_accuracy"):
        now, before = new.performance.scores[name], live.performance.scores[name]
        if now and before and _clearly_below(now, before, _WORSE_BY):
            figures = f"{SCORE_TITLES[name]} {now} against {before}"
            yield f"It is clearly worse than the live run: {figures}."
            return


def _clearly_below(now: Estimate, before: Estimate, margin: float) -> bool:
    return now.high < before.low and now.value < before.value - margin
