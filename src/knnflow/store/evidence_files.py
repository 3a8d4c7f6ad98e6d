"""The files that let a run be checked: the grid, held-out predictions and reference cases."""

import io
from collections.abc import Mapping

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from knnflow.dataset.writing import as_csv
from knnflow.evaluation.promotion.changes import reference
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores.classes import Outcomes
from knnflow.evaluation.search.leaderboard import Leaderboard
from knnflow.evaluation.search.tuning import Tuning
from knnflow.model.cases import Cases, Column, Floats, Ints, thinned
from knnflow.model.predictor import Predictor
from knnflow.model.targets import Labels
from knnflow.store.model_files import packed, unpacked

_REPLAYED_CASES = 16
_COLUMNS = TypeAdapter(tuple[Column, ...])


def grid_table(tuning: Tuning) -> pd.DataFrame:
    """Every candidate, best first. Those that were only screened follow all that went on."""
    stages = {"search": tuning.leaderboard, "screening": tuning.screening}
    tables = [_ranked(board).assign(stage=stage) for stage, board in stages.items() if board]
    return pd.concat(tables, ignore_index=True)


def _ranked(board: Leaderboard) -> pd.DataFrame:
    table = pd.DataFrame([vars(recipe) for recipe in board.recipes])
    table["score"] = np.abs(board.scores)  # Undoes the negation of the Brier score.
    table["score_sd"], table["accuracy"] = board.spreads, board.accuracies
    return table.iloc[board.order]


def held_out_csv(outcomes: Outcomes, row_numbers: Ints) -> bytes:
    classes = np.array(outcomes.truth.classes, object)
    table = {
        "row": row_numbers,
        "patient": outcomes.patients,
        "repeat": outcomes.repeats,
        "fold": outcomes.folds,
        "diagnosis": classes[outcomes.truth.codes],
        "prediction": classes[outcomes.predicted],
        "diagnosis_code": outcomes.truth.codes,
        "prediction_code": outcomes.predicted,
        "uncertain": outcomes.uncertain,
        "unusual": outcomes.unusual,
    }
    table |= {f"p_{name}": p for name, p in zip(classes, outcomes.probabilities.T, strict=True)}
    return as_csv(pd.DataFrame(table)).encode()


def read_held_out(content: bytes, known: Labels) -> Outcomes:
    table = pd.read_csv(io.BytesIO(content), dtype={"diagnosis": str, "prediction": str})
    return Outcomes(
        truth=Labels(known.classes, table["diagnosis_code"].to_numpy(), known.positive),
        probabilities=table.iloc[:, -len(known.classes) :].to_numpy(float),
        predicted=table["prediction_code"].to_numpy(),
        uncertain=table["uncertain"].to_numpy(),
        unusual=table["unusual"].to_numpy(),
        patients=table["patient"].to_numpy(),
        folds=table["fold"].to_numpy(),
        repeats=table["repeat"].to_numpy(),
    )


def reference_files(sample: Sample) -> dict[str, bytes]:
    """Some rows with every feature, against which the next run's table is compared."""
    kept = reference(sample)
    arrays = {"cases": kept.cases.values, "labels": kept.target.codes, "units": kept.units}
    arrays |= {"rows": kept.rows, "columns": kept.columns}
    return {
        "reference.json": _COLUMNS.dump_json(kept.cases.columns),
        "reference.npz": packed(arrays),
    }


def read_reference(files: Mapping[str, bytes], known: Labels) -> Sample:
    arrays = unpacked(files["reference.npz"])
    cases = Cases(_COLUMNS.validate_json(files["reference.json"]), arrays["cases"])
    labels = Labels(known.classes, arrays["labels"], known.positive)
    return Sample(cases, labels, arrays["units"], arrays["rows"], arrays["columns"])


def replay_file(predictor: Predictor) -> bytes:
    """Answers for a few made-up cases, each pieced together from two training rows."""
    rows = thinned(predictor.cases.values, _REPLAYED_CASES)
    cases = np.where(np.arange(rows.shape[1]) % 2, np.roll(rows, 1, axis=0), rows)
    probabilities = predictor.predict(Cases(predictor.columns, cases)).probabilities
    return packed({"cases": cases, "probabilities": probabilities})


def read_replay(content: bytes) -> tuple[Floats, Floats]:
    arrays = unpacked(content)
    return arrays["cases"], arrays["probabilities"]
