"""The tasks that hold rows out: to choose a model, and to score the choosing."""

from knnflow.evaluation.plan import Plan
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores.nested import HeldOut, cross_validate
from knnflow.evaluation.scores.summary import Part
from knnflow.evaluation.scores.transport import Split, validate_split
from knnflow.evaluation.search.tuning import Tuning, tune
from knnflow.evaluation.workers import Workers
from knnflow.tasks.step import step


@step("Evaluate the grid")
def evaluate_grid(sample: Sample, plan: Plan, workers: Workers) -> Tuning:
    """Score every candidate over the folds, then blend and calibrate the held-out votes."""
    return tune(sample, plan, workers.showing("Searching the grid"))


@step("Score in nested folds")
def score_nested(sample: Sample, plan: Plan, workers: Workers) -> HeldOut:
    """Repeat the whole search inside each outer fold, beside the baselines."""
    return cross_validate(sample, plan, workers.showing("Scoring in nested folds"))


@step("Score on other periods or sites")
def score_split(
    sample: Sample, split: Split, held_out: HeldOut, plan: Plan, workers: Workers
) -> list[Part]:
    """Repeat the whole search without each period or site, and score it there."""
    workers = workers.showing("Scoring periods or sites")
    return validate_split(sample, split, held_out.performance, plan, workers)
