"""`kaiki fit`."""

from argparse import Namespace
from typing import Any

from kaiki.api.fit import Fit
from kaiki.cli import plotting, questions, reporting
from kaiki.cli.assignments import given_labels, held_values
from kaiki.cli.console import Console
from kaiki.cli.options import Fitter, chosen_penalty, data_to_fit
from kaiki.cli.progress import showing_progress
from kaiki.cli.results import Result
from kaiki.cli.spelling import shell_command
from kaiki.messages import Message


def run(arguments: Namespace, console: Console) -> None:
    """Files are written before anything is printed, so that a closed pipe cannot stop them."""
    kind = plotting.plot_kind(arguments)
    contrasted = plotting.plotted_terms(kind, arguments) if kind == "contrasts" else []
    fitter = Fitter(arguments, [*contrasted, *(arguments.contrasts or ())], chosen_penalty(arguments))
    keys = questions.asked(arguments, kind)
    held_values(arguments.at), given_labels(arguments.labels)  # they refuse a mistake before the long work
    reporting.check_files(
        arguments, keys, [path for path in (arguments.data, arguments.score) if path is not None]
    )
    with showing_progress(console, Message("Reading and fitting")) as progress:
        again = arguments.design or arguments.folds or arguments.group or arguments.step
        data = data_to_fit(arguments, again=bool(again))
        fit = fitter(arguments.formula, data)
        if arguments.step:
            fit = fit.step(arguments.step)
        progress.start(Message("Working out the results"))
        results = questions.answers(keys, fit, data, arguments)
        shown = reporting.outcome(fit, results, arguments, console, _findings(fit, arguments, console))
        progress.start(Message("Writing the files"))
        if kind:  # first, because the model may have no plot of that kind
            plotting.write_plot(fit, kind, arguments, console.file_lang)
        reporting.save(fit, results, arguments, console.file_lang)
        if arguments.report:
            _report(fit, results, arguments, console.file_lang)
    reporting.show(shown, fit, console)


def _report(fit: Fit, results: list[Result], arguments: Namespace, lang: str) -> None:
    """With every table that the command asked for."""
    from kaiki.present.report import write_report
    from kaiki.present.report.extra import MOST_EXTRA_ROWS, ExtraTable

    if arguments.exponentiate or arguments.ci != "wald":
        results = [questions.coefficients(fit, arguments), *results]
    tables = [
        ExtraTable(
            own.caption,
            own.frame.head(MOST_EXTRA_ROWS).to_dict(as_series=False),
            own.notes,
            own.headings,
            own.key,
            own.frame.height,
        )
        for own in results
    ]
    command = shell_command(arguments.argv)
    write_report(fit.regression, arguments.report, lang, command, level=arguments.level, tables=tables)


def _findings(fit: Fit, arguments: Namespace, console: Console) -> dict[str, Any]:
    lang, found = console.file_lang if arguments.json else console.lang, {}
    if arguments.check:
        checks = fit.check(lang)
        record = {
            "problems": [finding._asdict() for finding in checks],
            "passed": [finding._asdict() for finding in checks.passed],
            "measures": checks.measures,
        }
        found["check"] = record if arguments.json else str(checks)
    if arguments.explain:
        found["explain"] = str(fit.explain(lang))
    return found
