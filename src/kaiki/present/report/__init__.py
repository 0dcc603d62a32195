"""The report: one HTML file that needs no network and runs no script."""

import os
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from kaiki.data.threads import Arithmetic
from kaiki.design.design import INTERCEPT
from kaiki.diagnostics.checks import Checks, run_checks
from kaiki.estimation.records import Estimates, Regression
from kaiki.files.output import atomic_write, output_ending
from kaiki.inference.interpretation import interpret
from kaiki.inference.quoted import quoting
from kaiki.inference.significance import term_tests
from kaiki.inference.tables import LEVEL
from kaiki.language import choose_language
from kaiki.messages import Message
from kaiki.present import plots, summary
from kaiki.present.as_html import as_html
from kaiki.present.document import Bullets, Heading, Pairs, Paragraph, Part, Text, clip, say
from kaiki.present.explain import finding_parts, findings, working_parts
from kaiki.present.explain.equation import equation_parts, estimable_columns
from kaiki.present.numerals import whole
from kaiki.present.report.assessment import assessment_parts
from kaiki.present.report.estimates import Coefficients
from kaiki.present.report.extra import ExtraTable, extra_parts
from kaiki.present.report.folders import command_without_folders
from kaiki.present.report.names import analysis_name, family_and_link
from kaiki.present.report.paper import listed, paper_parts
from kaiki.present.report.reproduce import python_call
from kaiki.present.report.variables import variable_parts

_PLOT_TITLES = {
    "fit": Message("The data and the fit"),
    "coefficients": Message("The coefficients with their intervals"),
    "diagnostics": Message("Residual diagnostics"),
    "roc": Message("ROC curve"),
    "calibration": Message("Calibration"),
    "rootogram": Message("Rootogram"),
    "groups": Message("The groups' effects"),
    "path": Message("The coefficients along the penalty's path"),
}


class Picture(NamedTuple):
    """A plot as base 64 PNG. `width` is in CSS pixels."""

    title: Text
    png: str
    alt: str
    width: int


class Fold(NamedTuple):
    """What the page shows, and prints, only once the reader has opened it."""

    title: Message
    parts: Sequence[Part | Picture]


class ReportSection(NamedTuple):
    """A part of the page, with the `name` that links to it."""

    name: str
    title: Message
    parts: Sequence[Part | Picture]
    folds: Sequence[Fold] = ()
    code: str = ""


@Arithmetic()
def write_report(
    regression: Regression,
    path: str | os.PathLike[str],
    lang: str | None = None,
    command: str | None = None,
    inputs: Sequence[str] = (),
    *,
    level: float = LEVEL,
    tables: Sequence[ExtraTable] = (),
) -> None:
    """Write the report. `command` replaces the Python call that it shows for reproducing the fit.

    It never replaces one of the `inputs`.
    """
    lang = choose_language(lang)
    output_ending(path, (".html", ".htm"))
    # The file is opened first, so that a bad path is refused before any work is done.
    with quoting(level), atomic_write(path, inputs) as file:
        sections = [*_sections(regression, lang, level, tables), _reproduction(regression.estimates, command)]
        page = _page(regression.estimates, [own for own in sections if own.parts or own.folds], lang)
        file.write(page.encode(errors="backslashreplace"))


def _sections(
    regression: Regression, lang: str, level: float, tables: Sequence[ExtraTable]
) -> list[ReportSection]:
    coefficients = Coefficients(regression, level)
    checks = run_checks(regression, lang)
    covered = {finding.code for finding in checks}
    notes = (note for note in regression.estimates.notes if note.warning or note.code not in covered)
    model = replace(regression.estimates, notes=tuple(notes))
    equation = equation_parts(model, estimable_columns(regression))
    tested = term_tests(regression)
    found = interpret(regression, tested)
    # Tests of another type beside those that were asked for would seem to contradict them.
    terms = {} if any(own.key == "anova" for own in tables) else tested
    pictures = {kind: _picture(regression, kind, lang) for kind in plots.kinds_for(regression)}
    answer: list[Part | Picture] = [
        *_cautions(model, checks),
        Bullets(findings(regression, found)),
        pictures.pop("fit"),
        *coefficients.parts(),
    ]
    fit = [*equation, *coefficients.threshold_parts(), *assessment_parts(model, terms, level)]
    data = [
        *variable_parts(regression),
        Heading(Message("What was read and assumed")),
        Pairs(list(_head(model))),
        *summary.note_parts(model),
    ]
    diagnosed = _check_parts(checks, pictures.pop("diagnostics", None))
    passed = [Bullets([finding.line for finding in checks.passed])] if checks.passed else []
    folds = [
        Fold(
            Message("Each variable in words"),
            [own for own in finding_parts(regression, found) if own not in equation],
        ),
        Fold(Message("More plots"), list(pictures.values())),
        Fold(Message("Checks that found nothing to act on"), passed),
        Fold(Message("The working"), [*working_parts(regression), *summary.residual_parts(model)]),
    ]
    return [
        ReportSection("findings", Message("Findings"), answer),
        ReportSection("model", Message("The model and its tests"), fit),
        ReportSection(
            "tables", Message("Further tables"), [part for own in tables for part in extra_parts(own, lang)]
        ),
        ReportSection("data", Message("The data"), data),
        ReportSection("paper", Message("For a paper"), paper_parts(coefficients, terms, checks)),
        ReportSection("checks", Message("Checks"), diagnosed),
        ReportSection("details", Message("In detail"), [], [own for own in folds if own.parts]),
    ]


