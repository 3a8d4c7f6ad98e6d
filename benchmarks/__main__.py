"""Run the named benchmarks, or all, each in a process of its own."""

import os
import subprocess
import sys

ALL = (
    "search",
    "tuning",
    "commands",
    "predicting",
    "extremes",
    "reading",
    "shapes",
    "cohorts",
    "steadiness",
    "accuracy",
    "honesty",
    "promotion",
    "monitoring",
    "faults",
    "scheduling",
)

# A setting that holds OpenBLAS to old instructions would slow the peers, and knnflow hardly at all.
environment = {
    name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")
}
for name in sys.argv[1:] or ALL:
    if name not in ALL:
        sys.exit(f"There is no benchmark {name!r}. Choose from: {', '.join(ALL)}.")
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], env=environment, check=True)
