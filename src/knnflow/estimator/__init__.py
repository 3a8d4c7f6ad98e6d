"""The search and the pipeline's tuning as scikit-learn estimators."""

from knnflow.estimator.plain import KNNClassifier
from knnflow.estimator.tuned import KNNClassifierCV

__all__ = ["KNNClassifier", "KNNClassifierCV"]
