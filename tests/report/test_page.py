import html
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.server.support import query
from tests.tables import QUICK, blobs, clinic

HOSTILE = "<img src=x onerror=alert(1)>"
SHORT = "<b>x</b>"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield browser.new_page()
        browser.close()


def hostile(seed):
    table = clinic(seed=seed).replace(
        {"diagnosis": {"M": HOSTILE, "B": SHORT}, "smoker": {"yes": "<i>y</i>"}}
    )
    return table.rename(columns={"size": "</script><script>alert(2)</script>"})


@pytest.mark.parametrize("width", [1200, 375])
def test_the_page_draws_every_chart_offline_and_shows_markup_as_text(train, page, width):
    options = {"positive": HOSTILE, "min_sensitivity": 0.9, "settings": {"subgroup": "smoker"}}
    train(hostile(0), **options)
    report = train(hostile(1), **options).path / "report.html"
    events = []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("dialog", lambda dialog: events.append(dialog.message))
    page.on("request", lambda request: request.url == report.as_uri() or events.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report.as_uri())
    charts = page.locator(".chart")
    assert charts.count() == 11 + 5
    for chart in charts.all():
        chart.locator(".trace path, .hm image").first.wait_for(state="attached", timeout=10_000)
    assert [event for event in events if not event.startswith("data:")] == []
    assert page.locator("img").count() == 0
    text = page.inner_text("main")
    assert HOSTILE in text
    assert SHORT in page.locator(".xtick").all_text_contents()
    for expected in ("By smoker", "was live when this one", "not a validated medical device"):
        assert expected in text
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_page_holds_no_ids_and_its_command_repeats_the_run(cli, workplace):
    clinic().to_csv("my table.csv", index=False)
    options = ["--drop=age", "--min-sensitivity=0.9", "--set=rules.size.min=0", *QUICK]
    run = cli("train", "my table.csv", *options, "--json").json
    text = (workplace / cli("report").out.strip()).read_text("utf-8")
    assert not re.search(r"P00\d\d\d", text)
    command = shlex.split(html.unescape(re.search("<pre>(.*?)</pre>", text)[1]))
    assert cli(*command[1:-1], "--json").json["status"] == "unchanged"
    assert cli(*command[1:], "--json").json["scores"] == run["scores"]


def test_the_size_of_the_page_is_bounded(train):
    values, codes = blobs(rows=400, columns=600, classes=100, gap=6)
    wide = train(
        pd.DataFrame(values).add_prefix("gene").assign(label=np.char.add("c", codes.astype(str)))
    )
    small = train("iris")
    sizes = [(run.path / "report.html").stat().st_size for run in (wide, small)]
    assert sizes[0] - sizes[1] < 500_000


def test_prefects_summary_holds_no_markup_of_the_users(train):
    table = hostile(2).rename(columns={"age": "[a](http://example.org)"})
    run = train(table, positive=HOSTILE, name="markup")
    [(summary,)] = query(f"SELECT data FROM artifact WHERE data LIKE '%{run.run_id}%'")
    assert not re.search(r"[<>\[\]]|://", summary)
    assert HOSTILE in html.unescape(summary)
