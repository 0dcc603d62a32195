"""Where a table for a paper goes: to the file of `-o`, or else to the screen."""

from argparse import Namespace
from dataclasses import replace

import kaiki
from kaiki.api.table import MOST_CELLS
from kaiki.cli import table_files
from kaiki.cli.assignments import given_labels
from kaiki.cli.console import Console
from kaiki.cli.outputs import check_outputs
from kaiki.cli.results import Result
from kaiki.errors import KaikiError
from kaiki.files.output import atomic_write, check_fits_sheet, output_ending
from kaiki.messages import Message
from kaiki.present.model_table import ENDINGS, ModelTable
from kaiki.present.model_table.results import result_table
from kaiki.present.model_table.style import NumberStyle


def check_output(arguments: Namespace, *also_read: str) -> None:
    """Before the data is read."""
    check_outputs({"--output": arguments.output}, [arguments.data, *also_read])
    check_format(arguments)


def check_format(arguments: Namespace) -> None:
    """Refuse an ending or a number of digits that no table has."""
    output_ending(arguments.output or "", ENDINGS)
    NumberStyle(False, arguments.digits)


def deliver(table: ModelTable, arguments: Namespace, console: Console) -> None:
    """Save it or print it."""
    if arguments.output:
        table.save(arguments.output)
    else:
        console.show(table)


def save_coefficients(model: kaiki.Model, arguments: Namespace, lang: str) -> None:
    """As `kaiki table` lays out one model."""
    options = {name: getattr(arguments, name) for name in ("digits", "exponentiate", "level", "ci")}
    kaiki.table(model, labels=given_labels(arguments.labels), lang=lang, **options).save(arguments.output)


def save_result(result: Result, arguments: Namespace, lang: str) -> None:
    """The caption becomes the first note below the table."""
    frame, ending = result.frame.fill_nan(None), output_ending(arguments.output, ENDINGS)
    labels = given_labels(arguments.labels)
    if result.is_listing and ending in (".csv", ".xlsx"):
        headings = [labels.get(name, name) for name in frame.columns]
        with atomic_write(arguments.output) as file:
            if ending == ".csv":
                table_files.write_text(
                    [frame], headings, file, ending, table_files.needs_bom(frame, headings)
                )
            else:
                check_fits_sheet(frame.height, frame.width)
                table_files.write_workbook([frame], headings, file)
        return
    if not 0 < frame.height * frame.width <= MOST_CELLS:
        raise KaikiError(
            "A table for a paper has 1 to {most} cells, and this has {count}.",
            most=MOST_CELLS,
            count=frame.height * frame.width,
        )
    columns = frame.to_dict(as_series=False)
    if getattr(arguments, "plot", None):  # the plot has checked the labels, and some may be for it alone
        names = {*columns, *(cell for cells in columns.values() for cell in cells)}
        labels = {name: text for name, text in labels.items() if name in names}
    labels = {name: heading.render(lang) for name, heading in result.headings.items()} | labels
    level, style = getattr(arguments, "level", None), NumberStyle(False, arguments.digits)
    content = result_table(columns, labels, None, None, level, style)
    notes = [Message("{caption}.", caption=result.caption), *result.notes, *content.notes]
    ModelTable.showing(replace(content, notes=notes), lang, []).save(arguments.output)
