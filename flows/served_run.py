"""One flow run's process: Prefect's engine, which here ends if the schedule is killed."""

import gc
import os
import runpy

from knnflow.server import lifeline

if __name__ == "__main__":
    lifeline.on_parent_exit(lambda: os._exit(1))
    gc.set_threshold(1_000_000)  # Most objects come from imports, and live to the end.
    runpy.run_module("prefect.engine", run_name="__main__")
