import threading

import pytest

from knnflow.neighbors.threads import run_each


def test_one_job_stays_on_the_calling_thread():
    threads = []
    run_each(lambda _: threads.append(threading.current_thread()), range(3), jobs=1)
    assert threads == [threading.current_thread()] * 3


def test_jobs_run_at_the_same_time():
    meeting, done = threading.Barrier(3, timeout=30), []
    run_each(lambda _: done.append(meeting.wait()), range(6), jobs=3)
    assert sorted(done) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("on_caller", [True, False])
def test_a_failure_on_any_thread_reaches_the_caller(on_caller):
    meeting, caller = threading.Barrier(2, timeout=30), threading.current_thread()

    def work(_):
        meeting.wait()
        return 1 / ((threading.current_thread() is caller) != on_caller)

    with pytest.raises(ZeroDivisionError):
        run_each(work, range(2), jobs=2)
