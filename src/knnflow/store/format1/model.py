"""The model of format 1: one recipe, whose calibration also heard a wider circle of neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from knnflow.config.settings import VoteTies
from knnflow.model.calibration import Calibration
from knnflow.model.cases import Bools, Cases, Column, Floats, Ints
from knnflow.model.decision import Basis, ClassRule
from knnflow.model.encoding import Encoder
from knnflow.model.linear import Projection
from knnflow.model.panel import Neighbours, Panel
from knnflow.model.predictor import Predictor
from knnflow.model.recipe import Member, Recipe
from knnflow.model.scaling import Scaler, scaling_of
from knnflow.model.targets import Labels
from knnflow.store.arrays import Arrays, rebuilt
from knnflow.store.records import Record

_WIDER_SHARE, _FLOOR = 0.25, 0.005


class _ModelRecord(Record):
    """model.json as format 1 wrote it."""

    recipe: Recipe
    vote_ties: VoteTies
    surroundings: int
    columns: tuple[Column, ...]
    classes: tuple[str, ...]
    positive: int | None
    threshold: float | None
    plausible: list[float]
    slope: float | None
    offsets: list[float]


@dataclass(frozen=True)
class _Rule(ClassRule):
    """Format 1's rule, where a case is uncertain unless its class alone reaches `plausible`."""

    plausible: Floats = field(kw_only=True)

    def _is_close(self, probabilities: Floats, predicted: Ints) -> Bools:
        plausible = probabilities >= self.plausible
        alone = plausible.sum(axis=1) == 1
        return np.asarray(~(plausible[np.arange(len(predicted)), predicted] & alone))


@dataclass(frozen=True)
class _Predictor(Predictor):
    """Format 1's model, of which the `winner` alone is named and explained."""

    winner: Panel

    @property
    def members(self) -> tuple[Member, ...]:
        return self.winner.members

    def neighbours(self, cases: Cases) -> Iterator[Neighbours]:
        return self.winner.neighbours(cases.values)


def read_model(content: bytes, arrays: Arrays) -> Predictor:
    record = _ModelRecord.model_validate_json(content)
    best = Member(**vars(record.recipe), weight=1.0)
    parts = (arrays[f"scaler.{name}"] for name in ("logged", "knees", "centres", "spreads"))
    scaler = Scaler(rebuilt(Encoder, "scaler", arrays), np.empty((2, 0)), *parts)
    panel = winner = Panel(
        members=(best,),
        vote_ties=record.vote_ties,
        cases=Cases(record.columns, arrays["cases"]),
        target=Labels(record.classes, arrays["labels"], record.positive),
        scalers={scaling_of(best.space): scaler},
        spaces={best.view: rebuilt(Projection, "projection", arrays)},
    )
    calibration = None
    if record.slope is not None:
        floors = np.full(len(record.classes), _FLOOR)
        calibration = Calibration(record.slope, floors, np.array(record.offsets))
        wider = replace(best, k=record.surroundings, weights="linear", weight=_WIDER_SHARE)
        panel = replace(winner, members=(replace(best, weight=1 - _WIDER_SHARE), wider))
    basis: Basis | None = None if record.threshold is None else "sensitivity"
    rule = _Rule(
        calibration, record.positive, record.threshold, basis, plausible=np.array(record.plausible)
    )
    return _Predictor(panel, rule, winner)
