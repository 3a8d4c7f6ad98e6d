"""The files that let a run be checked: the grid, reference cases and replayed answers."""

import io
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from knnflow.evaluation.promotion.changes import reference
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.search.criteria import LOSSES
from knnflow.evaluation.search.leaderboard import Leaderboard
from knnflow.evaluation.search.tuning import Tuning
from knnflow.model.cases import Cases, Column, Floats, thinned
from knnflow.model.predictor import Predictor
from knnflow.model.targets import Amounts, Labels, Target
from knnflow.store.arrays import packed, unpacked
from knnflow.store.run import GRID, REFERENCE, REFERENCE_ARRAYS, Run

_REPLAYED_CASES = 16
_COLUMNS = TypeAdapter(tuple[Column, ...])


def grid_table(tuning: Tuning) -> pd.DataFrame:
    """Every candidate, best first. Those that were only screened follow all that went on."""
    stages = {"search": tuning.leaderboard, "screening": tuning.screening}
    tables = [_ranked(board).assign(stage=stage) for stage, board in stages.items() if board]
    return pd.concat(tables, ignore_index=True)


def read_grid(run: Run) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(run.read(GRID)))


def _ranked(board: Leaderboard) -> pd.DataFrame:
    table = pd.DataFrame([vars(recipe) for recipe in board.recipes])
    table["score"] = np.abs(board.scores) if board.score in LOSSES else board.scores
    table["score_sd"], table["accuracy"] = board.spreads, board.accuracies
    return table.iloc[board.order]


def reference_files(sample: Sample) -> dict[str, bytes]:
    """Some rows with every feature, against which the next run's table is compared."""
    kept = reference(sample)
    arrays = {"cases": kept.cases.values, "labels": kept.target.outcomes, "units": kept.units}
    arrays |= {"rows": kept.rows, "columns": kept.columns}
    return {
        REFERENCE: _COLUMNS.dump_json(kept.cases.columns),
        REFERENCE_ARRAYS: packed(arrays),
    }


def read_reference(files: Mapping[str, bytes], known: Target) -> Sample:
    arrays = unpacked(files[REFERENCE_ARRAYS])
    cases = Cases(_COLUMNS.validate_json(files[REFERENCE]), arrays["cases"])
    outcomes = arrays["labels"]
    target = replace(known, codes=outcomes) if isinstance(known, Labels) else Amounts(outcomes)
    return Sample(cases, target, arrays["units"], arrays["rows"], arrays["columns"])


def replay_file(predictor: Predictor) -> bytes:
    """Answers for a few made-up cases, each pieced together from two training rows."""
    rows = thinned(predictor.cases.values, _REPLAYED_CASES)
    cases = np.where(np.arange(rows.shape[1]) % 2, np.roll(rows, 1, axis=0), rows)
    probabilities = predictor.predict(Cases(predictor.columns, cases)).expected
    return packed({"cases": cases, "probabilities": probabilities})


def read_replay(content: bytes) -> tuple[Floats, Floats]:
    arrays = unpacked(content)
    return arrays["cases"], arrays["probabilities"]
