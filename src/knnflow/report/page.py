"""The self-contained HTML report of a run."""

from collections import Counter
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2

from knnflow.dataset.roles import ASKED
from knnflow.evaluation.promotion.changes import Changes
from knnflow.evaluation.scores.summary import SCORE_TITLES, score_changes
from knnflow.report import curves, data_charts, error_charts, methods, search_charts, wording
from knnflow.report.chart import COLOURS
from knnflow.store.records import Manifest
from knnflow.store.training import Training

_TABLE_ROWS, _LEADERS = 60, 10


def render(training: Training, manifest: Manifest, changes: Changes | None) -> bytes:
    """Every text is escaped, every list is capped, and no case id is passed in."""
    scores, table = training.scores, training.table_record
    performance = scores.assessment.performance
    page = _template().render(
        run=manifest,
        scores=scores,
        performance=performance,
        table=table,
        roles=Counter(column.role for column in table.columns),
        columns=sorted(table.columns, key=lambda c: (c.role == "feature", -(c.correlation or 0))),
        limit=_TABLE_ROWS,
        titles=SCORE_TITLES,
        wording=wording,
        methods=methods.paragraph(training, manifest),
        command=methods.command(manifest),
        changes=changes,
        score_changes=changes and score_changes(changes.live.performance, performance),
        asked=ASKED,
        colours=COLOURS,
        **_search(training),
        **_charts(training, manifest),
    )
    # Plotly's megabytes are spliced in as bytes, at the one script element that is left empty.
    return page.encode().replace(b"<script></script>", b"<script>%s</script>" % _plotly_script(), 1)


def _search(training: Training) -> dict[str, Any]:
    return {
        "criterion": SCORE_TITLES[training.plan.search.score],
        "leaders": training.grid.head(_LEADERS).to_dict("records"),
        "by_space": search_charts.whole_grid(training).drop_duplicates("space").to_dict("records"),
    }


def _charts(training: Training, manifest: Manifest) -> dict[str, Any]:
    outcomes, performance = training.held_out.outcomes, training.scores.assessment.performance
    return {
        "balance": data_charts.class_balance(training.sample.target),
        "correlations": data_charts.correlation_map(training),
        "frequency": data_charts.selection_frequency(training.table_record),
        "distributions": data_charts.distributions(training),
        "against_k": search_charts.score_against_k(training),
        "confusion": error_charts.confusion_matrix(performance),
        "curves": curves.curve_charts(outcomes, performance, manifest.decision_threshold),
        "curve_classes": curves.which_classes(performance),
        "case_map": error_charts.case_map(training),
    }


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("knnflow.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["count"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html")


def _plotly_script() -> bytes:
    """Read from Plotly's package, which takes far longer to import than the page to write."""
    package = find_spec("plotly")
    assert package is not None, "plotly is a dependency"
    return (Path(str(package.origin)).parent / "package_data" / "plotly.min.js").read_bytes()
