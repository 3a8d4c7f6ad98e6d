"""The commands, in the order of the help page."""

from typing import Literal

from cyclopts import App, Group, Parameter

from knnflow import __version__
from knnflow.cli import evaluating, inspecting, managing, monitoring, predicting, serving, training

app = App(
    name="knnflow",
    help="Turn a table of diagnosed cases into a k-nearest-neighbour model.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)

_GROUPS = {
    "Train": (
        training.train,
        training.retrain,
        training.validate,
        serving.schedule,
        serving.trigger,
    ),
    "Use": (predicting.predict, evaluating.evaluate),
    "Inspect": (
        inspecting.runs,
        inspecting.show,
        inspecting.compare,
        inspecting.report,
        monitoring.monitor,
        inspecting.verify,
        serving.ui,
    ),
    "Choose the live run": (managing.promote, managing.rollback, managing.history),
    "Delete": (managing.prune, managing.forget),
}

for title, commands in _GROUPS.items():
    group = Group.create_ordered(title)
    for place, command in enumerate(commands):
        app.command(command, group=group, sort_key=place)


@app.command(group=Group.create_ordered("Set up"))
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a completion script: source <(knnflow completion bash)."""
    print(app.generate_completion(shell=shell))
