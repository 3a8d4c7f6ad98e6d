import ctypes
import os
import threading
from contextlib import suppress

import numpy as np
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info

from knnflow.config.loading import load_settings
from knnflow.config.training import Compute
from knnflow.errors import KnnflowError
from knnflow.evaluation.folds import split
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.scores.nested import cross_validate
from knnflow.evaluation.search.tuning import tune
from knnflow.evaluation.workers import Workers, workers_for
from tests.tables import SMALL_GRID, blobs, sample_of

needs_dask = pytest.mark.skipif(
    os.name == "nt" and hasattr(ctypes.windll.ntdll, "wine_get_version"),
    reason="Dask waits for the coarse ticks of Windows' clock, which never come under Wine",
)


def threads_in_use(sample, fold, shared, jobs):
    blas = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return threading.get_ident(), jobs, max(pool["num_threads"] for pool in blas)


@pytest.mark.parametrize("jobs", [1, 2])
def test_jobs_bounds_all_threads(jobs):
    sample = sample_of(*blobs())
    threads, inner, blas = zip(
        *Workers(jobs).map(threads_in_use, sample, split(sample, 5, 4, 0), None), strict=True
    )
    assert len(set(threads)) <= jobs
    assert set(inner) == set(blas) == {1}


@needs_dask
def test_a_cluster_gives_the_local_results_and_survives_the_loss_of_a_worker(tmp_path):
    sample = sample_of(*blobs())
    plan = plan_training(sample, load_settings(SMALL_GRID, {"folds": {"repeats": 3}}))

    def die_once(sample, fold, marker, jobs):
        with suppress(FileExistsError):
            marker.touch(exist_ok=False)
            os._exit(1)
        return os.getpid(), len(sample)

    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **loopback,
    )
    with (
        cluster,
        Client(cluster, set_as_default=False),
        workers_for(Compute(dask=cluster.scheduler_address), sample) as workers,
    ):
        tuned = tune(sample, plan, workers)
        places = workers.map(die_once, sample, plan.outer_folds(sample), tmp_path / "died")
        scored = cross_validate(sample, plan, workers)
    assert (tmp_path / "died").exists()
    assert os.getpid() not in dict(places)
    assert np.array_equal(
        tuned.leaderboard.scores, tune(sample, plan, Workers()).leaderboard.scores
    )
    local = cross_validate(sample, plan, Workers())
    assert np.array_equal(scored.outcomes.expected, local.outcomes.expected)


@needs_dask
def test_an_address_that_is_no_scheduler_is_a_short_error():
    with (
        pytest.raises(KnnflowError, match="No Dask scheduler"),
        workers_for(Compute(dask="nonsense://"), None),
    ):
        pass
