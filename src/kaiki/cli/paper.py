"""Where the table of `kaiki table` or `kaiki describe` goes: to a file, or else to the screen."""

from argparse import Namespace

from kaiki.cli.console import Console
from kaiki.cli.outputs import check_outputs
from kaiki.files.output import output_ending
from kaiki.present.model_table import ENDINGS, ModelTable


def check_output(arguments: Namespace) -> None:
    """Before the data is read."""
    check_outputs({"--output": arguments.output}, arguments.data)
    output_ending(arguments.output or "", ENDINGS)


def deliver(table: ModelTable, arguments: Namespace, console: Console) -> None:
    """Save it or print it."""
    if arguments.output:
        table.save(arguments.output)
    else:
        console.show(table)
