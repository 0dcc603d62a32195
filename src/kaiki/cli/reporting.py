"""From a model and its tables to what `kaiki fit` and `kaiki pool` print and write."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kaiki.api.model import Model
from kaiki.cli import plotting, questions
from kaiki.cli.console import Console
from kaiki.cli.options import needs
from kaiki.cli.outputs import check_outputs
from kaiki.cli.results import Result, as_printed, as_records
from kaiki.cli.spelling import flag_of
from kaiki.errors import KaikiError
from kaiki.files.output import output_ending
from kaiki.inference.tables import model_numbers

ENDINGS = {"save": (".json",), "report": (".html", ".htm"), "plot": plotting.ENDINGS}


def check_files(arguments: Namespace, keys: list[str], inputs: Sequence[str]) -> None:
    """Before the data is read."""
    paths = {name: getattr(arguments, name, None) for name in (*ENDINGS, "output")}
    check_outputs({flag_of(name): path for name, path in paths.items()}, inputs)
    for name, endings in ENDINGS.items():
        output_ending(paths[name] or "", endings)
    if arguments.output is None:
        if arguments.digits is not None or (arguments.labels and not paths["plot"]):
            raise needs("--labels" if arguments.digits is None else "--digits", "-o")
        return
    from kaiki.cli.paper import check_format

    check_format(arguments)
    if len(keys) > 1:
        raise KaikiError(
            "-o writes one table, and these ask for one each: {flags}. Run a command for each.",
            flags=[*map(flag_of, keys)],
        )


def outcome(
    model: Model, results: list[Result], arguments: Namespace, console: Console, findings: dict[str, Any]
) -> str | dict[str, Any]:
    """The text or the record to print: the model, its tables, and then the `findings`."""
    # The summary has the usual intervals.
    if arguments.json or (arguments.level, arguments.exponentiate, arguments.ci) != (0.95, False, "wald"):
        results = [questions.coefficients(model, arguments), *results]
    if not arguments.json:
        tables = [as_printed(results, console.lang)] if results else []
        return "\n\n".join(map(str, [model.summary(console.lang), *tables, *findings.values()]))
    from kaiki.cli.as_json import notes_of

    rows = as_records(results)
    return {
        "coefficients": rows.pop("coefficients"),
        "model": model_numbers(model.estimates),
        **({"categories": model.categories} if model.categories else {}),
        **({"strength": model.strength} if model.estimates.path else {}),
        "notes": notes_of(model.notes),
        **rows,
        **findings,
    }


def save(model: Model, results: list[Result], arguments: Namespace, lang: str) -> None:
    """The one table that was asked for, or else the coefficients, and the model."""
    if arguments.output:
        from kaiki.cli.paper import save_coefficients, save_result

        if results:
            doubts = [note.message for note in model.notes if note.warning]
            save_result(replace(results[0], notes=[*results[0].notes, *doubts]), arguments, lang)
        else:
            save_coefficients(model, arguments, lang)
    if arguments.save:
        model.save(arguments.save)


def show(shown: str | dict[str, Any], model: Model, console: Console) -> None:
    """Print an `outcome`."""
    if isinstance(shown, str):
        console.show(shown)
        console.shown([note.message for note in model.notes])
    else:
        from kaiki.cli.as_json import show_json

        show_json(shown, console)
