import shutil
from pathlib import Path

import pytest

from tests.report.conftest import HOSTILE, SCRIPT, TUMOURS
from tests.report.firefox import firefox_page

FAULTS = (Path(__file__).parent / "faults.js").read_text("utf-8")
SETTLE = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
UNFOLD = "document.querySelectorAll('details').forEach((details) => (details.open = true))"
# The rules for print take over, on A4 less its margins.
ON_PAPER = """(() => {
  for (const { media } of document.styleSheets[0].cssRules) {
    if (media) media.mediaText = media.mediaText === "print" ? "all" : "not all";
  }
  document.querySelector("main").style.width = "182mm";
  dispatchEvent(new Event("beforeprint"));
})()"""


def layout_faults(page, reports):
    faults = {}
    for name, path in reports.items():
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(path.as_uri())
        page.evaluate(UNFOLD)
        page.evaluate(SETTLE)
        faults[name, "phone"] = page.evaluate(FAULTS)
        page.set_viewport_size({"width": 720, "height": 800})
        page.evaluate(ON_PAPER)
        faults[name, "paper"] = page.evaluate(FAULTS)
    return {where: found for where, found in faults.items() if found}


def test_nothing_is_clipped_or_covered_and_the_page_is_offline_and_silent(page, reports):
    events, own = [], [path.as_uri() for path in reports.values()]
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("dialog", lambda dialog: events.append(dialog.message))
    page.on("request", lambda request: request.url in own or events.append(request.url))
    assert layout_faults(page, reports) == {}
    assert [event for event in events if not event.startswith("data:")] == []


def test_nothing_is_clipped_or_covered_in_firefox(reports, tmp_path):
    if not (program := shutil.which("firefox") or shutil.which("firefox-esr")):
        pytest.skip("Firefox is not on PATH")
    with firefox_page(program, tmp_path) as page:
        assert layout_faults(page, reports) == {}


def test_the_first_screen_says_what_is_predicted_and_names_are_whole_text(page, reports):
    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(reports["worded"].as_uri())
    assert page.locator("header").bounding_box()["height"] < 800
    for expected in (f"the risk that diagnosis is {HOSTILE}", "the 300 in", "went live"):
        assert expected in page.inner_text("header")

    dot = page.locator(".chart").first.locator(".point")
    dot.scroll_into_view_if_needed()
    dot.hover(force=True)
    assert "Threshold 30." in page.locator(".hovertext").text_content()

    page.evaluate(UNFOLD)
    page.evaluate(SETTLE)
    assert page.evaluate(FAULTS) == []
    assert page.locator("img").count() == 0
    text = page.inner_text("main")
    assert [name for name in (*TUMOURS, SCRIPT, "<b>x</b>") if name not in text] == []
    assert "…" not in text

    page.evaluate("document.querySelector('.matrix').style.width = '3000px'")
    assert "the page scrolls sideways" in page.evaluate(FAULTS)
