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
from kaiki.present.plots.categories import CategoryCalibrationChart, CategoryFitChart, CategoryRocChart
from kaiki.present.plots.classification import CalibrationChart, RocChart
from kaiki.present.plots.diagnostics import DiagnosticsChart
from kaiki.present.plots.fit import FitChart
from kaiki.present.plots.forest import ForestChart
from kaiki.present.plots.rootogram import RootogramChart

__all__ = ["describe", "kinds_for", "plot", "to_png"]

#: Of the charts of one kind, the first that applies is drawn.
KINDS: dict[str, tuple[type[Chart], ...]] = {
    "fit": (CategoryFitChart, FitChart),
    "coefficients": (ForestChart,),
    "diagnostics": (DiagnosticsChart,),
    "roc": (CategoryRocChart, RocChart),
    "calibration": (CategoryCalibrationChart, CalibrationChart),
    "rootogram": (RootogramChart,),
}

# A report both draws and describes a chart, and the rows are read once for the two.
_measured: WeakKeyDictionary[Regression, dict[str, Chart]] = WeakKeyDictionary()


@Arithmetic()
def plot(regression: Regression, kind: str = "fit", ax: Any = None, lang: str | None = None) -> Figure:
    """A new figure, or the figure of `ax`, which is one Axes or as many as the plot has panels."""
    canvas = Canvas(ax, choose_language(lang))
    _chart(regression, kind).draw(canvas)
    return canvas.figure


@Arithmetic()
def describe(regression: Regression, kind: str, lang: str | None = None) -> str:
    """What the plot shows for this fit, for a reader who cannot see it."""
    return sentences(*_chart(regression, kind).describe()).render(choose_language(lang))


@Arithmetic()
def kinds_for(regression: Regression) -> list[str]:
    """The kinds of plot that make sense for this fit."""
    return [kind for kind, charts in KINDS.items() if any(chart.applies(regression) for chart in charts)]


def _chart(regression: Regression, kind: str) -> Chart:
    kinds = kinds_for(regression)
    if kind not in kinds:
        if kind in list(KINDS) and (reason := KINDS[kind][-1].obstacle(regression)):
            raise KaikiError("{reason} Use one of {kinds}.", reason=reason, kinds=kinds)
        raise KaikiError('This model has no "{kind}" plot. Use one of {kinds}.', kind=kind, kinds=kinds)
    charts = _measured.setdefault(regression, {})
    if kind not in charts:
        charts[kind] = next(chart for chart in KINDS[kind] if chart.applies(regression))(regression)
    return charts[kind]
