"""The plot of `kaiki fit`. It follows those of the tables' flags that its kind has a use for."""

from argparse import Namespace
from typing import Any

from kaiki.api.fit import Fit
from kaiki.cli.arguments import PLOT_OPTIONS
from kaiki.cli.assignments import contrast_reference, given_labels, held_values
from kaiki.cli.options import data_to_fit, needs
from kaiki.files.output import atomic_write, output_ending

ENDINGS = (".png", ".svg", ".pdf")


def plot_kind(arguments: Namespace) -> str | None:
    """By default the plot shows the contrasts or the means that are asked for. None without --plot."""
    usual = "contrasts" if arguments.contrasts else "means" if arguments.means else "fit"
    kind: str = arguments.plot_kind or usual
    if arguments.plot is None and (arguments.plot_kind or arguments.residuals):
        raise needs("--plot-kind" if arguments.plot_kind else "--residuals", "--plot")
    if arguments.residuals and kind != "fit":
        raise needs("--residuals", "--plot-kind fit")
    return None if arguments.plot is None else kind


def plotted_terms(kind: str | None, arguments: Namespace) -> list[str]:
    """For means and contrasts, the columns of their table will do."""
    own = getattr(arguments, kind) if kind in ("means", "contrasts") else None
    return list(own or arguments.terms or ())


def write_plot(fit: Fit, kind: str, arguments: Namespace, lang: str) -> None:
    """A curve of scores is that of the rows of --score, if it is given."""
    terms = plotted_terms(kind, arguments)
    offered: dict[str, Any] = vars(arguments) | {
        "terms": terms,
        "labels": given_labels(arguments.labels),
        "at": held_values(arguments.at),
        "reference": contrast_reference(arguments.reference, terms),
        "data": arguments.score and data_to_fit(arguments, arguments.score),
    }
    options = {name: offered[name] for name in ("labels", *PLOT_OPTIONS[kind]) if offered[name]}
    figure = fit.plot(kind, lang=lang, **options)
    with atomic_write(arguments.plot) as file:
        figure.savefig(file, format=output_ending(arguments.plot, ENDINGS)[1:], dpi=150)
