"""`kaiki table`."""

from argparse import Namespace

import kaiki
from kaiki.cli.assignments import given_labels
from kaiki.cli.console import Console
from kaiki.cli.options import Fitter
from kaiki.cli.paper import check_output, deliver
from kaiki.cli.progress import showing_progress
from kaiki.errors import KaikiError
from kaiki.messages import Message
from kaiki.present.model_table.style import NumberStyle


def run(arguments: Namespace, console: Console) -> None:
    """The formulas side by side, or one with its crude estimates."""
    if arguments.crude and (len(arguments.formulas) > 1 or arguments.names):
        raise KaikiError("--crude takes one formula, and no --names.")
    if arguments.names and len(arguments.names) != len(arguments.formulas):
        raise KaikiError("Give --names once for each formula.")
    fitter, stars = Fitter(arguments), _stars(arguments.stars)
    NumberStyle(stars or False, arguments.digits)  # it refuses a mistake before the long work
    options = {
        name: getattr(arguments, name) for name in ("crude", "names", "keep", "drop", "digits", "level", "ci")
    }
    options |= {"stars": stars, "labels": given_labels(arguments.labels)}
    options["exponentiate"] = False if arguments.coefficients else arguments.exponentiate or None
    if arguments.coefficients and arguments.exponentiate:
        raise KaikiError("Give --exponentiate or --coefficients, not both.")
    check_output(arguments)
    with showing_progress(console, Message("Reading and fitting")):
        fits = fitter.each(arguments)
        table = kaiki.table(*fits, **options, lang=console.file_lang if arguments.output else console.lang)
    deliver(table, arguments, console)
    # The table has the baselines and the event, but not what was assumed in reading or which rows were lost.
    for note in (note for fit in fits for note in fit.notes):
        if not note.warning and note.code not in ("baseline", "event"):
            console.tell(note.message, warning=False)


def _stars(word: str | None) -> bool | list[float] | None:
    if word in (None, "yes", "no"):
        return None if word is None else word == "yes"
    try:
        return [float(bound) for bound in str(word).split(",")]
    except ValueError:
        raise KaikiError(
            '--stars takes yes, no, or p-values such as 0.1,0.05, not "{word}".', word=word
        ) from None
