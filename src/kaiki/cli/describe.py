"""`kaiki describe`."""

from argparse import Namespace

import kaiki
from kaiki.cli.as_json import rows_of, show_json
from kaiki.cli.assignments import declared_levels, given_labels
from kaiki.cli.console import Console
from kaiki.cli.options import data_to_fit
from kaiki.cli.paper import check_output, deliver
from kaiki.cli.progress import showing_progress
from kaiki.messages import Message


def run(arguments: Namespace, console: Console) -> None:
    """A paper's first table, or its numbers as JSON."""
    levels, labels = declared_levels(arguments.levels), given_labels(arguments.labels)
    check_output(arguments)
    with showing_progress(console, Message("Reading the file")):
        data, columns = data_to_fit(arguments), arguments.columns or None
        frame = kaiki.describe(data, columns, arguments.by, levels=levels, frequency=arguments.frequency)
    if arguments.output or not arguments.json:
        lang = console.file_lang if arguments.output else console.lang
        deliver(kaiki.table(frame, labels=labels, digits=arguments.digits, lang=lang), arguments, console)
    if arguments.json:
        show_json({"description": rows_of(frame.to_dict(as_series=False))}, console)
