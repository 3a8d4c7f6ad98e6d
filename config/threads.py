"""Holding the libraries' threads to what `compute.jobs` allows. Each is imported when needed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


def thread_count(jobs: int | None) -> int:
    """Resolve scikit-learn's convention: None is one, -1 every core, -2 all but one."""
    jobs = 1 if jobs is None else jobs
    return jobs if jobs > 0 else max(_cores() + 1 + jobs, 1)


@contextmanager
def bounded_threads(jobs: int) -> Iterator[None]:
    """Bound Arrow's threads, which read tables, and BLAS's."""
    import pyarrow

    before = pyarrow.cpu_count()
    pyarrow.set_cpu_count(thread_count(jobs))
    try:
        with one_blas_thread():
            yield
    finally:
        pyarrow.set_cpu_count(before)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """knnflow runs its own threads, and BLAS's would multiply them."""
    with _thread_pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


@cache
def _cores() -> int:
    import joblib

    return int(joblib.cpu_count())  # Unlike os.cpu_count, this heeds a container's quota.


@cache
def _thread_pools(_has_scipy: bool) -> Any:
    """Looking for them is slow, so look again only once SciPy has loaded its own BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
