"""The tasks that judge a trained model and store it. Run both inside `lineage.changing()`."""

from prefect.artifacts import create_table_artifact
from slugify import slugify

from knnflow.evaluation.promotion.verdict import Verdict
from knnflow.report import markdown
from knnflow.report.page import render
from knnflow.report.view import RunView
from knnflow.store.details import CHANGES, ChangesRecord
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
    manifest = new_run.manifest(lineage.name, verdict.reasons, verdict.live, verdict.notes)
    manifest = manifest.model_copy(
        update={"checkup": verdict.checkup, "changed_decisions": verdict.changed_decisions}
    )
    performance = new_run.scores.assessment.performance
    changes = ChangesRecord.of(verdict.changes, manifest, performance) if verdict.changes else None
    report = render(RunView.before_storing(new_run, manifest, changes, lineage))
    files = new_run.files() | {REPORT: report} | ({CHANGES: changes.encoded()} if changes else {})
    run = lineage.publish(manifest, files)
    create_table_artifact(
        markdown.leaderboard(new_run),
        artifact_key(lineage.name, "leaderboard"),
        "Search scores, which chose the model and so flatter it. Quote the summary's instead.",
    )
    return RunSummary.of(run)


def artifact_key(name: str, kind: str) -> str:
    """The key under which Prefect keeps a lineage's artifacts of one kind as versions."""
    return f"{slugify(name) or 'model'}-{kind}"
