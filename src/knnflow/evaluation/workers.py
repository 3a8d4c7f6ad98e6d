"""Spreading folds over this machine's cores or a Dask cluster, through joblib."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

import joblib

from knnflow.config.threads import one_blas_thread, thread_count
from knnflow.config.training import Compute
from knnflow.errors import InputError, KnnflowError
from knnflow.evaluation.folds import Fold
from knnflow.evaluation.sample import Sample
from knnflow.neighbors.threads import run_each

Result = TypeVar("Result")
Shared = TypeVar("Shared")

_LARGE_ROWS = 12_000


@dataclass(frozen=True)
class Workers:
    """`jobs` bounds the threads on this machine. BLAS gets one, so it cannot multiply them."""

    jobs: int = 1
    remote: bool = False
    progress: str | None = None

    def showing(self, progress: str) -> "Workers":
        """The same workers, with a progress bar when standard error is a terminal."""
        return replace(self, progress=progress)

    def map(
        self,
        work: Callable[[Sample, Fold, Shared, int], Result],
        sample: Sample,
        folds: Sequence[Fold],
        shared: Shared,
    ) -> list[Result]:
        """Call `work(sample, fold, shared, jobs)` for each fold, and keep the folds' order."""
        with one_blas_thread(), self._progress_bar(len(folds)) as advance:
            if self.remote:
                calls = (joblib.delayed(work)(sample, fold, shared, 1) for fold in folds)
                parallel = joblib.Parallel(return_as="generator", pre_dispatch="all")
                return [advance(result) for result in parallel(calls)]
            # Large folds are few and fill memory, so they take turns and share each search instead.
            in_turn = len(folds) == 1 or len(folds[0].train) > _LARGE_ROWS
            across, within = (1, self.jobs) if in_turn else (self.jobs, 1)
            return run_each(lambda fold: advance(work(sample, fold, shared, within)), folds, across)

    @contextmanager
    def _progress_bar(self, total: int) -> Iterator[Callable[[Result], Result]]:
        if not (self.progress and sys.stderr and sys.stderr.isatty()):
            yield lambda result: result
            return
        from rich.console import Console
        from rich.progress import Progress, TimeElapsedColumn

        columns = (*Progress.get_default_columns()[:2], TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(self.progress, total=total if total > 1 else None)

            def advance(result: Result) -> Result:
                bar.advance(task)
                return result

            yield advance


@contextmanager
def workers_for(compute: Compute, sample: Sample) -> Iterator[Workers]:
    """The workers that the settings ask for. A cluster is sent the table once."""
    jobs = thread_count(compute.jobs)
    if compute.dask is None:
        yield Workers(jobs)
        return
    with _cluster(compute.dask, sample):
        yield Workers(jobs, remote=True)


@contextmanager
def _cluster(address: str, sample: Sample) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("compute.dask needs knnflow installed with its `dask` extra.") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError):
        raise KnnflowError(f"No Dask scheduler answers at compute.dask = {address!r}.") from None
    with client, ExitStack() as stack:
        # Dask's memory manager would drop all copies but one, which a lost worker takes with it.
        if client.amm.running():
            client.amm.stop()
            stack.callback(client.amm.start)
        stack.enter_context(joblib.parallel_config("dask", client=client, scatter=[sample]))
        yield
