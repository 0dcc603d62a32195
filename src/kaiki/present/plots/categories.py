"""The plots of a response with categories, in which each category has a colour."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kaiki.data.table import Array
from kaiki.diagnostics.category_displays import CategoryDisplays
from kaiki.diagnostics.category_groups import CategoryGroups
from kaiki.diagnostics.classification import (
    Classification,
    classification_by_group,
    new_classification_by_group,
)
from kaiki.diagnostics.effect_displays import EffectDisplay
from kaiki.estimation.records import Regression
from kaiki.messages import Message
from kaiki.present.confidence import confidence
from kaiki.present.plots.canvas import DASHES, GUIDE, INK, MARKERS, PALETTE, Canvas, Chart
from kaiki.present.plots.classification import (
    LIFT_CAPTION,
    LIFT_SHARES,
    calibration_caption,
    draw_calibration,
    label_lift,
    label_roc,
    require_both_outcomes,
    rows_caption,
    top_tenth,
    widest_gap,
)
from kaiki.present.plots.fit import FitChart, has_marks, places_of, ranked
from kaiki.present.plots.lettering import brief, shorten
from kaiki.present.plots.marks import draw_curve, draw_estimates
from kaiki.present.plots.options import PlotLabels, PlotOptions

_SQUARE = (5.6, 5.6)
_AGAINST_THE_REST = Message("Each category is set against all the others.")


class Look(NamedTuple):
    """How one group of categories is drawn. Dashes and markers tell them apart without colour."""

    name: Message | str
    color: Any
    dashes: Any
    marker: str

    def handle(self, has_line: bool) -> Line2D:
        dashes: Any = self.dashes if has_line else ""
        return Line2D([], [], color=self.color, linestyle=dashes, marker=self.marker, lw=1.8, ms=5)


def _looks(groups: CategoryGroups, regression: Regression, labels: PlotLabels) -> list[Look]:
    """Ordered categories run from dark to light, on a scale that survives colour blindness and grey print."""
    colors: Any = (*PALETTE, INK)
    if regression.estimates.likelihood.is_ordered:
        colors = map(tuple, colormaps["plasma"](np.linspace(0, 0.84, len(groups.names))))
    names = (shorten(labels.category(name), 24) if isinstance(name, str) else name for name in groups.names)
    return list(map(Look, names, colors, DASHES, MARKERS))


def _merging(groups: CategoryGroups) -> list[Message]:
    shown, count = groups.members.shape
    said = Message("The {count} categories are shown in {shown} groups.", count=count, shown=shown)
    return [said] if groups.are_merged else []


class CategoryFitChart(FitChart):
    """Each category's probability along each covariate, with the observed shares."""

    takes = ("terms",)
    _displays = CategoryDisplays
    data: CategoryDisplays

    @staticmethod
    def applies(regression: Regression) -> bool:
        return regression.estimates.likelihood.models_categories

    def __init__(self, regression: Regression, options: PlotOptions, labels: PlotLabels) -> None:
        super().__init__(regression, options, labels)
        self.looks = _looks(self.data.groups, regression, labels)

    def describe(self) -> list[Message]:
        said = [Message("{name}: the fitted probability of each category.", name=self.labels.response)]
        for panel in self.data.panels:
            for look, curve in zip(self.looks, panel.curves, strict=True):
                if (known := ~np.isnan(curve.mean)).any():
                    said.append(self._category_trend(look.name, panel, panel.grid[known], curve.mean[known]))
        return said + self._caption()

    def _draw_curves(self, axes: Axes, panel: EffectDisplay, origin: float) -> None:
        for place, (look, curve) in enumerate(zip(self.looks, panel.curves, strict=True)):
            draw_curve(axes, panel.grid + origin, curve, look.color, look.dashes, shade=0.13)
            if panel.shares is not None:
                _draw_shares(axes, panel.shares[0] + origin, panel.shares[place + 1], look)

    def _draw_levels(self, axes: Axes, panel: EffectDisplay) -> None:
        width = 0.8 / len(self.looks)
        for place, (look, curve) in enumerate(zip(self.looks, panel.curves, strict=True)):
            shift = width * (place - (len(self.looks) - 1) / 2)
            x = places_of(panel, panel.grid) + shift
            draw_estimates(axes, x, curve, look.color, look.marker, mfc=look.color, ms=4)
            if panel.shares is not None:
                x = places_of(panel, panel.shares[0]) + shift + 0.35 * width
                _draw_shares(axes, x, panel.shares[place + 1], look)

    def _draw_ranked_levels(self, axes: Axes, panel: EffectDisplay) -> None:
        """By the last category's probability."""
        for look, curve in zip(self.looks, panel.curves, strict=True):
            draw_curve(axes, *ranked(curve, panel.curves[-1].mean), look.color, look.dashes, shade=0.13)

    def _limits(self, all_axes: list[Axes]) -> tuple[float, float]:
        top = min(max(axes.get_ylim()[1] for axes in all_axes), 1.03)
        return -0.03 * top, top

    def _legend(self) -> list[tuple[Any, Message | str]]:
        has_lines = not all(map(has_marks, self.data.panels))
        return [(look.handle(has_lines), look.name) for look in self.looks]

    def _caption(self) -> list[Message]:
        said = [
            Message("Bands and bars are {level}% confidence intervals.", level=confidence())
        ] * self.has_intervals
        if self._has_shares:
            said.append(Message("Hollow marks are the observed shares in groups of rows."))
        return said + self._held_caption(self._has_shares) + _merging(self.data.groups)

    def _category_trend(
        self, category: Message | str, panel: EffectDisplay, grid: Array, mean: Array
    ) -> Message:
        low, high = int(mean.argmin()), int(mean.argmax())
        if not panel.covariate.name:
            return Message(
                'The probability of "{category}" is {mean}.', category=category, mean=brief(mean[0])
            )
        return Message(
            'The probability of "{category}" is lowest ({low}) where {name} is {first}, and highest ({high}) '
            "where it is {last}.",
            category=category,
            name=self.labels.name(panel.covariate.name),
            first=self._value(panel.covariate, grid[low]),
            last=self._value(panel.covariate, grid[high]),
            low=brief(mean[low]),
            high=brief(mean[high]),
        )