def _cautions(model: Estimates, checks: Checks) -> list[Part]:
    """What may undo the findings comes before them."""
    parts, warned = summary.warning_parts(model), {note.code for note in model.notes if note.warning}
    parts += [
        Paragraph(note.message, "warning")
        for note in model.notes
        if note.code == "selected" and not note.warning
    ]
    if titles := [finding.title for finding in checks if finding.code not in warned]:
        found = Message(
            "The checks found something that may put the findings in doubt: {titles}. "
            "They say below what to do.",
            titles=listed(titles),
        )
        parts.append(Paragraph(found, "warning"))
    return parts


def _head(model: Estimates) -> Iterator[tuple[Text, Text]]:
    """The formula is in the page's header."""
    for name, value in summary.head(model):
        if name != Message("Formula"):
            yield name, family_and_link(model) if name == Message("Family") else value


def _check_parts(checks: Checks, residuals: Picture | None) -> list[Part | Picture]:
    parts: list[Part | Picture] = []
    for finding in checks:
        parts += [Heading(finding.title), Paragraph(finding.evidence), Paragraph(finding.advice, "advice")]
    if checks.passed:
        counts = {"count": len(checks.passed), "total": len(checks) + len(checks.passed)}
        parts.append(Paragraph(Message("{count} of {total} checks found nothing to act on.", **counts)))
    if residuals:
        parts.append(residuals)
        if any(finding.code == "influential_rows" for finding in checks.passed):
            remark = Message(
                "Letters mark the largest Cook's distances, however small. "
                "The checks find no influential row."
            )
            parts.append(Paragraph(remark, "aside"))
    return parts


def _picture(regression: Regression, kind: str, lang: str) -> Picture:
    figure = plots.plot(regression, kind, None, lang)
    png = b64encode(plots.to_png(figure)).decode()
    alt = plots.describe(regression, kind, lang)
    return Picture(_PLOT_TITLES.get(kind, ""), png, alt, round(100 * figure.get_figwidth()))


def _reproduction(model: Estimates, command: str | None) -> ReportSection:
    title = Message("How to reproduce this")
    if command is not None:
        advice = Message("Run this in the folder that holds the data.")
        return ReportSection("reproduce", title, [Paragraph(advice)], code=command_without_folders(command))
    advice = Message("Run this in Python, with data set to the same frame or file.")
    return ReportSection("reproduce", title, [Paragraph(advice)], code=python_call(model.spec))


def _page(model: Estimates, sections: list[ReportSection], lang: str) -> str:
    folder = files(__name__)
    style = (folder / "page.css").read_text("utf-8")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["say"] = lambda text: say(text, lang)
    # In the library it is a coefficient's key, and here only a label, in tables and sentences alike.
    intercept = say(Message("(Intercept)"), lang)
    environment.filters["set"] = lambda part: Markup(as_html([part], lang).replace(INTERCEPT, intercept))
    environment.tests["picture"] = lambda part: isinstance(part, Picture)
    title = Message("{model} of {name}", model=analysis_name(model), name=clip(model.design.response_label))
    if model.spec.penalty:
        title = Message("{title}, with {penalty}", title=title, penalty=model.spec.penalty.title)
    rows = {"used": whole(model.rows), "total": whole(model.input_rows)}
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        lang=lang,
        title=title,
        formula=summary.formula_text(model),
        rows=Message("Fitted on {used} of {total} rows.", **rows),
        hint=Message("Open a part to read it. Only the open parts are printed."),
        contents=Message("Contents"),
        sections=sections,
        footer=Message("Made with Kaiki {version}.", version=version("kaiki")),
        style=Markup(style),
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
    )
