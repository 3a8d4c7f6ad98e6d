"""The tasks that fit the final model on all rows, by the functions that each fold used."""

from knnflow.evaluation.plan import Plan
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.search.tuning import Tuning
from knnflow.model import scaling, selection
from knnflow.model.predictor import Predictor
from knnflow.model.scaling import Scaler
from knnflow.model.selection import Selection
from knnflow.model.spaces import takes_logs
from knnflow.model.voter import fit_voter
from knnflow.tasks.step import step


@step("Select features")
def select_features(sample: Sample, tuning: Tuning) -> Selection:
    """Keep the columns that reach the winner's minimum correlation with the label."""
    return selection.select_features(sample.cases, sample.target, tuning.recipe.min_correlation)


@step("Fit the scaler")
def fit_scaler(sample: Sample, selected: Selection, tuning: Tuning) -> Scaler:
    """Learn the imputing, the one-hot encoding and the z-scores of the selected columns."""
    return scaling.fit_scaler(sample.cases.only(selected.columns), takes_logs(tuning.recipe.space))


@step("Fit the model")
def fit_model(
    sample: Sample, selected: Selection, scaler: Scaler, tuning: Tuning, plan: Plan
) -> Predictor:
    """Learn the winner's feature space, and keep every row to vote in it."""
    cases = sample.cases.only(selected.columns)
    voter = fit_voter(cases, sample.target, scaler, tuning.recipe, plan.search.vote_ties)
    return Predictor(voter, tuning.rule)
