import os
import pickle
import subprocess
import sys

import numpy as np
from numba.core import event

from knnflow.neighbors import Electorate, Index, compile_kernels
from knnflow.neighbors.projection import project

# The quickest kernel to compile stands for them all.
ONE_KERNEL = """
import numpy as np
from numba.core import event
from knnflow.neighbors.projection import project
with event.install_recorder("numba:compile") as compiles:
    assert project(np.ones((1, 2)), np.ones((2, 1))) == 2
print("compiled" if compiles.buffer else "loaded")
"""


def start(script, home):
    environment = {**os.environ, "KNNFLOW_HOME": str(home)}
    command = [sys.executable, "-c", script]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output(process):
    printed, _ = process.communicate()
    assert process.returncode == 0
    return printed.strip()


def test_processes_share_the_cache_and_mend_a_flipped_bit(tmp_path):
    home = tmp_path / "a home"
    together = [start(ONE_KERNEL, home) for _ in range(2)]
    assert "compiled" in [output(process) for process in together]
    (path,) = home.glob("kernels/*/*")
    code = bytearray(path.read_bytes())
    code[len(code) // 8] ^= 1
    path.write_bytes(code)
    assert output(start(ONE_KERNEL, home)) == "compiled"
    assert output(start(ONE_KERNEL, home)) == "loaded"


def test_a_home_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert output(start(ONE_KERNEL, tmp_path / "file" / "home")) == "compiled"


def test_importing_writes_nothing(tmp_path):
    output(start("import knnflow.neighbors", tmp_path / "home"))
    assert not any(tmp_path.iterdir())


def test_cached_kernels_load_without_the_heavy_libraries():
    compile_kernels()
    script = "import sys, knnflow.neighbors as n; n.compile_kernels(); print(*sys.modules)"
    modules = output(start(script, os.environ["KNNFLOW_HOME"])).split()
    assert not {"scipy.linalg", "sklearn", "joblib", "numba.np.arraymath"} & set(modules)


def test_no_kind_of_array_needs_another_compilation():
    compile_kernels()
    values = np.random.default_rng(0).integers(0, 3, (200, 4))
    unaligned = np.frombuffer(b"." + values.astype(float).tobytes(), offset=1).reshape(200, 4)
    arrays = [values, values.astype("f4"), values.astype(">f8"), unaligned, values[::-1, :1]]
    with event.install_recorder("numba:compile") as compiles:
        for points in [*arrays, np.asfortranarray(values, float)]:
            classes, k = Electorate.of_classes(values[:, 0].astype("u1"), np.int8(3)), np.int32(3)
            for electorate in (classes, Electorate.of_amounts(points)):
                index = pickle.loads(pickle.dumps(Index(points, "cosine", electorate)))
                hood = index.neighbourhood(points, [k], np.int8(2))
                hood.squared().vote(np.array([1, k]), ["linear"])
            index.voters(points[0], k, "uniform")
            project(points, points.T)
    assert not compiles.buffer
