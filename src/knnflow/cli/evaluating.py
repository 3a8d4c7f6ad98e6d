"""The command that scores a stored model on labelled cases: `evaluate`."""

from dataclasses import asdict

from knnflow.cli.options import JsonOption, NameOption, RunOption, SetOption, StoreOption
from knnflow.cli.output import note, print_json, say
from knnflow.cli.predicting import Cases, model_for
from knnflow.config.threads import bounded_threads


def evaluate(
    file: Cases,
    /,
    *,
    name: NameOption = None,
    run: RunOption = None,
    assignments: SetOption = (),
    store: StoreOption = None,
    json: JsonOption = False,
) -> None:
    """Score a stored model on labelled cases."""
    from knnflow.cli.describing import print_confusion, print_performance

    model, cases, read = model_for(file, name, run, assignments, store)
    with bounded_threads(model.jobs):
        performance = model.evaluate(cases, read=read, tell=note)
    if json:
        figures = asdict(performance)
        about = {
            "run_id": model.run_id,
            "name": model.run.manifest.name,
            "rows": figures.pop("cases"),
        }
        print_json(
            about | figures | {"classes": list(figures["classes"]), "by_class": figures["classes"]}
        )
        return
    say(f"Run {model.run_id} on {performance.cases:,} labelled cases", style="bold")
    print_performance(performance)
    print_confusion(performance)
