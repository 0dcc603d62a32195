"""`kaiki score`."""

from argparse import Namespace

from kaiki.api.model import Model
from kaiki.cli import questions
from kaiki.cli.as_json import show_json
from kaiki.cli.console import Console
from kaiki.cli.options import saved_model
from kaiki.cli.paper import check_output, save_result
from kaiki.cli.progress import showing_progress
from kaiki.cli.results import as_printed, as_records
from kaiki.messages import Message


def run(arguments: Namespace, console: Console) -> None:
    """How well a saved model predicts the responses of a file."""
    check_output(arguments, arguments.model)
    # Its tables are to be Polars frames, even if it was fitted on pandas.
    model = Model(saved_model(arguments).estimates)
    with showing_progress(console, Message("Reading and predicting")):
        result = questions.score(model, arguments.data, arguments)
    if arguments.output:
        save_result(result, arguments, console.file_lang)
    if arguments.json:
        show_json(as_records([result]), console)
    else:
        console.show(as_printed([result], console.lang))
