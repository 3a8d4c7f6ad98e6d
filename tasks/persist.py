"""The tasks that judge a trained model and store it. Run both inside `lineage.write_lock()`."""

from knnflow.evaluation.promotion.verdict import Verdict
from knnflow.report.page import render
from knnflow.report.view import RunView
from knnflow.store.lineage import Lineage
from knnflow.store.new_run import NewRun
from knnflow.store.run import REPORT
from knnflow.store.summary import RunSummary
from knnflow.store.verdict import verdict_on
from knnflow.tasks.step import step


@step("Check for promotion")
def check_promotion(new_run: NewRun, lineage: Lineage, jobs: int = 1) -> Verdict:
    """Look for evidence against making the new model live."""
    return verdict_on(new_run, lineage, jobs)


@step("Persist the model and metrics")
def persist(new_run: NewRun, verdict: Verdict, lineage: Lineage) -> RunSummary:
    """Publish the run's folder with its report, and make it live unless it is held."""
    manifest = new_run.manifest(lineage.name, verdict)
    changes = new_run.changes(manifest, verdict)
    report = render(RunView.before_storing(new_run, manifest, changes, lineage))
    return RunSummary.of(lineage.publish(manifest, new_run.files(changes) | {REPORT: report}))
