"""The tasks that fit the final model on all rows, by the functions that each fold used."""

from knnflow.evaluation.plan import Plan
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.search.tuning import Tuning
from knnflow.model import selection
from knnflow.model.panel import Panel, fit_spaces
from knnflow.model.predictor import Predictor
from knnflow.model.scaling import Scalers, fit_scalers
from knnflow.model.selection import Selection
from knnflow.tasks.step import step


@step("Select features")
def select_features(sample: Sample, tuning: Tuning) -> Selection:
    """Keep the columns whose correlation with the target reaches some member's minimum."""
    return selection.select_features(sample.cases, sample.target, tuning.views)


@step("Fit the scaler")
def fit_scaler(sample: Sample, selected: Selection, tuning: Tuning) -> Scalers:
    """Learn the imputing and the z-scores, or the quantiles, that the spaces start from."""
    return fit_scalers(sample.cases.only(selected.columns), selected, tuning.views)


@step("Fit the model")
def fit_model(
    sample: Sample, selected: Selection, scalers: Scalers, tuning: Tuning, plan: Plan, jobs: int = 1
) -> Predictor:
    """Learn each member's space, and keep every row to vote in it."""
    cases, target = sample.cases.only(selected.columns), sample.target
    spaces = fit_spaces(cases, target, selected, scalers, tuning.views, jobs)
    panel = Panel(tuning.members, plan.search.vote_ties, cases, target, scalers, spaces)
    return Predictor(panel, tuning.rule)
