"""What makes a function a task of this pipeline: no rows are hashed, stored or quoted."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE

from knnflow.errors import KnnflowError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class WithheldError(KnnflowError):
    """Stands in for the error in `original`, whose text Prefect would store in clear."""

    def __init__(self, where: str, original: Exception) -> None:
        super().__init__(
            f"{where} failed with {type(original).__name__}. The details may quote patient data, "
            "so they are printed only where the run took place."
        )
        self.original = original


def step(name: str) -> Callable[[Callable[Parameters, Result]], Task[Parameters, Result]]:
    def as_task(function: Callable[Parameters, Result]) -> Task[Parameters, Result]:
        @wraps(function)
        def guarded(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                withheld = WithheldError(name, error)
            raise withheld  # Out here it has no __context__, which Prefect would store too.

        return Task(
            guarded, name=name, task_run_name=name, persist_result=False, cache_policy=NO_CACHE
        )

    return as_task
