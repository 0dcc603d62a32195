"""`kaiki fit`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from kaiki.api.fit import Fit
from kaiki.cli.assignments import held_values
from kaiki.cli.console import Console
from kaiki.cli.options import Fitter, data_to_fit, needs
from kaiki.cli.outputs import check_outputs
from kaiki.cli.progress import showing_progress
from kaiki.cli.spelling import shell_command
from kaiki.estimation.records import Columns
from kaiki.files.output import atomic_write, output_ending
from kaiki.inference.tables import model_numbers
from kaiki.messages import Message

_ENDINGS = {"save": (".json",), "report": (".html", ".htm"), "plot": (".png", ".svg", ".pdf")}


def run(arguments: Namespace, console: Console) -> None:
    """Files are written before anything is printed, so that a closed pipe cannot stop them."""
    fitter, at = Fitter(arguments), held_values(arguments.at)
    _check_files(arguments)
    with showing_progress(console, Message("Reading and fitting")) as progress:
        fit = fitter(arguments.formula, data_to_fit(arguments))
        progress.start(Message("Working out the results"))
        tables = list(_tables(fit, arguments, at))
        result = (
            _record(fit, tables, arguments, console.file_lang)
            if arguments.json
            else _text(fit, tables, arguments, console.lang)
        )
        progress.start(Message("Writing the files"))
        _write_files(fit, arguments, console.file_lang)
    if isinstance(result, str):
        console.show(result)
        console.shown([note.message for note in fit.notes])
    else:
        from kaiki.cli.as_json import show_json

        show_json(result, console)


_Table = tuple[str, Message, Columns]  # its key in JSON, its caption, and its columns


def _tables(fit: Fit, arguments: Namespace, at: dict[str, list[str]]) -> Iterator[_Table]:
    level = f"{100 * arguments.level:g}"
    # The summary has the usual intervals.
    if arguments.json or (arguments.level, arguments.exponentiate, arguments.ci) != (0.95, False, "wald"):
        columns = fit.coefficient_columns(arguments.level, arguments.exponentiate, arguments.ci)
        yield "coefficients", _coefficients_caption(arguments, level), columns
    if arguments.anova:
        caption = Message("Tests of terms (type {type})", type=arguments.anova)
        yield "anova", caption, _columns(fit.anova(int(arguments.anova)))
    if arguments.test:
        caption = Message("Wald test of {hypotheses}", hypotheses=arguments.test)
        yield "test", caption, _columns(fit.test(*arguments.test))
    if arguments.effects or at or arguments.terms or arguments.ratio:
        effects = fit.effects(at, terms=arguments.terms, ratio=arguments.ratio, level=arguments.level)
        caption = (
            Message("Ratios of average predictions, with {level}% intervals", level=level)
            if arguments.ratio
            else Message("Average marginal effects, with {level}% intervals", level=level)
        )
        yield "effects", caption, _columns(effects)
    if arguments.vif:
        yield "vif", Message("Variance inflation factors"), _columns(fit.vif())


def _columns(frame: Any) -> Columns:
    return dict(frame.to_dict(as_series=False))


def _coefficients_caption(arguments: Namespace, level: str) -> Message:
    kind = Message("profile likelihood") if arguments.ci == "profile" else "Wald"
    if arguments.exponentiate:
        return Message(
            "exp(coefficient), with {level}% {kind} intervals (errors and tests are the coefficient's)",
            level=level,
            kind=kind,
        )
    return Message("Coefficients, with {level}% {kind} intervals", level=level, kind=kind)


def _text(fit: Fit, tables: list[_Table], arguments: Namespace, lang: str) -> str:
    parts = [fit.summary(lang)]
    if tables:
        from kaiki.cli.readable import readable
        from kaiki.present.as_text import as_text

        parts.append(as_text([readable(columns, caption) for _, caption, columns in tables], lang))
    if arguments.check:
        parts.append(fit.check(lang))
    if arguments.explain:
        parts.append(fit.explain(lang))
    return "\n\n".join(map(str, parts))


def _record(fit: Fit, tables: list[_Table], arguments: Namespace, lang: str) -> dict[str, Any]:
    from kaiki.cli.as_json import notes_of, rows_of

    rows = {key: rows_of(columns) for key, _, columns in tables}
    record = {
        "coefficients": rows.pop("coefficients"),
        "model": model_numbers(fit.estimates),
        **({"categories": fit.categories} if fit.categories else {}),
        "notes": notes_of(fit.notes),
        **rows,
    }
    if arguments.check:
        checks = fit.check(lang)
        record["check"] = {
            "problems": [finding._asdict() for finding in checks],
            "passed": [finding._asdict() for finding in checks.passed],
            "measures": checks.measures,
        }
    if arguments.explain:
        record["explain"] = str(fit.explain(lang))
    return record


def _check_files(arguments: Namespace) -> None:
    if arguments.plot_kind and arguments.plot is None:
        raise needs("--plot-kind", "--plot")
    check_outputs({f"--{name}": getattr(arguments, name) for name in _ENDINGS}, arguments.data)
    for name, endings in _ENDINGS.items():
        output_ending(getattr(arguments, name) or "", endings)


def _write_files(fit: Fit, arguments: Namespace, lang: str) -> None:
    if arguments.plot:  # first, because the model may have no plot of that kind
        figure = fit.plot(arguments.plot_kind or "fit", lang=lang)
        with atomic_write(arguments.plot) as file:
            figure.savefig(file, format=output_ending(arguments.plot, _ENDINGS["plot"])[1:], dpi=150)
    if arguments.save:
        fit.save(arguments.save)
    if arguments.report:
        fit.report(arguments.report, lang, command=shell_command(arguments.argv))
