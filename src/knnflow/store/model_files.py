"""The fitted model as JSON and NumPy arrays. Nothing is pickled, so loading runs no code."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from knnflow.config.settings import VoteTies
from knnflow.model.amounts import AmountRule
from knnflow.model.calibration import Calibration
from knnflow.model.cases import Cases, Column
from knnflow.model.decision import Basis, ClassRule
from knnflow.model.forest import ForestSpace
from knnflow.model.linear import Projection
from knnflow.model.panel import Panel
from knnflow.model.predictor import Predictor, Rule
from knnflow.model.recipe import Member, View
from knnflow.model.scaling import Scaler, Scalers, scaling_of
from knnflow.model.spaces import Space
from knnflow.model.targets import Amounts, Labels, Target
from knnflow.neighbors.interpolation import Curves, Knots
from knnflow.store.arrays import Arrays, named_arrays, packed, rebuilt, unpacked
from knnflow.store.format1 import model as format1
from knnflow.store.records import Record
from knnflow.store.run import MODEL, MODEL_ARRAYS

_SCALER_TYPES: dict[str, type[Scaler | Knots]] = {"quantiles": Knots}
_SPACE_TYPES: dict[str, type[Space]] = {"risk": Curves, "forest": ForestSpace}


class ModelHead(Record):
    """What model.json holds in every format. Format 1 did not name itself there."""

    format: int = 1
    columns: tuple[Column, ...]


class _ClassRecord(Record):
    """A `ClassRule`, but for its calibration's arrays, and the classes that it decides among."""

    classes: tuple[str, ...]
    positive: int | None
    slope: float | None
    threshold: float | None
    basis: Basis | None
    prevalence: float | None
    correction: float
    margin: float


class _ModelRecord(ModelHead):
    """The whole of model.json. The arrays are in model.npz."""

    format: Literal[2] = 2
    members: tuple[Member, ...]
    vote_ties: VoteTies
    rule: _ClassRecord | AmountRule


def model_files(predictor: Predictor) -> dict[str, bytes]:
    panel, rule, target = predictor.panel, predictor.rule, predictor.target
    arrays = {"cases": panel.cases.values, "outcomes": target.outcomes}
    for scaling, scaler in panel.scalers.items():
        arrays |= named_arrays(f"scaler.{scaling}", scaler)
    for place, view in enumerate(_views(panel.members)):
        arrays |= named_arrays(f"space.{place}", panel.spaces[view])
    stored: _ClassRecord | AmountRule
    if isinstance(rule, ClassRule):
        settings = dict(vars(rule))
        calibration = settings.pop("calibration")
        slope = calibration and calibration.slope
        stored = _ClassRecord(classes=predictor.classes, slope=slope, **settings)
        if calibration:
            arrays |= {"floors": calibration.floors, "offsets": calibration.offsets}
    else:
        stored = rule
    record = _ModelRecord(
        columns=predictor.columns, members=panel.members, vote_ties=panel.vote_ties, rule=stored
    )
    return {MODEL: record.encoded(), MODEL_ARRAYS: packed(arrays)}


def read_model(files: Mapping[str, bytes]) -> Predictor:
    arrays = unpacked(files[MODEL_ARRAYS])
    if ModelHead.model_validate_json(files[MODEL]).format == 1:
        return format1.read_model(files[MODEL], arrays)
    record = _ModelRecord.model_validate_json(files[MODEL])
    target: Target
    rule: Rule
    if isinstance(stored := record.rule, AmountRule):
        target, rule = Amounts(arrays["outcomes"]), stored
    else:
        target = Labels(stored.classes, arrays["outcomes"], stored.positive)
        rule = _class_rule(stored, arrays)
    views = _views(record.members)
    scalers: Scalers = {
        scaling: rebuilt(_SCALER_TYPES.get(scaling, Scaler), f"scaler.{scaling}", arrays)
        for scaling in dict.fromkeys(scaling_of(view.space) for view in views)
    }
    spaces = {
        view: rebuilt(_SPACE_TYPES.get(view.space, Projection), f"space.{place}", arrays)
        for place, view in enumerate(views)
    }
    cases = Cases(record.columns, arrays["cases"])
    return Predictor(Panel(record.members, record.vote_ties, cases, target, scalers, spaces), rule)


def _views(members: tuple[Member, ...]) -> list[View]:
    return list(dict.fromkeys(member.view for member in members))


def _class_rule(stored: _ClassRecord, arrays: Arrays) -> ClassRule:
    rule = ClassRule(None, **stored.model_dump(exclude={"classes", "slope"}))
    if stored.slope is None:
        return rule
    return replace(rule, calibration=Calibration(stored.slope, arrays["floors"], arrays["offsets"]))
