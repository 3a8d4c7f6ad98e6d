"""Predictions on a terminal: a table or, with explanations, a few lines for each case."""

from collections.abc import Iterable

from knnflow.cli.output import note, print_table, say, say_unbroken
from knnflow.evaluation.scores.summary import percent
from knnflow.prediction.explanation import NEAREST, Explanation, Neighbour, neighbour_name
from knnflow.prediction.flags import in_words
from knnflow.prediction.outputs.handout import nearest_in_words
from knnflow.prediction.predictions import Predictions
from knnflow.prediction.wording import as_recorded

_MOST_CASES = 1_000


def display(batches: Iterable[Predictions]) -> None:
    shown, total = [], 0
    for batch in batches:
        if total < _MOST_CASES:
            shown.append(batch)
        total += len(batch)
    cases = Predictions.joined(shown).take(slice(_MOST_CASES)).numbered()
    if cases.explanations is None:
        _print_table(cases)
        say()
    for case, why in enumerate(cases.explanations or []):
        if case:
            say()
        _print_explanation(_title(cases, case), why, cases.flags[case])
    say(f"run_id: {cases.run_id}")
    if total > len(cases):
        note(
            f"These are the first {len(cases):,} of {total:,} cases. --output FILE writes them all."
        )


def _print_table(cases: Predictions) -> None:
    answers = cases.answers
    figures = {
        name: [text if on else "" for text, on in zip(texts, answers.answered, strict=True)]
        for name, texts in cases.presenter.printed_columns(answers).items()
    }
    columns = cases.given | figures | {"flags": list(map(in_words, cases.flags))}
    print_table(list(columns), zip(*columns.values(), strict=True))


def _title(cases: Predictions, case: int) -> str:
    return ", ".join(f"{name} {cells[case]}" for name, cells in cases.given.items())


def _print_explanation(title: str, why: Explanation, flags: str) -> None:
    say(title + (f"  [{in_words(flags)}]" if flags else ""), style="bold")
    for sentence in filter(None, [why.headline, why.similar]):
        say(f"  {sentence}")
    for driver in why.drivers:
        verb = "raised" if driver.effect > 0 else "lowered"
        say_unbroken(f"    {verb:>7} by {driver} (typical: {as_recorded(driver.typical)})")
    listed = [neighbour for neighbour in why.neighbours if "rows" not in neighbour]
    if len(listed) > NEAREST:
        print_table(
            ("Neighbour", "Outcome", "Share", "Differs most (its value / the case's)"),
            (
                (neighbour_name(n), as_recorded(n["label"]), percent(n["share"]), _differences(n))
                for n in listed
            ),
        )
    elif listed:
        say(f"  Nearest: {nearest_in_words(why)}")


def _differences(neighbour: Neighbour) -> str:
    pairs = ((name, neighbour["values"][name]) for name in neighbour["differs_most"])
    return "; ".join(
        f"{name} {as_recorded(pair['neighbor'])} / {as_recorded(pair['case'])}"
        for name, pair in pairs
    )
