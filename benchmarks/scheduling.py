"""A real schedule under pressure: cancellations as its runs end, and many requests to start one."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import httpx

from benchmarks.harness import print_table, python
from knnflow.server import home

CANCELLATIONS, LAST_SECONDS, REQUESTS, CLIENTS = 40, 2, 200, 8
FINAL = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")


class Schedule:
    """A running schedule, driven by the calls that Prefect's UI makes."""

    def __init__(self, port, store):
        self.store = store
        self.api = httpx.Client(
            base_url=f"http://127.0.0.1:{port}/api",
            auth=tuple(home.password().split(":", 1)),
            timeout=120,
            trust_env=False,
        )
        token = self.api.get("/csrf-token", params={"client": "benchmark"}).json()["token"]
        self.api.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "benchmark"})
        self.deployment = self.api.post("/deployments/filter").json()[0]["id"]

    def start(self):
        request = {"parameters": {"force": True}}
        return self.api.post(f"/deployments/{self.deployment}/create_flow_run", json=request)

    def read(self, run):
        return self.api.get(f"/flow_runs/{run}").json()

    def run_to_its_end(self, cancel_after=None):
        """The flow run's id, and the seconds from its claim by the schedule to its end."""
        run = self.start().json()["id"]
        while self.read(run)["state_type"] == "SCHEDULED":
            time.sleep(0.02)
        claimed = time.time()
        if cancel_after is not None:
            time.sleep(cancel_after)
            cancelling = {"state": {"type": "CANCELLING"}, "force": True}
            self.api.post(f"/flow_runs/{run}/set_state", json=cancelling).raise_for_status()
        while (ended := self.read(run))["state_type"] not in FINAL:
            time.sleep(0.1)
        return run, datetime.fromisoformat(ended["state"]["timestamp"]).timestamp() - claimed

    def made_live(self):
        history = python("-m", "knnflow", "history", "--json", "--store", self.store)
        return {change["run_id"] for change in json.loads(history)}


@contextmanager
def serving(store):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--cron", "0 0 1 1 *", "--store", str(store), "--port", str(port)]
    command = [sys.executable, "-m", "knnflow", "schedule", "wdbc", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("Press Ctrl-C") for line in process.stdout)
            yield Schedule(port, store)
        finally:
            process.terminate()


def cancellations(schedule):
    """How often each state went with a model that had gone live, and with one that had not."""
    schedule.run_to_its_end()  # The first may have to compile.
    (_, seconds), runs = schedule.run_to_its_end(), []
    for place in range(CANCELLATIONS):
        before_the_end = LAST_SECONDS * (1 - place / (CANCELLATIONS - 1))
        runs.append(schedule.run_to_its_end(max(seconds - before_the_end, 0))[0])
    live = schedule.made_live()
    return Counter((run["state_name"], run["name"] in live) for run in map(schedule.read, runs))


def requests(schedule):
    """The statuses of requests from several clients at once, while the schedule trains."""
    with ThreadPoolExecutor(CLIENTS) as pool:
        return Counter(pool.map(lambda _: schedule.start().status_code, range(REQUESTS)))


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("PREFECT_API_URL", None)
        os.environ["KNNFLOW_HOME"] = str(Path(folder, "home"))
        with serving(Path(folder, "store")) as schedule:
            outcomes, statuses = cancellations(schedule), requests(schedule)
    rows = [(state, "yes" if live else "no", count) for (state, live), count in outcomes.items()]
    print_table([f"Cancelled in its last {LAST_SECONDS} s, it ended as", "Went live", "Runs"], rows)
    print_table(["Status of a request to start a run", "Requests"], statuses.items())
    assert set(outcomes) <= {("Cancelled", False), ("Promoted", True)}, outcomes
    assert statuses == {201: REQUESTS}, statuses


if __name__ == "__main__":
    main()