def _draw_shares(axes: Axes, x: Array, shares: Array, look: Look) -> None:
    axes.plot(x, shares, look.marker, color=look.color, mfc="white", mew=1.1, ms=4.5, gid="shares")


class _CategoryClassificationChart(Chart):
    takes = ("data",)
    applies = staticmethod(CategoryFitChart.applies)

    def __init__(self, regression: Regression, options: PlotOptions, labels: PlotLabels) -> None:
        groups = CategoryGroups.of(regression)
        if options.data is None:
            found = classification_by_group(regression, groups)
        else:
            found = new_classification_by_group(regression.estimates, options.data, groups)
        self.data = list(zip(_looks(groups, regression, labels), found, strict=True))
        self.caption, self.source = [_AGAINST_THE_REST, *_merging(groups)], rows_caption(options)

    @property
    def _occurring(self) -> list[tuple[Look, Classification]]:
        """New rows may lack a category."""
        require_both_outcomes([own for _, own in self.data])
        return [(look, own) for look, own in self.data if not np.isnan(own.auc)]


class CategoryRocChart(_CategoryClassificationChart):
    """An ROC curve for each category."""

    def draw(self, canvas: Canvas) -> None:
        (axes,) = canvas.open(_SQUARE)
        axes.plot([0, 1], [0, 1], **GUIDE)
        entries = []
        for (look, own), area in zip(self._occurring, self._areas(), strict=True):
            false, true = own.false_positive_rate, own.true_positive_rate
            entries.append(
                (axes.plot(false, true, color=look.color, ls=look.dashes, lw=1.8, gid="roc")[0], area)
            )
        axes.legend(
            [line for line, _ in entries],
            [f" {canvas.say(area)}" for _, area in entries],
            title="AUC",
            loc="lower right",
            fontsize=9,
            frameon=False,
            handlelength=3,
        )
        label_roc(canvas, axes)
        canvas.finish([*self.caption, Message("Guessing gives the diagonal."), self.source])

    def describe(self) -> list[Message]:
        opening = Message(
            "An ROC curve for each category. Guessing gives an area of 0.5 under it and a perfect ranking 1. "
            "The areas are {areas}.",
            areas=self._areas(),
        )
        return [opening, *self.caption, self.source]

    def _areas(self) -> list[Message]:
        return [
            Message("{name}: {figures}", name=look.name, figures=f"{own.auc:.3f}")
            for look, own in self._occurring
        ]


class CategoryCalibrationChart(_CategoryClassificationChart):
    """Each category's observed share against its fitted probability, in a panel of its own."""

    def draw(self, canvas: Canvas) -> None:
        columns = 2 if len(self.data) in (2, 4) else 4 if len(self.data) > 6 else 3
        size = (0.4 + 2.7 * columns, 2.8 * -(-len(self.data) // columns))
        for axes, (look, own) in zip(canvas.open(size, len(self.data), columns), self.data, strict=True):
            draw_calibration(canvas, axes, own.calibration, look.name, look.color)
        canvas.finish([*self.caption, calibration_caption(), self.source])

    def describe(self) -> list[Message]:
        said = (
            Message("{name}: {figures}", name=look.name, figures=widest_gap(own.calibration))
            for look, own in self.data
        )
        return [*said, *self.caption]


class CategoryLiftChart(_CategoryClassificationChart):
    """A lift curve for each category."""

    is_routine = False

    def draw(self, canvas: Canvas) -> None:
        occurring, entries = self._occurring, []
        (axes,) = canvas.open((6.4, 4.4))
        for look, own in occurring:
            lift = own.lift.at(LIFT_SHARES).lift
            (line,) = axes.plot(LIFT_SHARES, lift, color=look.color, ls=look.dashes, lw=1.8, gid="lift")
            entries.append((line, f" {canvas.say(look.name)}"))
        label_lift(canvas, axes)
        canvas.legend(entries)
        canvas.finish([*self.caption, LIFT_CAPTION, self.source])

    def describe(self) -> list[Message]:
        said = (
            Message("{name}: {figures}", name=look.name, figures=top_tenth(own))
            for look, own in self._occurring
        )
        return [LIFT_CAPTION, *said, *self.caption, self.source]
