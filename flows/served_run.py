"""One flow run's process: Prefect's engine, which here ends if the schedule is killed."""

import gc
import os
import runpy
import sys
import threading


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(200_000)  # Most objects come from imports, and live to the end.
    runpy.run_module("prefect.engine", run_name="__main__")
