"""The reasons to hold a run, in plain words.

Reasons are sent to Prefect and webhooks, so they name columns and established classes, and no more.
"""

import math
from collections.abc import Iterator

from knnflow.errors import listing
from knnflow.evaluation.promotion.changes import Changes, Contender
from knnflow.evaluation.scores.summary import MIN_SHOWN_ROWS, SCORES, Estimate, Performance
from knnflow.model.names import key
from knnflow.model.targets import Labels

_WORSE_BY = 0.01
_RELABELLED_ROWS, _RELABELLED_SHARE = 5, 0.1
_AREA_LOST, _RECALL_LOST, _ERROR_GAINED = 0.05, 0.2, 0.25
_ALARMS_SHOWN = 5


def on_its_own(new: Contender) -> list[str]:
    """What is wrong with a run whatever is live, and so with a first run too."""
    return [*_guessing(new), *_leaks(new), *_overwritten_labels(new), *_approval(new)]


def against_live(new: Contender, changes: Changes) -> list[str]:
    checks = (_other_classes, _lost_rows, _moved_columns, _moved_target, _contradiction, _worse)
    return [reason for check in checks for reason in check(new, changes)]


def _guessing(new: Contender) -> Iterator[str]:
    scores, skill = new.performance.scores, SCORES[new.performance.skill]
    found, chance = scores[new.performance.skill], skill.chance or 0
    if found is None or found.low <= chance:
        guess = "guessing" if new.performance.classes else "guessing the mean"
        interval = f"the interval of its {skill.title}, {found}, reaches {chance}"
        yield f"It is no better than {guess}: {interval}."
    found, cleared = scores.get("sensitivity"), scores.get("specificity")
    option = {"sensitivity": "a lower --min-sensitivity", "given": "another --threshold"}
    advice = option.get(new.predictor.rule.basis or "")
    if advice and found and cleared and found.value + cleared.low <= 1:
        yield (
            f"At its threshold it is no better than guessing: sensitivity is {found}, and "
            f"specificity {cleared}. Ask for {advice}."
        )


def _leaks(new: Contender) -> Iterator[str]:
    if new.leaks:
        yield (
            f"A column gives the label away: {listing(map(repr, new.leaks))}. Leave it out with "
            "--drop or, if it is known before the outcome, vouch for it in the setting keep."
        )


def _overwritten_labels(new: Contender) -> Iterator[str]:
    if _are_many(new.relabelled, new.rows):
        yield (
            f"A later export contradicts an earlier one: {new.relabelled:,} of {new.rows:,} cases "
            "have another label there. If it is right, leave out the earlier export."
        )


def _approval(new: Contender) -> Iterator[str]:
    if new.needs_approval:
        yield "It awaits approval, since the setting promotion is manual."


def _other_classes(new: Contender, changes: Changes) -> Iterator[str]:
    before, after = _class_counts(changes)
    if {name for name in after if after[name]} != before.keys():
        # A label on a row or two may be a remark that was typed into the wrong cell.
        found = [name for name, count in after.items() if count]
        named = [name for name in found if name in before or after[name] >= MIN_SHOWN_ROWS]
        rare = (
            [f"{len(found) - len(named)} more on very few rows"] if len(named) < len(found) else []
        )
        classes = listing([*named, *rare])
        yield f"Its classes are {classes}, but the live run's are {listing(before)}."


def _lost_rows(new: Contender, changes: Changes) -> Iterator[str]:
    if 2 * new.rows < changes.live.rows:
        yield f"It has lost most of the rows: {new.rows:,}, down from {changes.live.rows:,}."
        return
    counts, after = _class_counts(changes)
    for name, before in counts.items():
        # Counts vary by their square root, so a small class can halve by chance.
        if 0 < 3 * (now := after[name]) < before and before - now > 4 * math.sqrt(before + now):
            yield f"It has lost most of the rows of {name!r}: {now:,}, down from {before:,}."


def _class_counts(changes: Changes) -> list[dict[str, int]]:
    """The live run's and the new table's. An amount has none."""
    return [
        dict(zip(target.classes, target.counts().tolist(), strict=True))
        if isinstance(target, Labels)
        else {}
        for target in (changes.live.predictor.target, changes.table.target)
    ]


