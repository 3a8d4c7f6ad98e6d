"""What makes a function a task of this pipeline: no rows are hashed, stored or quoted."""

import logging
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import opaque

from knnflow.errors import KnnflowError, explanation, without_cells

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_step_names: set[str] = set()


class WithheldError(KnnflowError):
    """Stands in for the error in `original`, whose text Prefect would store in clear.

    An expected error keeps all but its cells. Nothing is known about the text of any other.
    """

    def __init__(self, where: str, original: Exception) -> None:
        if text := explanation(original):
            super().__init__(f"{where} failed. {without_cells(text)}")
        else:
            super().__init__(
                f"{where} failed with {type(original).__name__}{_place_of(original)}. The details "
                "may quote patient data, so they are printed only where the run took place."
            )
        self.original = original


class _Step(Task[Parameters, Result]):
    """A task whose arguments Prefect does not look into, which takes seconds for a wide table.

    An argument that is another task's result still links the two in the run's graph.
    """

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        call: Any = super().__call__
        return call(*map(opaque, arguments), **options)


def step(name: str) -> Callable[[Callable[Parameters, Result]], Task[Parameters, Result]]:
    """Make a function into a Prefect task of that name."""
    _step_names.add(name)

    def as_task(function: Callable[Parameters, Result]) -> Task[Parameters, Result]:
        @wraps(function)
        def guarded(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                withheld = WithheldError(name, error)
            raise withheld  # Out here it has no __context__, which Prefect would store too.

        return _Step(
            guarded, name=name, task_run_name=name, persist_result=False, cache_policy=NO_CACHE
        )

    return as_task


def _place_of(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return f" at {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Prefect logs each step's end, and a failure thrice. The step's state already says both."""
    is_ours = getattr(record, "task_name", None) in _step_names
    return not (is_ours and record.getMessage().startswith(("Finished in", "Task run failed")))


logging.getLogger("prefect.task_runs").addFilter(_is_worth_logging)
