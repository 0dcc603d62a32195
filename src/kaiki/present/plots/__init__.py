"""Plots of a fit. Each kind is a `Chart`: numbers measured once, then drawn or described in any language."""

from typing import Any
from weakref import WeakKeyDictionary

from matplotlib.figure import Figure

from kaiki.data.threads import Arithmetic
from kaiki.errors import KaikiError
from kaiki.estimation.records import Regression
from kaiki.language import choose_language
from kaiki.present.document import sentences
from kaiki.present.plots.canvas import Canvas, Chart, to_png
from kaiki.present.plots.categories import (
    CategoryCalibrationChart,
    CategoryFitChart,
    CategoryLiftChart,
    CategoryRocChart,
)
from kaiki.present.plots.classification import CalibrationChart, LiftChart, RocChart
from kaiki.present.plots.diagnostics import DiagnosticsChart
from kaiki.present.plots.fit import FitChart
from kaiki.present.plots.forest import ForestChart
from kaiki.present.plots.groups import GroupsChart
from kaiki.present.plots.means import ContrastsChart, MeansChart
from kaiki.present.plots.options import PlotLabels, PlotOptions
from kaiki.present.plots.rootogram import RootogramChart

__all__ = ["PlotOptions", "describe", "kinds_for", "plot", "to_png"]

#: A new kind needs only its entry here. Of the charts of one kind, the first that applies is drawn.
KINDS: dict[str, tuple[type[Chart], ...]] = {
    "fit": (CategoryFitChart, FitChart),
    "coefficients": (ForestChart,),
    "diagnostics": (DiagnosticsChart,),
    "means": (MeansChart,),
    "contrasts": (ContrastsChart,),
    "groups": (GroupsChart,),
    "roc": (CategoryRocChart, RocChart),
    "calibration": (CategoryCalibrationChart, CalibrationChart),
    "lift": (CategoryLiftChart, LiftChart),
    "rootogram": (RootogramChart,),
}

_NO_OPTIONS = PlotOptions()
# A report both draws and describes a chart, and the rows are read once for the two.
_measured: WeakKeyDictionary[Regression, dict[str, Chart]] = WeakKeyDictionary()


@Arithmetic()
def plot(
    regression: Regression,
    kind: str = "fit",
    ax: Any = None,
    lang: str | None = None,
    options: PlotOptions = _NO_OPTIONS,
) -> Figure:
    """A new figure, or the figure of `ax`, which is one Axes or as many as the plot has panels."""
    canvas = Canvas(ax, choose_language(lang))
    _chart(regression, kind, options).draw(canvas)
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


def _applicable(regression: Regression) -> dict[str, type[Chart]]:
    found = {kind: [own for own in charts if own.applies(regression)] for kind, charts in KINDS.items()}
    return {kind: charts[0] for kind, charts in found.items() if charts}


def _chart(regression: Regression, kind: str, options: PlotOptions) -> Chart:
    charts = _applicable(regression)
    if kind not in (kinds := list(charts)):
        if kind in list(KINDS) and (reason := KINDS[kind][-1].obstacle(regression)):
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
    measured = {} if options.given else _measured.setdefault(regression, {})
    if kind not in measured:
        measured[kind] = charts[kind](regression, options, PlotLabels(options.labels, regression.estimates))
    return measured[kind]
