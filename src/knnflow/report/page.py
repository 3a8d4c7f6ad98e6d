"""The self-contained HTML reports: of a run, and of a run's evaluation on other cases.

Every text is escaped, every list is capped, and no case's id is passed in.
"""

import os
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from knnflow.config import paths
from knnflow.errors import listing, without_cells
from knnflow.evaluation.scores.alerts import few_cases
from knnflow.evaluation.scores.effects import effect_curves
from knnflow.evaluation.scores.external import Evaluation
from knnflow.evaluation.scores.outcomes import AnyOutcomes
from knnflow.evaluation.scores.summary import (
    MIN_SHOWN_ROWS,
    SCORE_TITLES,
    SCORES,
    Performance,
    figure,
    percent,
)
from knnflow.report import calibration_charts, cohort, graphics, methods, model_charts, wording
from knnflow.report.chart import COLOURS, Chart
from knnflow.report.risk_charts import ranking_charts
from knnflow.report.status import banner_for
from knnflow.report.track_charts import track_charts
from knnflow.report.view import PatientData, RunView
from knnflow.store.run import Run

_LEADERS, _CHECKUPS, _MOST_ROWS = 10, 60, 120


def run_report(run: Run) -> bytes:
    """A stored run's report, with today's status and track record."""
    return render(RunView.of(run))


def render(view: RunView) -> bytes:
    run, scores, data = view.manifest, view.scores, view.patient_data
    performance, checkups = scores.assessment.performance, view.track_record()[-_CHECKUPS:]
    names, criterion = wording.class_names(performance), SCORE_TITLES[run.criterion]
    charts = _charts(data.outcomes, performance, names, scores.threshold) if data else []
    return _page(
        "run.html",
        run=run,
        scores=scores,
        performance=performance,
        names=names,
        members=run.panel,
        status=banner_for(run, view.history(), view.is_new),
        charts=charts,
        changes=view.changes,
        checkups=checkups,
        track_charts=track_charts(checkups, is_amount=not performance.classes),
        criterion=criterion,
        against_k=model_charts.score_against_k(view.grid, run.best, criterion),
        leaders=view.grid.head(_LEADERS).to_dict("records"),
        by_space=view.grid.drop_duplicates("space").to_dict("records"),
        paragraphs=methods.paragraphs(view),
        data=data and _of_patients(data, view, names),
    )


def evaluation_report(run: Run, evaluation: Evaluation, outcomes: AnyOutcomes) -> bytes:
    """The report of a run on labelled cases that came from elsewhere."""
    names = wording.class_names(evaluation, run.scores.assessment.performance)
    return _page(
        "evaluation.html",
        run=run.manifest,
        scores=run.scores,
        members=run.manifest.panel,
        performance=evaluation,
        names=names,
        charts=_charts(outcomes, evaluation, names, run.scores.threshold),
    )


def _charts(
    outcomes: AnyOutcomes, performance: Performance, names: dict[str, str], threshold: float | None
) -> list[Chart]:
    if not performance.classes:
        return calibration_charts.amount_charts(outcomes)
    charts = ranking_charts(outcomes, performance, list(names.values()), threshold)
    return [*charts[:1], calibration_charts.risk_calibration(outcomes), *charts[1:]]


def _of_patients(data: PatientData, view: RunView, names: dict[str, str]) -> dict[str, Any]:
    predictor = data.predictor
    by_correlation = sorted(data.table.columns, key=lambda column: -(column.correlation or 0))
    order = dict.fromkeys([*view.scores.assessment.importance, *(c.name for c in by_correlation)])
    places = {column.name: place for place, column in enumerate(predictor.columns)}
    ranked = [places[name] for name in order if name in places]
    return {
        "table": data.table,
        "columns": sorted(by_correlation, key=lambda column: column.role == "feature"),
        "effects": model_charts.effect_figures(effect_curves(predictor, ranked), names),
        "distributions": cohort.distributions(predictor.cases, predictor.target, ranked, names),
        "correlations": cohort.correlations(predictor.cases, ranked),
        "case_map": names
        and model_charts.case_map(predictor, data.outcomes, data.rows, list(names.values())),
    }


def _page(template: str, **values: Any) -> bytes:
    page = _templates().get_template(template).render(now=datetime.now(UTC), **values)
    # Plotly's megabytes are spliced in as bytes, at the one script element that is left empty.
    return page.encode().replace(b"<script></script>", b"<script>%s</script>" % _plotly_script(), 1)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("knnflow.report", "assets"),
        bytecode_cache=_compiled_templates(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "figure": figure,
        "percent": percent,
        "listing": listing,
        "without_cells": without_cells,
    }
    environment.globals |= {
        "wording": wording,
        "methods": methods,
        "graphics": graphics,
        "part_calibrations": calibration_charts.part_calibrations,
        "few_cases": few_cases,
        "asset": _asset,
        "MOST_ROWS": _MOST_ROWS,
        "SCORES": SCORES,
        "COLOURS": COLOURS,
        "MIN_SHOWN_ROWS": MIN_SHOWN_ROWS,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


def _compiled_templates() -> jinja2.BytecodeCache | None:
    """Compiling them takes longer than drawing a page, so that is done once for each user."""
    folder = paths.home()
    return (
        jinja2.FileSystemBytecodeCache(str(folder), "template-%s")
        if os.access(folder, os.W_OK)
        else None
    )


def _asset(name: str) -> Markup:
    return Markup((files("knnflow.report") / "assets" / name).read_text("utf-8"))


def _plotly_script() -> bytes:
    """Read from Plotly's package, which takes far longer to import than the page to write."""
    package = find_spec("plotly")
    assert package is not None, "plotly is a dependency"
    return (Path(str(package.origin)).parent / "package_data" / "plotly.min.js").read_bytes()