def _moved_columns(new: Contender, changes: Changes) -> Iterator[str]:
    used = {key(name) for name in (*changes.live.used, *new.used)}
    used -= {key(name) for name in (*new.set_aside, *changes.live.leaks)}
    moved = [shift for shift in changes.shifts if shift.alarm and key(shift.column) in used]
    for shift in moved[:_ALARMS_SHOWN]:
        yield f"Column {shift.column!r} {shift.alarm}."
    if rest := moved[_ALARMS_SHOWN:]:
        yield f"More columns have moved: {listing(repr(shift.column) for shift in rest)}."


def _moved_target(new: Contender, changes: Changes) -> Iterator[str]:
    now, before = (run.spec[run.spec.target].unit for run in (new, changes.live))
    if now and before and now != before:
        yield f"The target {new.spec.target!r} is in {now}, but the live run's is in {before}."
    elif (shift := changes.target_shift) and shift.alarm:
        yield f"The target {new.spec.target!r} {shift.alarm}."


def _contradiction(new: Contender, changes: Changes) -> Iterator[str]:
    if any(_moved_target(new, changes)):
        return
    if _are_many(changes.relabelled, changes.recognised):
        yield (
            f"It contradicts the live run's cases: {changes.relabelled:,} of "
            f"{changes.recognised:,} shared rows now have another label. "
            "Were labels swapped or overwritten?"
        )
        return
    # A column in other units can make the live model reliably wrong, and is then the cause.
    if any(_moved_columns(new, changes)):
        return
    losses = [loss for trial in changes.trials for loss in _inverted(trial)]
    if _reads_as_before(new, changes):
        expected = changes.live.performance
        losses += [loss for trial in changes.trials for loss in _losses(trial, expected)]
    if losses:
        yield f"The labels contradict the live run's cases: {losses[0]}. Were they mixed up?"


def _are_many(relabelled: int, rows: int) -> bool:
    return relabelled >= max(_RELABELLED_ROWS, _RELABELLED_SHARE * rows)


def _inverted(trial: Performance) -> Iterator[str]:
    """A dropped column can make the live model guess, but not be reliably wrong."""
    if (area := trial.scores.get("roc_auc")) and area.high < 0.5:
        yield f"its model's ROC AUC on them is {area.value:.2f}, worse than guessing"


def _reads_as_before(new: Contender, changes: Changes) -> bool:
    """Whether the live model can be expected to work on the new table at all."""
    used = {key(name) for name in changes.live.used}
    present = {key(column.name) for column in new.sample.cases.columns}
    return used <= present and not any(s.alarm and key(s.column) in used for s in changes.shifts)


def _losses(trial: Performance, expected: Performance) -> Iterator[str]:
    now, before = trial.scores.get("roc_auc"), expected.scores.get("roc_auc")
    if now and before and _clearly_below(now, before, _AREA_LOST):
        yield f"its model's ROC AUC on them is {now.value:.2f}, down from {before.value:.2f}"
    now, before = trial.scores.get("mae"), expected.scores.get("mae")
    if now and before and _clearly_below(before, now, _ERROR_GAINED * before.value):
        figures = f"{now.value:.3g}, up from {before.value:.3g}"
        yield f"its model's mean absolute error on them is {figures}"
    for name, scores in expected.classes.items():
        now, before = trial.classes[name].recall, scores.recall
        if now and before and _clearly_below(now, before, _RECALL_LOST):
            yield f"its model agrees on {now.value:.0%} of {name!r}, down from {before.value:.0%}"


def _worse(new: Contender, changes: Changes) -> Iterator[str]:
    live = changes.live
    # Other settings can rightly lower the score, as can the loss of a leak or of an id.
    flattered = {*live.leaks} - {*new.leaks} or {*map(key, live.used)} & {*map(key, new.set_aside)}
    if new.method != live.method or flattered:
        return
    for name in (new.performance.skill, "balanced_accuracy"):
        now, before = new.performance.scores.get(name), live.performance.scores.get(name)
        if now and before and _clearly_below(now, before, _WORSE_BY):
            figures = f"{SCORES[name].title} {now} against {before}"
            yield f"It is clearly worse than the live run: {figures}."
            return


def _clearly_below(now: Estimate, before: Estimate, margin: float) -> bool:
    return now.high < before.low and now.value < before.value - margin
