"""How many threads a setting stands for."""

import os


def thread_count(jobs: int | None) -> int:
    """Resolve scikit-learn's convention: None is one, -1 every core, -2 all but one."""
    jobs = 1 if jobs is None else jobs
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return jobs if jobs > 0 else max((usable or 1) + 1 + jobs, 1)
