"""Kill `train` and `forget` at random moments, mostly while they write, and check the store."""

import io
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd
import psutil

import knnflow
from benchmarks.harness import print_table
from knnflow.dataset.sources.builtin import BUILT_IN
from knnflow.disk import LEFTOVER

COMMAND = [sys.executable, "-m", "knnflow"]
TRAIN = [*COMMAND, "train", "iris", "--force", "--json", "--set=search.spaces=standard"]
FORGET = [*COMMAND, "forget", "flower-0007"]


def start(store, command=TRAIN):
    return psutil.Popen(
        [*command, "--store", store], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def wait_for_publishing(training, line):
    """Until the run's first file is being written. Returns whether that was seen."""
    stale = set(line.glob(f"{LEFTOVER}*"))
    while training.poll() is None:
        if set(line.glob(f"{LEFTOVER}*")) - stale:
            return True
        time.sleep(0.0003)
    return False


def timings(store):
    """How long a whole training takes, and how long it publishes for."""
    subprocess.run([*TRAIN, "--store", store], check=True, capture_output=True)
    line, began, training = store / "iris", time.monotonic(), start(store)
    history = (line / "live.json").read_bytes()
    wait_for_publishing(training, line)
    publishing = time.monotonic()
    while (line / "live.json").read_bytes() == history and training.poll() is None:
        time.sleep(0.0003)
    published = time.monotonic()
    training.wait()
    return time.monotonic() - began, published - publishing


def kill_one(store, delay, while_publishing):
    """Returns how far the training had got, and the processes that outlived it."""
    line = store / "iris"
    runs, history = set(line.glob("2*")), (line / "live.json").read_bytes()
    stale, training, began = set(line.glob(f"{LEFTOVER}*")), start(store), time.monotonic()
    children = []
    while (
        not children
        and training.poll() is None
        and (while_publishing or time.monotonic() - began < delay)
    ):
        children = training.children()
        time.sleep(0.01)
    if while_publishing:
        wait_for_publishing(training, line)
        began = time.monotonic()
    time.sleep(max(began + delay - time.monotonic(), 0))
    if training.poll() is None:
        children += training.children(recursive=True)
        training.kill()
    training.wait()
    stages = {
        "after going live": (line / "live.json").read_bytes() != history,
        "stored, not yet live": set(line.glob("2*")) - runs,
        "writing the run": set(line.glob(f"{LEFTOVER}*")) - stale,
        "before writing": True,
    }
    return next(stage for stage, reached in stages.items() if reached), survivors(children)


def survivors(processes):
    deadline = time.monotonic() + 20
    while (alive := [p for p in processes if is_alive(p)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    return alive


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def faults_in(store):
    verify = subprocess.run([*COMMAND, "verify", "--store", store], capture_output=True)
    predict = subprocess.run(
        [*COMMAND, "predict", "iris", "--json", "--store", store], capture_output=True
    )
    works = predict.returncode == 0 and len(json.loads(predict.stdout)) == 150
    return [name for name, ok in (("verify", verify.returncode == 0), ("predict", works)) if not ok]


def run(store, kills, seed=0):
    """The stages at which the kills fell, and every fault that followed."""
    chance, stages, faults = random.Random(seed), Counter(), []
    whole, publishing = timings(store)
    for kill in range(kills):
        while_publishing = kill % 2 == 1
        delay = chance.uniform(0, 1.2 * publishing if while_publishing else whole)
        stage, left = kill_one(store, delay, while_publishing)
        stages[stage] += 1
        faults += [f"kill {kill}, {stage}: {fault}" for fault in (*faults_in(store), *left)]
    return stages, faults


def wait_for(file, process):
    while not file.exists() and process.poll() is None:
        time.sleep(0.0003)


def holding_the_patient(store):
    return [p for p in store.rglob("*") if p.is_file() and FORGET[-1].encode() in p.read_bytes()]


def kill_forgetting(original, store, delay):
    """Kill `forget` so long after its first write. Returns how far it had got."""
    shutil.rmtree(store, ignore_errors=True)
    forgetting = start(shutil.copytree(original, store), FORGET)
    wait_for(store / "forgotten.json", forgetting)
    time.sleep(delay)
    forgetting.kill()
    forgetting.wait()
    left = len(holding_the_patient(store))
    stages = {
        "before the new model went live": '"forget"' not in (store / "iris/live.json").read_text(),
        "while erasing old runs": left,
        "after erasing them": True,
    }
    return next(stage for stage, reached in stages.items() if reached)


def run_forgetting(folder, kills, seed=0):
    """As `run`. After each kill, a second `forget` must leave no file with the patient's id."""
    original, store = folder / "original", folder / "store"
    table = pd.read_csv(io.BytesIO(BUILT_IN["iris"].as_csv()))
    table["id"] = [f"flower-{row:04}" for row in table.index]
    for month in range(3):
        knnflow.train(table, id="id", name="iris", store=original, settings={"seed": month})
    forgetting = start(shutil.copytree(original, store), FORGET)
    wait_for(store / "forgotten.json", forgetting)
    began = time.monotonic()
    while list(store.glob("iris/*/ids.json"))[1:] and forgetting.poll() is None:
        time.sleep(0.0003)
    writing = time.monotonic() - began
    assert forgetting.wait() == 0
    chance, stages, faults = random.Random(seed), Counter(), []
    for kill in range(kills):
        stage = kill_forgetting(original, store, chance.uniform(0, 1.2 * writing))
        stages[stage] += 1
        found = faults_in(store)
        found += ["a second try"] * (start(store, FORGET).wait() != 0)
        found += [*holding_the_patient(store), *faults_in(store)]
        faults += [f"kill {kill}, {stage}: {fault}" for fault in found]
    return stages, faults


def main():
    for command, benchmark, kills in (("train", run, 100), ("forget", run_forgetting, 30)):
        with tempfile.TemporaryDirectory() as folder:
            stages, faults = benchmark(Path(folder), kills)
        rows = [*stages.items(), ("faults that followed", len(faults))]
        print_table([f"`{command}` killed", "Times"], rows)
        assert not faults, faults


if __name__ == "__main__":
    main()
