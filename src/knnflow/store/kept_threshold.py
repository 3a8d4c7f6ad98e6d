"""Retraining keeps a lineage's threshold, so that an alert means the same from month to month."""

from contextlib import suppress
from dataclasses import replace

from knnflow.errors import StoreError
from knnflow.evaluation.plan import Plan
from knnflow.model.targets import Labels, Target
from knnflow.store.lineage import Lineage
from knnflow.store.run import Run


def keeping_threshold(plan: Plan, target: Target, content: str, lineage: Lineage) -> Plan:
    """The plan with the live run's threshold, unless the settings ask for one themselves.

    `content` is the hash of the cases that are to be trained on.
    """
    if plan.policy.threshold is not None or plan.policy.min_sensitivity is not None:
        return plan
    with suppress(StoreError):
        if (live := lineage.live()) and _means_the_same(live, target, plan.policy.prevalence):
            basis = live.scores.threshold_basis
            if basis is None:
                return replace(plan, policy=replace(plan.policy, by_frequency=False))
            # The same cases give the same frequency, and then the run is repeated exactly.
            is_repeat = basis == "frequency" and live.manifest.content_sha256 == content
            if basis != "sensitivity" and not is_repeat:
                return replace(plan, policy=replace(plan.policy, threshold=live.scores.threshold))
    return plan


def _means_the_same(live: Run, target: Target, prevalence: float | None) -> bool:
    """Whether a risk is of the same class, at the same prevalence, as in the live run."""
    if not isinstance(target, Labels) or target.positive is None or live.manifest.positive is None:
        return False
    is_same_class = target.classes[target.positive].casefold() == live.manifest.positive.casefold()
    return is_same_class and prevalence == live.scores.prevalence
