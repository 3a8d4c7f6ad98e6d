"""One table's cases and outcomes in the terms of another, such as the live run's."""

from dataclasses import replace

import numpy as np

from knnflow.dataset.decode import category_codes
from knnflow.dataset.spec import ColumnSpec, TableSpec
from knnflow.dataset.values.cells import spell
from knnflow.dataset.values.numbers import marker_values
from knnflow.dataset.values.spelling import as_number, places_among, respellings
from knnflow.model.cases import Cases, Column, Floats
from knnflow.model.names import key
from knnflow.model.targets import Labels, Target


def aligned(cases: Cases, columns: tuple[Column, ...]) -> Cases:
    """The cases in another table's columns and category codes. An absent column is all missing."""
    if cases.columns == columns:
        return cases
    places = {key(column.name): place for place, column in enumerate(cases.columns)}
    sources = [places.get(key(column.name)) for column in columns]
    values = cases.values.take([place or 0 for place in sources], axis=1)
    for target, (column, place) in enumerate(zip(columns, sources, strict=True)):
        if place is None:
            values[:, target] = np.nan
        elif cases.columns[place].categories != column.categories:
            values[:, target] = _recoded(values[:, target], cases.columns[place], column)
    return Cases(columns, values)


def as_read_by(spec: TableSpec, cases: Cases) -> Cases:
    """Earlier cases without the numbers that a later spec knows to stand for a missing value."""
    values = cases.values
    for place, column in enumerate(cases.columns):
        later = spec.get(column.name) if column.categories is None else None
        if later and (codes := [*later.missing_codes, *marker_values(later.markers)]):
            values = values.copy() if values is cases.values else values
            values[np.isin(values[:, place], codes), place] = np.nan
    return replace(cases, values=values)


def in_classes_of(known: Target, target: Target) -> Target:
    """Labels recoded to the known classes, with any others after them."""
    if not (isinstance(known, Labels) and isinstance(target, Labels)):
        return target
    spelt = respellings(target.classes, known.classes)
    classes = tuple(dict.fromkeys([*known.classes, *spelt]))
    return Labels(classes, np.array(list(map(classes.index, spelt)))[target.codes], known.positive)


def _recoded(values: Floats, source: Column, target: Column) -> Floats:
    levels, places = np.unique(values, return_inverse=True)
    known = levels[~np.isnan(levels)].tolist()
    texts = [source.categories[int(n)] if source.categories else spell(n) for n in known]
    if target.categories is None:
        answers = zip(map(as_number, texts), places_among(texts, ("no", "yes")), strict=True)
        found = [answer if number is None else float(number) for number, answer in answers]
    else:
        found = list(category_codes(texts, ColumnSpec(target.name, categories=target.categories)))
    return np.array([*found, None], dtype=np.float64)[places]
