"""Charts of the training table."""

import numpy as np

from knnflow.evaluation.scores.summary import MIN_SHOWN_ROWS
from knnflow.model.cases import Cases, Column, Floats, Ints, thinned
from knnflow.model.scaling import fit_scaler
from knnflow.model.targets import Labels
from knnflow.report.chart import COLOURS, Chart, Spec, axis, label, largest, named_axis, numbers
from knnflow.store.details import TableRecord
from knnflow.store.training import Training

MAX_FEATURES = 30
_ROWS, _CATEGORIES = 20_000, 6


def shown_features(training: Training) -> Ints:
    """The selected columns, strongest first."""
    columns, strengths = training.selection.columns, training.selection.correlations
    return columns[np.argsort(-strengths[columns], kind="stable")][:MAX_FEATURES]


def class_balance(labels: Labels) -> Chart:
    counts = labels.counts()
    shown = largest(counts)
    bars = {
        "type": "bar",
        "y": counts[shown].tolist(),
        "marker": {"color": _colours(shown, labels)},
    }
    if len(shown) <= len(COLOURS):
        bars |= {"text": [f"{counts[code]:,}" for code in shown], "textposition": "auto"}
    layout = {"xaxis": _class_axis(labels, shown), "yaxis": axis("Rows")}
    return Chart("Class balance", _of(len(shown), len(counts), "largest classes"), [bars], layout)


def selection_frequency(table: TableRecord) -> Chart:
    features = [column for column in table.columns if column.selected is not None]
    features.sort(key=lambda column: (-(column.selected or 0), -(column.correlation or 0)))
    shown = features[:MAX_FEATURES]
    bars = {"type": "bar", "orientation": "h", "x": [column.selected for column in shown]}
    layout = {
        "xaxis": axis("Share of outer folds", range=[0, 1.04], tickformat=".0%"),
        "yaxis": named_axis([column.name for column in shown], range=[len(shown) - 0.5, -0.5]),
    }
    caption = "Each fold selects afresh, so a short bar marks a borderline feature. "
    caption += _of(len(shown), len(features), "most often selected features")
    return Chart("How often each feature was selected", caption, [bars], layout, _tall(len(shown)))


def correlation_map(training: Training) -> Chart:
    cases, shown = training.sample.cases, shown_features(training)
    some = Cases(tuple(cases.columns[c] for c in shown), thinned(cases.values, _ROWS)[:, shown])
    scaler = fit_scaler(some)
    scores = scaler.apply(some.values)
    # A column of categories is drawn as its indicator that varies most.
    spreads = np.linalg.norm(scores, axis=0)
    picked = [
        np.argmax(np.where(scaler.encoder.owners == c, spreads, -1)) for c in range(len(shown))
    ]
    units = scores[:, picked] / np.maximum(spreads[picked], 1e-300)
    scale = [[0, COLOURS[0]], [0.5, "#FFFFFF"], [1, COLOURS[1]]]
    heat: Spec = {"type": "heatmap", "z": numbers((units.T @ units).round(2)), "colorscale": scale}
    heat |= {"zmin": -1, "zmax": 1, "colorbar": {"thickness": 8, "outlinewidth": 0, "xpad": 4}}
    step = 1 if len(shown) <= 10 else 5
    ranked = [f"{column.name} {rank}" for rank, column in enumerate(some.columns, 1)]
    layout = {
        "xaxis": named_axis([str(n) if n % step == 0 else "" for n in range(1, len(shown) + 1)]),
        "yaxis": named_axis(ranked, 24, autorange="reversed"),
    }
    caption = "Pearson's r. The feature most related to the label is first. "
    caption += _of(len(shown), len(training.selection.columns), "strongest features")
    return Chart("Correlation of the selected features", caption, [heat], layout, _tall(len(shown)))


def distributions(training: Training) -> list[Chart]:
    cases, labels = training.sample.cases, training.sample.target
    shown = largest(labels.counts())
    members = [thinned(np.flatnonzero(labels.codes == code), _ROWS // 4) for code in shown]
    charts = []
    for place in shown_features(training):
        column, by_class = cases.columns[place], [cases.values[rows, place] for rows in members]
        known = [values[~np.isnan(values)] for values in by_class]
        layout: Spec = {"xaxis": _class_axis(labels, shown)}
        if column.categories is None:
            traces = _boxes(known, _colours(shown, labels))
        else:
            traces = _stacks(column, known)
            layout |= {"barmode": "stack", "showlegend": True, "yaxis": {"tickformat": ".0%"}}
        charts.append(Chart(column.name, "", traces, layout, height=170))
    return charts


def _boxes(by_class: list[Floats], colours: list[str]) -> list[Spec]:
    parts = ("lowerfence", "q1", "median", "q3", "upperfence")
    boxes = []
    for place, values in enumerate(by_class):
        if len(values):
            ranks = np.round(np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * (len(values) - 1))
            marks = zip(parts, np.sort(values)[ranks.astype(int)].tolist(), strict=True)
            style = {"type": "box", "x": [place], "line": {"color": colours[place], "width": 1.2}}
            boxes.append(style | {"hoverinfo": "y"} | {part: [mark] for part, mark in marks})
    return boxes


def _stacks(column: Column, by_class: list[Floats]) -> list[Spec]:
    names = column.categories or ()
    counts = np.array([np.bincount(codes.astype(int), minlength=len(names)) for codes in by_class])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return [
        {"type": "bar", "y": numbers(shares[:, code]), "name": label(names[code], 14)}
        for code in largest(counts.sum(axis=0), _CATEGORIES)
        if counts[:, code].sum() >= MIN_SHOWN_ROWS  # A rarer one could point to a patient.
    ]


def _class_axis(labels: Labels, shown: list[int]) -> Spec:
    return named_axis([labels.classes[code] for code in shown], 14, range=[-0.6, len(shown) - 0.4])


def _colours(shown: list[int], labels: Labels) -> list[str]:
    """One for each class, or the same for all when there are too many to tell apart."""
    return [COLOURS[code if len(labels.classes) <= len(COLOURS) else 0] for code in shown]


def _tall(rows: int) -> int:
    return max(90 + 15 * rows, 240)


def _of(shown: int, total: int, what: str) -> str:
    return f"The {shown} {what} of {total:,}." if shown < total else ""
