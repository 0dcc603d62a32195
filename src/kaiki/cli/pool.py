"""`kaiki pool`."""

from argparse import Namespace

import kaiki
from kaiki.cli import questions, reporting
from kaiki.cli.console import Console
from kaiki.cli.options import Fitter, data_to_fit
from kaiki.cli.progress import showing_progress
from kaiki.errors import KaikiError
from kaiki.files.output import identity
from kaiki.files.sources import expand
from kaiki.messages import Message


def run(arguments: Namespace, console: Console) -> None:
    """Fit each file on its own, and combine the fits."""
    paths = [path for word in arguments.files for path in expand(word)]
    distinct = {identity(path) or path for path in paths}
    if not 2 <= len(distinct) == len(paths):
        raise KaikiError(
            "Give two or more different files, one for each imputed data set, and then the formula."
        )
    fitter, keys = Fitter(arguments), questions.asked(arguments)
    reporting.check_files(arguments, keys, paths)
    with showing_progress(console, Message("Reading and fitting")):
        # Only the estimates are kept, so that one file at a time is in memory.
        model = kaiki.pool(
            kaiki.Model(fitter(arguments.formula, data_to_fit(arguments, path)).estimates) for path in paths
        )
        results = questions.answers(keys, model, None, arguments)
        shown = reporting.outcome(model, results, arguments, console, {})
        reporting.save(model, results, arguments, console.file_lang)
    reporting.show(shown, model, console)
