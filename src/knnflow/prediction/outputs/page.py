"""Predictions as one printable page, which has no script and fetches nothing."""

from collections.abc import Iterable
from typing import IO

import jinja2

from knnflow.prediction import flags, wording
from knnflow.prediction.explanation import neighbour_name
from knnflow.prediction.outputs.handout import Handout
from knnflow.prediction.predictions import Predictions

_MOST_CASES = 20_000
"""Browsers grow too slow to open or print a longer table."""


def write_page(batches: Iterable[Predictions], file: IO[bytes]) -> None:
    handout = Handout.of(batches, _MOST_CASES, "A page")
    cases, presenter = handout.cases, handout.presenter
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": wording.as_recorded,
        "flags": flags.in_words,
        "neighbour": neighbour_name,
    }
    page = environment.get_template("page.html").generate(
        handout=handout,
        given=cases.given,
        answered=cases.answers.answered,
        labels=presenter.labels_shown(cases.answers),
        figures=presenter.figures(cases.answers),
        alerts=presenter.is_alert(cases.answers),
    )
    file.writelines(piece.encode() for piece in page)
