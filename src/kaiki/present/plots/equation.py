"""The fitted curves of a loaded model or a given equation, which have no data to show."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from kaiki.diagnostics.effect_displays import Curve
from kaiki.diagnostics.equation_displays import EquationDisplays, EquationPanel
from kaiki.estimation.records import Estimates
from kaiki.messages import Message
from kaiki.present.confidence import confidence
from kaiki.present.plots.canvas import DASHES, MARKERS, PALETTE, Canvas, Chart, Subject, model_of
from kaiki.present.plots.fit import key_above, response_label, typical_group
from kaiki.present.plots.lettering import shorten
from kaiki.present.plots.marks import (
    columns_for,
    draw_curve,
    draw_estimates,
    name_levels,
    name_numbers,
    origin_of,
    value_text,
)
from kaiki.present.plots.options import PlotLabels, PlotOptions


class EquationChart(Chart):
    """A panel for each column, with the others held."""

    takes = ("terms", "at")
    needs_rows = False

    @staticmethod
    def applies(subject: Subject) -> bool:
        return isinstance(subject, Estimates)

    def __init__(self, subject: Subject, options: PlotOptions, labels: PlotLabels) -> None:
        self.model, self.labels = model_of(subject), labels
        self.data = EquationDisplays(self.model, options.terms, options.at)

    def draw(self, canvas: Canvas) -> None:
        panels = self.data.panels
        columns = columns_for(len(panels))
        size = (6.4, 4.4) if columns == 1 else (5.2 + 1.3 * columns, 0.6 + 2.8 * -(-len(panels) // columns))
        all_axes, response = canvas.open(size, len(panels), columns), response_label(self.model, self.labels)
        for place, (axes, panel) in enumerate(zip(all_axes, panels, strict=True)):
            self._draw_panel(axes, panel, room := 70 // columns)
            name = shorten(self.labels.name(panel.covariate.name), room + 8)
            canvas.label(axes, name, "" if place % columns else response)
        limits = np.array([axes.get_ylim() for axes in all_axes])
        for axes in all_axes:
            axes.set_ylim(limits.min(), limits.max())
        if self.model.likelihood.models_categories:
            canvas.legend(list(zip(*all_axes[0].get_legend_handles_labels(), strict=True)))
        canvas.finish(self.describe())

    def describe(self) -> list[Message]:
        data, name = self.data, self.labels.name
        has_intervals = any(np.isfinite(own.low).any() for panel in data.panels for own in panel.curves)
        said = [
            Message("Bands and bars are {level}% confidence intervals.", level=confidence())
        ] * has_intervals
        held = [
            f"{shorten(name(column), 30)} = {shorten(self._value(column, data.held[column]), 30)}"
            for column, own in data.covariates.items()
            if any(own is not panel.covariate and own is not panel.moderator for panel in data.panels)
        ]
        if held:
            said.append(Message("Where they do not vary, these are held: {values}.", values=held))
        if data.guessed:
            names = [shorten(name(column), 30) for column in data.guessed]
            said.append(Message("The model has no range for {names}. Give one with at=.", names=names))
        return said + typical_group(self.model)

    def _draw_panel(self, axes: Axes, panel: EquationPanel, room: int) -> None:
        covariate, count = panel.covariate, len(panel.curves)
        keys = [self._key(panel, curve) for curve in panel.curves]
        looks = zip(panel.curves, keys, cycle(PALETTE), cycle(DASHES), cycle(MARKERS))
        for place, (curve, key, color, dashes, marker) in enumerate(looks):
            if covariate.levels or len(panel.grid) == 1:
                draw_estimates(
                    axes, panel.grid + 0.7 * (place - (count - 1) / 2) / count, curve, color, marker, key
                )
            else:
                draw_curve(axes, panel.grid + origin_of(covariate), curve, color, dashes, key)
        if covariate.levels:
            name_levels(axes, [self._value(covariate.name, own) for own in panel.grid], room + 6)
        else:
            name_numbers(axes, covariate, panel.grid, room + 6)
        if panel.moderator:
            key_above(axes, keys, self.labels.name(panel.moderator.name), room)

    def _value(self, column: str, value: float) -> str:
        return self.labels.level(column, value_text(self.data.covariates[column], value))

    def _key(self, panel: EquationPanel, curve: Curve) -> str:
        """A legend would skip a name that starts with an underscore."""
        if panel.moderator:
            return f" {shorten(self._value(panel.moderator.name, curve.at), 18)}"
        outcomes = self.model.outcomes if self.model.likelihood.models_categories else None
        return f" {shorten(self.labels.category(outcomes[curve.category]), 24)}" if outcomes else " "
