"""A schedule, used through Prefect's real UI in a real browser."""

import re

import httpx
from playwright.sync_api import expect

from knnflow.store.store import Store
from tests.flows.serving import YEARLY, export, introduction, next_state, schedule, stop
from tests.server.support import PATIENCE, Api, recorded, until
from tests.tables import clinic

PASSWORD = "knnflow:from-before"


def sign_in(page, address):
    page.set_default_timeout(1000 * PATIENCE)
    page.context.route(lambda url: not url.startswith(address), lambda route: route.abort())
    page.goto(f"{address}/v2/deployments")
    page.locator("input[type=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="diagnosis").first.click()
    page.wait_for_url("**/deployment/**")
    return page.url


def start_from_the_form(page, deployment, **fields):
    """Submit the form, go to the run's page, and return the flow run's id."""
    page.goto(deployment)
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_text("Custom run").click()
    page.get_by_role("tab", name="None").first.click()  # No store, which means the schedule's.
    for name, value in fields.items():
        page.get_by_role("textbox", name=f"{name} (Optional)").fill(value)
    page.get_by_role("button", name="Submit").click()
    page.get_by_role("link", name="View run").click()
    page.wait_for_url("**/flow-run/**")
    return re.search(r"flow-run/([\w-]+)", page.url)[1]


def shown_log(page):
    page.reload()
    expect(page.get_by_role("log")).to_contain_text("Finished in", timeout=1000 * PATIENCE)
    return page.get_by_role("log").inner_text()


def test_an_analyst_starts_and_pauses_a_run_reads_its_log_and_report_and_a_failure(
    home, page, webhook
):
    notify, posts = webhook
    (home / "prefect" / "password").write_text(f"{PASSWORD}\n")
    table = clinic().assign(id=lambda cases: "PLANTED" + cases["id"])
    export(table[:150], "january")
    hook = "--set=notify.webhook=" + notify["notify.webhook"]

    with schedule(
        "exports/*.csv", "--target", "diagnosis", hook, "--store", "study", *YEARLY
    ) as serving:
        address = introduction(serving)["Prefect UI"]
        api, deployment = Api(f"{address}/api", PASSWORD), sign_in(page, address)

        lineage = Store("study").lineage_for_training("diagnosis")
        with lineage.training_lock():  # The run waits here, so that it can be paused.
            run = start_from_the_form(page, deployment, positive="B")
            until(lambda: "Read 150 rows" in api.log(run))
            page.reload()
            page.get_by_role("button", name="Open menu").first.click()
            page.get_by_role("menuitem", name="Pause").click()
            page.get_by_role("dialog").get_by_role(
                "button", name=re.compile("Pause|Confirm")
            ).click()
            assert next_state(serving) in ("Paused", "Suspended")
        assert lineage.run_ids() == []
        api.post(f"/flow_runs/{run}/resume")
        assert next_state(serving) == "Promoted"

        log, live = shown_log(page), lineage.live()
        assert api.run(run)["parameters"]["store"] is None
        assert live.manifest.positive == "B"
        for told in ("january.csv", "k = ", "ROC AUC: ", f"Run {live.run_id}"):
            assert told in log
        with page.context.expect_page() as opened:
            page.get_by_role("log").get_by_role("link", name="/reports/").click()
        report = opened.value
        report.locator(".chart .trace").first.wait_for(state="attached")
        assert live.run_id in report.inner_text("body")
        refusal = httpx.get(report.url, trust_env=False)
        assert (refusal.status_code, live.run_id in refusal.text) == (401, False)

        february = table[150:].astype({"age": object})
        february.loc[155, "age"] = "PLANTED"
        export(february, "february")
        start_from_the_form(page, deployment)
        assert next_state(serving) == "Failed"
        log = shown_log(page)
        assert re.search(r"failed.*february\.csv", log)
        assert "row 7" in log
        assert "'age'" in log
        assert "Traceback" not in log
        stop(serving)
        assert "PLANTED" in serving.stderr.read()

    assert [event["status"] for _, event in posts] == ["failed"]
    assert "PLANTED" not in recorded() + str(posts)
    assert "s3cret" not in recorded()
