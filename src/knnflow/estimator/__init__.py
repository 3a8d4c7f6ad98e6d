"""The search and the pipeline's tuning as scikit-learn estimators."""

from knnflow.estimator.plain import KNNClassifier, KNNRegressor
from knnflow.estimator.tuned import KNNClassifierCV, KNNRegressorCV

__all__ = ["KNNClassifier", "KNNClassifierCV", "KNNRegressor", "KNNRegressorCV"]
