"""The two tables that scikit-learn ships, read from its files without importing it."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from knnflow.errors import KnnflowError


@dataclass(frozen=True)
class BuiltIn:
    """Every feature lies between zero and its ceiling. `classes` is in the file's code order."""

    file: str
    ceilings: Mapping[str, float]
    target: str
    classes: tuple[str, ...]

    def as_csv(self) -> bytes:
        rows = [line.rpartition(",") for line in self._path().read_text("ascii").splitlines()[1:]]
        lines = [f"{values},{self.classes[int(code)]}" for values, _, code in rows]
        return "\n".join([",".join([*self.ceilings, self.target]), *lines, ""]).encode()

    def _path(self) -> Path:
        package = find_spec("sklearn")
        if package is None or package.origin is None:
            raise KnnflowError("The built-in tables come with scikit-learn. Install it.")
        return Path(package.origin).parent / "datasets" / "data" / self.file


_NUCLEUS = {
    "radius": 50,
    "texture": 100,
    "perimeter": 400,
    "area": 8000,
    "smoothness": 1,
    "compactness": 2,
    "concavity": 2,
    "concave points": 1,
    "symmetry": 1,
    "fractal_dimension": 1,
}

BUILT_IN = {
    "wdbc": BuiltIn(
        "breast_cancer.csv",
        {
            f"{measure}_{statistic}": ceiling
            for statistic in ("mean", "se", "worst")
            for measure, ceiling in _NUCLEUS.items()
        },
        "diagnosis",
        ("M", "B"),
    ),
    "iris": BuiltIn(
        "iris.csv",
        {"sepal_length": 15, "sepal_width": 10, "petal_length": 15, "petal_width": 10},
        "species",
        ("setosa", "versicolor", "virginica"),
    ),
}
