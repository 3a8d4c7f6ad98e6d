"""Turn a table of diagnosed cases into a k-nearest-neighbour model.

>>> import knnflow
>>> run = knnflow.train("table.csv", target="diagnosis")  # doctest: +SKIP
>>> knnflow.load().predict("new_cases.csv")  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from knnflow.errors import InputError, KnnflowError
    from knnflow.estimator import KNNClassifier, KNNClassifierCV, KNNRegressor, KNNRegressorCV
    from knnflow.pipeline import retrain, train
    from knnflow.prediction.model import Model, load
    from knnflow.store.summary import RunSummary

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "KNNClassifier",
    "KNNClassifierCV",
    "KNNRegressor",
    "KNNRegressorCV",
    "KnnflowError",
    "Model",
    "RunSummary",
    "load",
    "retrain",
    "train",
]

# Imported on first use, so that predicting loads neither Prefect nor scikit-learn.
_HOMES = {
    "InputError": "errors",
    "KNNClassifier": "estimator",
    "KNNClassifierCV": "estimator",
    "KNNRegressor": "estimator",
    "KNNRegressorCV": "estimator",
    "KnnflowError": "errors",
    "Model": "prediction.model",
    "RunSummary": "store.summary",
    "load": "prediction.model",
    "retrain": "pipeline",
    "train": "pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'knnflow' has no attribute {name!r}")
    return getattr(import_module(f"knnflow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
