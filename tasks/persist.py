"""The tasks that judge a trained model and store it. Run both inside `line.changing()`."""

from prefect.artifacts import create_markdown_artifact, create_table_artifact
from slugify import slugify

from knnflow.report import markdown
from knnflow.report.page import render
from knnflow.store.line import Line
from knnflow.store.run import REPORT
from knnflow.store.summary import RunSummary
from knnflow.store.training import Training
from knnflow.store.verdict import Verdict, judge
from knnflow.tasks.step import step


@step("Check for promotion")
def check_promotion(training: Training, line: Line, jobs: int = 1) -> Verdict:
    """Look for evidence against making the new model live."""
    return judge(training, line, jobs)


@step("Persist the model and metrics")
def persist(training: Training, verdict: Verdict, line: Line) -> RunSummary:
    """Publish the run's folder with its report, and make it live unless it is held."""
    manifest = training.manifest(line.name, verdict.reasons, verdict.live, verdict.notes)
    report = render(training, manifest, verdict.changes)
    summary = RunSummary.of(line.publish(manifest, training.files() | {REPORT: report}))
    key = slugify(line.name) or "model"
    create_markdown_artifact(
        markdown.summary(summary, training.scores), f"{key}-summary", "The held-out scores."
    )
    create_table_artifact(
        markdown.leaderboard(training), f"{key}-leaderboard", "The best of the grid."
    )
    return summary
