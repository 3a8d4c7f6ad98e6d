"""The fitted model as JSON and NumPy arrays. Nothing is pickled, so loading runs no code."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knnflow.config.settings import VoteTies
from knnflow.model.calibration import Calibration
from knnflow.model.cases import Cases, Column
from knnflow.model.decision import DecisionRule
from knnflow.model.encoding import Encoder
from knnflow.model.predictor import Predictor
from knnflow.model.recipe import Recipe
from knnflow.model.scaling import Scaler
from knnflow.model.spaces import Projection
from knnflow.model.targets import Labels
from knnflow.model.voter import Voter
from knnflow.store.records import Record

Arrays = Mapping[str, NDArray[Any]]

_ENCODER = ("owners", "fills", "levels")
_SCALER = ("logged", "knees", "centres", "spreads")
_PROJECTION = ("mixed", "matrix", "plain", "weights")


class ModelRecord(Record):
    recipe: Recipe
    vote_ties: VoteTies
    surroundings: int
    columns: tuple[Column, ...]
    classes: tuple[str, ...]
    positive: int | None
    threshold: float | None
    plausible: list[float]
    strange: float
    slope: float | None
    offsets: list[float]

    @staticmethod
    def of(predictor: Predictor) -> "ModelRecord":
        voter, rule = predictor.voter, predictor.rule
        return ModelRecord(
            recipe=voter.recipe,
            vote_ties=voter.vote_ties,
            surroundings=voter.surroundings,
            columns=predictor.columns,
            classes=predictor.classes,
            positive=rule.positive,
            threshold=rule.threshold,
            plausible=rule.plausible.tolist(),
            strange=rule.strange,
            slope=rule.calibration.slope if rule.calibration else None,
            offsets=rule.calibration.offsets.tolist() if rule.calibration else [],
        )

    def rule(self) -> DecisionRule:
        calibration = (
            None if self.slope is None else Calibration(self.slope, np.array(self.offsets))
        )
        plausible = np.array(self.plausible)
        return DecisionRule(calibration, self.positive, self.threshold, plausible, self.strange)


def model_files(predictor: Predictor) -> dict[str, bytes]:
    voter = predictor.voter
    arrays = {"cases": voter.cases.values, "labels": voter.labels.codes}
    for part, scaler in (("scaler", voter.scaler), ("plain_scaler", voter.plain_scaler)):
        arrays |= _named(part, scaler.encoder, _ENCODER) | _named(part, scaler, _SCALER)
    arrays |= _named("projection", voter.projection, _PROJECTION)
    arrays |= _named("decorrelation", voter.decorrelation, _PROJECTION)
    return {"model.json": ModelRecord.of(predictor).encoded(), "model.npz": packed(arrays)}


def read_model(files: Mapping[str, bytes]) -> Predictor:
    record, arrays = (
        ModelRecord.model_validate_json(files["model.json"]),
        unpacked(files["model.npz"]),
    )
    voter = Voter(
        recipe=record.recipe,
        vote_ties=record.vote_ties,
        surroundings=record.surroundings,
        cases=Cases(record.columns, arrays["cases"]),
        labels=Labels(record.classes, arrays["labels"], record.positive),
        scaler=_scaler("scaler", arrays),
        projection=Projection(*_parts("projection", arrays, _PROJECTION)),
        plain_scaler=_scaler("plain_scaler", arrays),
        decorrelation=Projection(*_parts("decorrelation", arrays, _PROJECTION)),
    )
    return Predictor(voter, record.rule())


def packed(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpacked(content: bytes) -> Arrays:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return dict(arrays)


def _scaler(part: str, arrays: Arrays) -> Scaler:
    return Scaler(Encoder(*_parts(part, arrays, _ENCODER)), *_parts(part, arrays, _SCALER))


def _named(part: str, holder: object, names: tuple[str, ...]) -> dict[str, NDArray[Any]]:
    return {f"{part}.{name}": getattr(holder, name) for name in names}


def _parts(part: str, arrays: Arrays, names: tuple[str, ...]) -> list[NDArray[Any]]:
    return [arrays[f"{part}.{name}"] for name in names]
