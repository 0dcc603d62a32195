"""`kaiki compare`."""

from argparse import Namespace
from dataclasses import replace

from kaiki.api.frames import as_frame
from kaiki.cli.as_json import notes_of, rows_of, show_json
from kaiki.cli.console import Console
from kaiki.cli.options import Fitter
from kaiki.cli.paper import check_output, save_result
from kaiki.cli.progress import showing_progress
from kaiki.cli.results import Result, as_printed
from kaiki.data.threads import Arithmetic
from kaiki.errors import KaikiError
from kaiki.inference.compare import compare
from kaiki.messages import Message
from kaiki.present.as_text import as_text
from kaiki.present.document import under_notes


def run(arguments: Namespace, console: Console) -> None:
    """Fit each formula with the same options."""
    if len(arguments.formulas) < 2:
        raise KaikiError("Give two or more formulas to compare, each in quotes.")
    fitter = Fitter(arguments)
    check_output(arguments)
    with showing_progress(console, Message("Reading and fitting")):
        fits = fitter.each(arguments)
        with Arithmetic():
            columns = compare([fit.regression for fit in fits])
    reasons = columns.pop("no_test")
    notes = list(dict.fromkeys(note for fit in fits for note in fit.notes))
    untested = [
        Message("Model {number} has no test: {reason}.", number=number, reason=reason)
        for number, reason in enumerate(reasons, 1)
        if reason
    ]
    how = Message("Each model is tested against the one above it, where the two are nested.")
    frame = as_frame(columns, False).drop("family")  # it is the same in every row
    result = Result("models", Message("Comparison of models"), frame, [how])
    if arguments.output:
        save_result(replace(result, notes=[how, *untested]), arguments, console.file_lang)
    if arguments.json:
        columns["no_test"] = [reason and reason.render(console.lang) for reason in reasons]
        show_json({"models": rows_of(columns), "notes": notes_of(notes)}, console)
        return
    remarks = untested + [note.message for note in notes if not note.warning and note.code != "baseline"]
    parts = as_printed([result], console.lang), as_text(under_notes(remarks), console.lang)
    console.show("\n\n".join(filter(None, parts)))
