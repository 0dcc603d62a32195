"""Residuals against fitted values, the normal Q-Q plot, scale and location, and leverage."""

from itertools import product
from string import ascii_uppercase
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kaiki.data.table import Array
from kaiki.diagnostics.residual_patterns import ResidualPatterns
from kaiki.diagnostics.row_sample import MOST_POINTS
from kaiki.estimation.records import Regression
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message
from kaiki.present.plots.canvas import BLUE, GREY, GUIDE, SMALL, VERMILION, Canvas, Chart, log_axis
from kaiki.present.plots.lettering import brief
from kaiki.present.plots.options import PlotLabels, PlotOptions
from kaiki.present.plots.points import draw_points, points_caption

_NOTE: dict[str, Any] = {"textcoords": "offset points", "fontsize": SMALL, "color": VERMILION}


class DiagnosticsChart(Chart):
    """The four classic panels, with letters at the largest Cook's distances, however small."""

    @staticmethod
    def applies(regression: Regression) -> bool:
        model = regression.estimates
        is_imperfect = model.df_residual > 0 and model.dispersion > 0 and model.deviance > 0
        return bool(is_imperfect) and not DiagnosticsChart.obstacle(regression)

    @staticmethod
    def obstacle(regression: Regression) -> Message | None:
        likelihood = regression.estimates.likelihood
        if likelihood.models_categories and not likelihood.is_ordered:
            return Message("Categories without an order have no single residual to plot.")
        if not regression.estimates.spec.has_tests:
            return Message(
                "The diagnostics need each row's leverage, which a penalized fit does not have. "
                "For its residuals, use augment()."
            )
        return None

    def __init__(self, regression: Regression, options: PlotOptions, labels: PlotLabels) -> None:
        self.data, self.likelihood = ResidualPatterns(regression), regression.estimates.likelihood
        self.is_weighted = regression.estimates.spec.roles.weights is not None
        fitted = self.data.points.values[0]
        self.is_log = (
            self.likelihood.link.scale in (Scale.LOG_MEAN, Scale.LOG_ODDS)
            and 0 < 30 * fitted.min() < fitted.max()
        )
        self.is_log &= (
            not (self.likelihood.models_events or self.likelihood.is_ordered) or np.median(fitted) < 0.05
        )

    def draw(self, canvas: Canvas) -> None:
        first, *others = canvas.open((8, 6.4), 4, 2) if self._has_leverage else canvas.open((6.4, 4.2))
        residual, standard = self._names()
        fitted = Message("Expected category") if self.likelihood.is_ordered else Message("Fitted value")
        self._against_fitted(first, 1)
        first.axhline(0, **GUIDE)
        canvas.label(first, fitted, residual, Message("Residuals against fitted values"))
        if others:
            self._draw_standardized(canvas, others, fitted, standard)
        canvas.finish(self._caption())

    @property
    def _has_leverage(self) -> bool:
        return not np.isnan(self.data.points.values[3]).all()

    def _draw_standardized(
        self, canvas: Canvas, panels: list[Axes], fitted: Message, standard: Message
    ) -> None:
        second, third, fourth = panels
        self._quantiles(second)
        canvas.label(second, Message("Normal quantile"), standard, Message("Normal Q-Q"))
        self._against_fitted(third, 2, as_scale=True)
        third.set_ylim(bottom=0)
        canvas.label(third, fitted, f"√|{canvas.say(standard)}|", Message("Scale and location"))
        self._leverage(fourth)
        is_same = self.likelihood.is_least_squares or not self.data.has_contours
        pearson = standard if is_same else Message("Std. Pearson residual")
        canvas.label(fourth, Message("Leverage"), pearson, Message("Residuals against leverage"))

    def describe(self) -> list[Message]:
        if not self._has_leverage:
            return self._caption()
        opening = Message(
            "Four plots of the residuals: against the fitted values, against normal quantiles, their size "
            "against the fitted values, and against leverage. On the standard scale they run from {low} to "
            "{high}, and {share}% lie beyond ±2, against 4.6% for a normal distribution.",
            low=brief(np.nanmin(self.data.points.values[2])),
            high=brief(np.nanmax(self.data.points.values[2])),
            share=f"{100 * self.data.outside:.1f}",
        )
        return [opening, *self._caption()]

    def _names(self) -> tuple[Message, Message]:
        if self.data.is_quantile:
            return Message("Quantile residual"), Message("Quantile residual")
        if not self.likelihood.is_least_squares:
            return Message("Deviance residual"), Message("Std. deviance residual")
        residual = Message("Weighted residual") if self.is_weighted else Message("Residual")
        return residual, Message("Standardized residual")

    def _against_fitted(self, axes: Axes, quantity: int, as_scale: bool = False) -> None:
        def place(values: Array) -> tuple[Array, Array]:
            return values[0], np.sqrt(np.abs(values[quantity])) if as_scale else values[quantity]

        points = self.data.points
        x, y = place(points.values)
        draw_points(points, axes, x, y, [0, 1])
        grid, trend = self.data.trend(np.log(x) if self.is_log else x, y)
        axes.plot(np.exp(grid) if self.is_log else grid, trend, color=BLUE, lw=1.8, gid="trend")
        if self.is_log:
            log_axis(axes, "x", x.min(), x.max())
        elif np.ptp(x) <= 1e-9 * abs(x[0]):
            axes.set_xticks(x[:1], [brief(x[0])])
        else:
            axes.locator_params("x", nbins=6)
        _letter(axes, [place(row.values) for row in self.data.marked])

    def _quantiles(self, axes: Axes) -> None:
        normal, ordered = self.data.normal, self.data.ordered
        axes.scatter(normal, ordered, 18 if len(normal) < 200 else 7, GREY, alpha=0.65, lw=0, gid="points")
        axes.plot(*self.data.qq_line(), color=BLUE, lw=1.4)

    def _leverage(self, axes: Axes) -> None:
        points = self.data.points
        draw_points(points, axes, points.values[3], points.values[4], [2, 3])
        axes.axhline(0, **GUIDE)
        _letter(axes, [tuple(row.values[3:]) for row in self.data.marked])
        top = 1.1 * points.values[3].max(where=~np.isnan(points.values[4]), initial=0) or 1.0
        axes.set(xlim=(0, top), ylim=axes.get_ylim())
        axes.locator_params("x", nbins=5)
        axes.ticklabel_format(axis="x", scilimits=(-4, 4))
        if self.data.has_contours:
            self._contours(axes, top)

    def _contours(self, axes: Axes, top: float) -> None:
        leverage = np.linspace(top / 100, min(top, 1), 100)
        low, high = axes.get_ylim()
        for distance, sign in product((0.5, 1), (-1, 1)):
            bound = sign * self.data.cook_contour(distance, leverage)
            if 0.95 * low < bound[-1] < 0.95 * high:
                axes.plot(leverage, bound, ":", color=VERMILION, lw=1, gid="cook")
                end = (leverage[-1], bound[-1])
                axes.annotate(f"D = {distance}", end, (2, 0), va="center", **_NOTE)

    def _caption(self) -> list[Message]:
        data, said = self.data, []
        if not self._has_leverage:
            said.append(
                Message("With so many absorbed effects there are no leverages, which the other panels need.")
            )
        if data.is_quantile:
            said.append(Message("Randomized quantile residuals are standard normal if the model is right."))
        elif not self.likelihood.is_normal:
            said.append(Message("Deviance residuals are only roughly normal, even if the model is right."))
        if self.likelihood.is_ordered:
            said.append(Message("The expected category counts the categories from 1, in their order."))
        if data.marked:
            rows = [
                Message("{letter} = {row}", letter=letter, row=row.row)
                for letter, row in zip(ascii_uppercase, data.marked, strict=False)
            ]
            said.append(
                Message(
                    "The rows with the largest Cook's distance are {rows}; for A it is {distance}.",
                    rows=rows,
                    distance=brief(data.marked[0].distance),
                )
            )
        said += points_caption(data.points, data.rows)
        if data.rows > MOST_POINTS and self._has_leverage:
            said.append(Message("The Q-Q plot uses every row."))
        return said


def _letter(axes: Axes, places: list[tuple[Array, ...]]) -> None:
    """The letters lean away from one another: left, up and right in the order of their points."""
    lettered = sorted(zip(places, ascii_uppercase, strict=False), key=lambda pair: pair[0][0])
    for ((x, y), letter), shift in zip(lettered, ((-10, -3), (-3, 4), (4, -3)), strict=False):
        axes.plot(x, y, "o", color=VERMILION, ms=4.5)
        axes.annotate(letter, (float(x), float(y)), shift, **_NOTE)
    axes.margins(0.07, 0.09)
