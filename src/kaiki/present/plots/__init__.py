"""Plots of a fit. Each kind is a `Chart`: numbers measured once, then drawn or described in any language."""

from typing import Any
from weakref import WeakKeyDictionary

from matplotlib.figure import Figure

from kaiki.data.threads import Arithmetic
from kaiki.errors import KaikiError
from kaiki.estimation.records import Regression
from kaiki.inference.quoted import quoted_level
from kaiki.language import choose_language
from kaiki.messages import Message
from kaiki.present.document import sentences
from kaiki.present.plots.canvas import Canvas, Chart, Subject, model_of, to_png
from kaiki.present.plots.categories import (
    CategoryCalibrationChart,
    CategoryFitChart,
    CategoryLiftChart,
    CategoryRocChart,
)
from kaiki.present.plots.classification import CalibrationChart, LiftChart, RocChart
from kaiki.present.plots.diagnostics import DiagnosticsChart
from kaiki.present.plots.equation import EquationChart
from kaiki.present.plots.fit import FitChart
from kaiki.present.plots.forest import ForestChart
from kaiki.present.plots.groups import GroupsChart
from kaiki.present.plots.means import ContrastsChart, MeansChart
from kaiki.present.plots.options import PlotLabels, PlotOptions
from kaiki.present.plots.path import PathChart
from kaiki.present.plots.rootogram import RootogramChart

__all__ = ["PlotOptions", "describe", "kinds_for", "plot", "to_png"]

#: A new kind needs only its entry here. Of the charts of one kind, the first that applies is drawn.
KINDS: dict[str, tuple[type[Chart], ...]] = {
    "fit": (EquationChart, CategoryFitChart, FitChart),
    "coefficients": (ForestChart,),
    "diagnostics": (DiagnosticsChart,),
    "means": (MeansChart,),
    "contrasts": (ContrastsChart,),
    "groups": (GroupsChart,),
    "path": (PathChart,),
    "roc": (CategoryRocChart, RocChart),
    "calibration": (CategoryCalibrationChart, CalibrationChart),
    "lift": (CategoryLiftChart, LiftChart),
    "rootogram": (RootogramChart,),
}

_NO_OPTIONS = PlotOptions()
# A report both draws and describes a chart, and the rows are read once for the two.
_measured: WeakKeyDictionary[Subject, dict[tuple[str, float], Chart]] = WeakKeyDictionary()


@Arithmetic()
def plot(
    subject: Subject,
    kind: str = "fit",
    ax: Any = None,
    lang: str | None = None,
    options: PlotOptions = _NO_OPTIONS,
) -> Figure:
    """A new figure, or the figure of `ax`, which is one Axes or as many as the plot has panels."""
    canvas = Canvas(ax, choose_language(lang))
    _chart(subject, kind, options).draw(canvas)
    return canvas.figure


@Arithmetic()
def describe(
    regression: Regression, kind: str, lang: str | None = None, options: PlotOptions = _NO_OPTIONS
) -> str:
    """What the plot shows for this fit, for a reader who cannot see it."""
    return sentences(*_chart(regression, kind, options).describe()).render(choose_language(lang))


@Arithmetic()
def kinds_for(regression: Regression) -> list[str]:
    """The kinds of plot that a report shows of this fit."""
    return [kind for kind, chart in _applicable(regression).items() if chart.is_routine]


def _has_enough(chart: type[Chart], subject: Subject) -> bool:
    return isinstance(subject, Regression) or not chart.needs_rows


def _obstacle(kind: str, subject: Any) -> Message | None:
    if _has_enough(chart := KINDS[kind][-1], subject):
        return chart.obstacle(subject)
    return Message('The "{kind}" plot needs the data, which only a fit has.', kind=kind)


def _applicable(subject: Any) -> dict[str, type[Chart]]:
    found = {
        kind: [own for own in charts if _has_enough(own, subject) and own.applies(subject)]
        for kind, charts in KINDS.items()
    }
    return {kind: charts[0] for kind, charts in found.items() if charts}


def _chart(subject: Any, kind: str, options: PlotOptions) -> Chart:
    charts = _applicable(subject)
    if kind not in (kinds := list(charts)):
        if kind in list(KINDS) and (reason := _obstacle(kind, subject)):
            raise KaikiError("{reason} Use one of {kinds}.", reason=reason, kinds=kinds)
        raise KaikiError('This model has no "{kind}" plot. Use one of {kinds}.', kind=kind, kinds=kinds)
    takes = [*charts[kind].takes, "labels"]
    if unused := [name for name in options.given if name not in takes]:
        raise KaikiError(
            'The "{kind}" plot of this model has no use for {unused}. It takes {known}.',
            kind=kind,
            unused=[f"{name}=" for name in unused],
            known=[f"{name}=" for name in takes],
        )
    measured = {} if options.given else _measured.setdefault(subject, {})
    if (key := (kind, quoted_level())) not in measured:
        measured[key] = charts[kind](subject, options, PlotLabels(options.labels, model_of(subject)))
    return measured[key]
