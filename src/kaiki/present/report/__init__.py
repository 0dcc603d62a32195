"""The report: one HTML file that needs no network and runs no script."""

import os
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from kaiki.diagnostics.checks import Checks, run_checks
from kaiki.estimation.records import Estimates, Regression
from kaiki.files.output import atomic_write, output_ending
from kaiki.language import choose_language
from kaiki.messages import Message
from kaiki.present import plots, summary
from kaiki.present.as_html import as_html
from kaiki.present.coefficients import coefficient_parts
from kaiki.present.document import Bullets, Heading, Pairs, Paragraph, Part, Text, clip, say, sentences
from kaiki.present.explain import finding_parts, working_parts
from kaiki.present.naming import model_title
from kaiki.present.numerals import whole
from kaiki.present.report.folders import command_without_folders
from kaiki.present.report.reproduce import python_call

_PLOT_TITLES = {
    "fit": Message("The data and the fit"),
    "coefficients": Message("The coefficients with their intervals"),
    "diagnostics": Message("Residual diagnostics"),
    "roc": Message("ROC curve"),
    "calibration": Message("Calibration"),
    "rootogram": Message("Rootogram"),
}


class Picture(NamedTuple):
    """A plot as base 64 PNG. `width` is in CSS pixels."""

    title: Text
    png: str
    alt: str
    width: int


class ReportSection(NamedTuple):
    """A part of the page, with the `name` that links to it."""

    name: str
    title: Message
    parts: list[Part]
    pictures: tuple[Picture, ...] = ()
    code: str = ""


def write_report(
    regression: Regression,
    path: str | os.PathLike[str],
    lang: str | None = None,
    command: str | None = None,
    inputs: Sequence[str] = (),
) -> None:
    """Write the report. `command` replaces the Python call that it shows for reproducing the fit.

    It never replaces one of the `inputs`.
    """
    lang = choose_language(lang)
    output_ending(path, (".html", ".htm"))
    # The file is opened first, so that a bad path is refused before any work is done.
    with atomic_write(path, inputs) as file:
        page = _page(regression.estimates, _sections(regression, lang, command), lang)
        file.write(page.encode(errors="backslashreplace"))


def _sections(regression: Regression, lang: str, command: str | None) -> list[ReportSection]:
    checks = run_checks(regression, lang)
    covered = {finding.code for finding in checks}
    notes = (note for note in regression.estimates.notes if note.warning or note.code not in covered)
    model = replace(regression.estimates, notes=tuple(notes))
    numbers = [*coefficient_parts(model), *summary.number_parts(model), *summary.residual_parts(model)]
    assumed = [Pairs(list(summary.head(model))), *summary.note_parts(model)]
    sections = [
        ReportSection(
            "findings", Message("Findings"), [*_cautions(model, checks), *finding_parts(regression)]
        ),
        ReportSection("coefficients", Message("Estimates"), numbers),
        ReportSection(
            "plots",
            Message("Plots"),
            [],
            tuple(_picture(regression, k, lang) for k in plots.kinds_for(regression)),
        ),
        ReportSection("checks", Message("Checks"), _check_parts(checks)),
        ReportSection("data", Message("What was read and assumed"), assumed),
        ReportSection("working", Message("The working"), working_parts(regression)),
        _reproduction(model, command),
    ]
    return [section for section in sections if section.parts or section.pictures or section.code]


def _cautions(model: Estimates, checks: Checks) -> list[Part]:
    """What may undo the findings comes before them."""
    warned = {note.code for note in model.notes if note.warning}
    if not (evidence := [finding.evidence for finding in checks if finding.code not in warned]):
        return summary.warning_parts(model)
    found = sentences(
        *evidence,
        Message("This may put the findings in doubt. The checks below say what to do."),
    )
    return [*summary.warning_parts(model), Paragraph(found, "warning")]


def _check_parts(checks: Checks) -> list[Part]:
    parts: list[Part] = []
    for finding in checks:
        parts += [Heading(finding.title), Paragraph(finding.evidence), Paragraph(finding.advice, "advice")]
    if checks.passed:
        passed = [finding.line for finding in checks.passed]
        parts += [Heading(Message("Checks that found nothing to act on")), Bullets(passed)]
    return parts


def _picture(regression: Regression, kind: str, lang: str) -> Picture:
    figure = plots.plot(regression, kind, None, lang)
    png = b64encode(plots.to_png(figure)).decode()
    alt = plots.describe(regression, kind, lang)
    return Picture(_PLOT_TITLES.get(kind, kind), png, alt, round(100 * figure.get_figwidth()))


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
    environment.filters["set"] = lambda parts: Markup(as_html(parts, lang))
    rows = {"used": whole(model.rows), "total": whole(model.input_rows)}
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        lang=lang,
        title=Message("{model} of {name}", model=model_title(model), name=clip(model.design.response_label)),
        formula=summary.formula_text(model),
        rows=Message("Fitted on {used} of {total} rows.", **rows),
        contents=Message("Contents"),
        sections=sections,
        footer=Message("Made with Kaiki {version}.", version=version("kaiki")),
        style=Markup(style),
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
    )
