"""The pandera schema of a table, and the rows that fail it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pandera
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaError, SchemaErrors

from knnflow.config.settings import ColumnRule
from knnflow.dataset.decode import TOO_LARGE
from knnflow.dataset.values.spelling import as_number, places_among
from knnflow.errors import InputError, listing
from knnflow.model.cases import LARGEST_NUMBER, Bools, Column, Floats

# pandera would otherwise copy every failing cell into its report.
_BRIEF: dict[str, Any] = {"n_failure_cases": 1}


@dataclass(frozen=True)
class Failure:
    """The rows in which a column breaks one part of its rule."""

    column: str
    fault: str
    rows: Bools


def stored_schema(columns: Iterable[Column], rules: Mapping[str, ColumnRule]) -> dict[str, Any]:
    """What `DataFrameSchema.from_json` reads back.

    Columns of one kind and rule are described once, since pandera takes a millisecond for each.
    """
    kinds = {c: (c.categories is None, c.name if c.name in rules else None) for c in columns}
    examples = {kind: column for column, kind in kinds.items()}
    schema = json.loads(_schema_of(examples.values(), rules).to_json())
    described = {c.name: schema["columns"][examples[kind].name] for c, kind in kinds.items()}
    return {**schema, "columns": described}


def failures(columns: Mapping[Column, Floats], rules: Mapping[str, ColumnRule]) -> list[Failure]:
    """Each way in which the columns break their rules."""
    schema = _schema_of(columns, rules)
    frame = pd.DataFrame({c.name: _series(c, values) for c, values in columns.items()}, copy=False)
    # Said outright, since environment variables can switch pandera off.
    with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
        try:
            schema.validate(frame, lazy=True, inplace=True)
        except SchemaErrors as errors:
            return [_failure(error, frame) for error in errors.schema_errors]
    return []


def _schema_of(
    columns: Iterable[Column], rules: Mapping[str, ColumnRule]
) -> pandera.DataFrameSchema:
    return pandera.DataFrameSchema(
        {c.name: _column(c, rules.get(c.name, ColumnRule())) for c in columns}
    )


def _series(column: Column, values: Floats) -> "Floats | pd.Categorical[str]":
    if column.categories is None:
        return values
    codes = np.nan_to_num(values, nan=-1).astype(np.int64)
    return pd.Categorical.from_codes(codes, pd.Index(column.categories, dtype=str))


def _failure(error: SchemaError, frame: pd.DataFrame) -> Failure:
    name = str(error.schema.name)
    if error.check_output is None:
        return Failure(name, "empty, though required,", frame[name].isna().to_numpy())
    passed = error.check_output.reindex(frame.index, fill_value=True)
    return Failure(name, str(error.check.description), ~passed.to_numpy(dtype=bool))


def _column(column: Column, rule: ColumnRule) -> pandera.Column:
    if column.categories is None:
        return pandera.Column(float, list(_number_checks(column, rule)), nullable=not rule.required)
    if column.categories and (rule.min, rule.max) != (None, None):
        raise InputError(
            f"The rule for {column.name!r} has a range, but the column holds no measurements. "
            "Use allowed in place of min and max."
        )
    checks = []
    if rule.allowed is not None:
        places = zip(column.categories, places_among(column.categories, rule.allowed), strict=True)
        spellings = {*rule.allowed, *(text for text, place in places if place is not None)}
        checks.append(_one_of(sorted(spellings), rule.allowed))
    return pandera.Column("category", checks, nullable=not rule.required)


def _number_checks(column: Column, rule: ColumnRule) -> Iterator[pandera.Check]:
    largest = LARGEST_NUMBER
    yield pandera.Check.in_range(-largest, largest, description=TOO_LARGE, **_BRIEF)
    if rule.min is not None:
        yield pandera.Check.ge(rule.min, description=f"below the minimum {rule.min:g}", **_BRIEF)
    if rule.max is not None:
        yield pandera.Check.le(rule.max, description=f"above the maximum {rule.max:g}", **_BRIEF)
    if rule.allowed is not None:
        numbers = [as_number(text.strip()) for text in rule.allowed]
        if None in numbers:
            raise InputError(
                f"The rule for {column.name!r} allows words, but the column holds numbers. "
                "List it in read.categories, or the words in read.missing."
            )
        yield _one_of([float(number) for number in numbers if number is not None], rule.allowed)


def _one_of(values: list[str] | list[float], allowed: tuple[str, ...]) -> pandera.Check:
    return pandera.Check.isin(values, description=f"not one of {listing(allowed)}", **_BRIEF)
