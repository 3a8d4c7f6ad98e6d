import html
import re
import shlex
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd

import knnflow
from knnflow.report.page import run_report
from knnflow.store.run import Run
from tests.conftest import ROOT
from tests.report.conftest import HOSTILE, REMARK, TUMOURS, worded
from tests.server.support import query
from tests.tables import QUICK, blobs, clinic


def words(page):
    """What a reader sees of a page, or of the page at this path."""
    source = page.decode() if isinstance(page, bytes) else Path(page).read_text("utf-8")
    body = re.sub(r"<script.*?</script>", "", source.partition("</main>")[0], flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body.partition("<main>")[2])).split())


def test_performance_comes_before_the_data_and_the_search(reports):
    source = reports["worded"].read_text("utf-8")
    sections = "result performance validation drivers changes data search methods"
    assert re.findall(r'<section id="(\w+)"', source) == sections.split()
    text = words(reports["worded"])
    for expected in (
        "Later periods",
        "Sites, by ward",
        "By smoker",
        "Track record",
        "Decision curve",
    ):
        assert expected in text
    assert "from a risk of 30.0%, as was asked" in text
    assert "classic recipe" not in text or "a textbook kNN" in text


def test_a_stored_run_is_drawn_as_it_was_in_training(reports):
    for kind in ("worded", "amount"):
        redrawn, stored = words(run_report(Run(reports[kind].parent))), words(reports[kind])
        assert redrawn.partition("Result")[2] == stored.partition("Result")[2]


def test_no_threshold_is_shown_where_none_is_used_and_no_rare_cell_at_all(reports):
    source = reports["tumours"].read_text("utf-8")
    assert "no threshold is used" in source
    assert "threshold in use" not in source
    assert "(rare class 1)" in source
    assert [part for part in (REMARK, "Okafor", "900123") if part in source] == []
    assert f"were called {TUMOURS[1]}" in source


def test_many_classes_get_their_commonest_confusions(reports):
    text = words(reports["letters"])
    assert "The commonest confusions" in text
    assert "Confusion matrix" not in text


def test_an_amount_gets_its_own_scores_rivals_and_charts(reports):
    text = words(reports["amount"])
    for expected in ("R²", "RMSE", "Coverage", "ridge regression", "Observed against", "Residuals"):
        assert expected in text
    assert [
        word for word in ("ROC", "Confusion", "positive", "Brier", "threshold") if word in text
    ] == []


def test_the_report_gives_todays_status(cli, train):
    live = train(clinic())
    swapped = clinic(seed=1, first_id=200).replace({"diagnosis": {"M": "B", "B": "M"}})
    held = train(swapped)
    text = words(cli("report", held.run_id).out.strip())
    assert "This run is held" in text
    assert "No row could be matched" in text
    assert "Relabelled" not in text

    cli("promote", held.run_id, "--reason", "checked with the registry")
    text = words(cli("report").out.strip())
    assert "This run is live" in text
    assert "checked with the registry" in text
    assert "is held" not in text
    assert f"The live run is {held.run_id}" in words(cli("report", live.run_id).out.strip())
    assert cli("verify").status == 0


def test_a_damaged_live_run_is_not_called_absent(train):
    first = train(clinic())
    (first.path / "model.npz").write_bytes(b"")
    text = words(train(clinic()).path / "report.html")
    assert f"Run {first.run_id} was live" in text
    assert "No run was live" not in text


def test_a_run_of_format_1_is_drawn_too(tmp_path):
    with tarfile.open(ROOT / "tests" / "store" / "format1" / "store.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    text = words(run_report(knnflow.load(store=tmp_path).run))
    assert "This run is live" in text
    assert "ROC curve" in text


def test_uncalibrated_votes_are_not_called_calibrated(train):
    text = words(train(clinic(), settings={"decision.calibrate": False}).path / "report.html")
    assert re.findall(r"\w+ calibrated", text) == ["not calibrated"]


def test_the_page_holds_no_ids_and_its_command_repeats_the_run(cli, workplace):
    clinic().to_csv("my table.csv", index=False)
    options = ["--drop=age", "--min-sensitivity=0.9", "--set=rules.size.min=0", *QUICK]
    run = cli("train", "my table.csv", *options, "--json").json
    text = (workplace / cli("report").out.strip()).read_text("utf-8")
    assert not re.search(r"P00\d\d\d", text)
    command = shlex.split(html.unescape(re.search("<pre>(.*?)</pre>", text)[1]))
    assert cli(*command[1:-1], "--json").json["status"] == "unchanged"
    assert cli(*command[1:], "--json").json["scores"] == run["scores"]


def test_the_size_of_the_page_is_bounded(train, reports):
    values, codes = blobs(rows=500, columns=600, classes=100, gap=6)
    labels = np.char.add("c", codes.astype(str))
    wide = train(pd.DataFrame(values).add_prefix("gene").assign(label=labels))
    assert (wide.path / "report.html").stat().st_size - reports["tumours"].stat().st_size < 500_000


def test_prefects_summary_and_a_notebook_hold_no_markup_of_the_users(train):
    table = worded(200, 2, 0).rename(columns={"age": "[a](http://example.org)"})
    run = train(table, positive=HOSTILE, name="<i>markup")
    [(summary,)] = query(
        f"SELECT data FROM artifact WHERE type = 'markdown' AND data LIKE '%{run.run_id}%'"
    )
    own = summary.partition("##")[2]
    assert not re.search(r"[<>\[\]]|://", own)
    assert HOSTILE in html.unescape(own)
    assert "&lt;i&gt;markup" in run._repr_html_()
    assert run.to_frame().loc["roc_auc"].to_dict() == vars(run.scores["roc_auc"])
