"""The promotion check: a new run goes live unless there is evidence against it."""

from dataclasses import dataclass, field

from knnflow.evaluation.monitoring.checkup import ChangedDecisions, Checkup
from knnflow.evaluation.monitoring.following import changed_decisions, check_up
from knnflow.evaluation.promotion.changes import Changes, Contender, compare_tables
from knnflow.evaluation.promotion.objections import against_live, on_its_own

_PREDICTS = {"classification": "classes", "regression": "an amount"}


@dataclass(frozen=True)
class Verdict:
    """A run with `reasons` is held. `live` is the id of the run that was live meanwhile."""

    reasons: list[str]
    live: str | None = None
    changes: Changes | None = None
    notes: list[str] = field(default_factory=list)
    checkup: Checkup | None = None
    changed_decisions: ChangedDecisions | None = None


def judge(new: Contender, live: Contender | None, jobs: int = 1) -> Verdict:
    reasons = on_its_own(new)
    if live is None:
        return Verdict(reasons)
    if new.spec.task != live.spec.task:
        now, before = _PREDICTS[new.spec.task], _PREDICTS[live.spec.task]
        other = f"It predicts {now}, but the live run predicts {before}. Give it its own --name."
        return Verdict([*reasons, other], live.run_id)
    changes = compare_tables(live, new, jobs)
    return Verdict(
        reasons=reasons + against_live(new, changes),
        live=live.run_id,
        changes=changes,
        checkup=check_up(changes, live.run_id, new.run_id, live.predictor.rule.prevalence, jobs),
        changed_decisions=changed_decisions(changes, new, jobs),
    )
