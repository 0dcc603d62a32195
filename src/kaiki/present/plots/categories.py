"""The plots of a response with categories, in which each category has a colour."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kaiki.data.table import Array
from kaiki.diagnostics.category_displays import CategoryDisplays
from kaiki.diagnostics.category_groups import CategoryGroups
from kaiki.diagnostics.classification import classification_by_group
from kaiki.diagnostics.effect_displays import EffectDisplay
from kaiki.estimation.records import Regression
from kaiki.messages import Message
from kaiki.present.plots.canvas import DASHES, GUIDE, INK, MARKERS, PALETTE, Canvas, Chart
from kaiki.present.plots.classification import (
    CALIBRATION_CAPTION,
    OWN_ROWS,
    draw_calibration,
    label_roc,
    widest_gap,
)
from kaiki.present.plots.fit import FitChart, draw_curve, ranked, value_text
from kaiki.present.plots.lettering import brief, shorten

_SQUARE = (5.6, 5.6)
_AGAINST_THE_REST = Message("Each category is set against all the others.")


class Look(NamedTuple):
    """How one group of categories is drawn. Dashes and markers tell them apart without colour."""

    name: Message | str
    color: Any
    dashes: Any
    marker: str

    @property
    def handle(self) -> Line2D:
        return Line2D([], [], color=self.color, linestyle=self.dashes, marker=self.marker, lw=1.8, ms=5)


def _looks(groups: CategoryGroups, regression: Regression) -> list[Look]:
    """Ordered categories run from dark to light, on a scale that survives colour blindness and grey print."""
    colors: Any = (*PALETTE, INK)
    if regression.estimates.likelihood.is_ordered:
        colors = map(tuple, colormaps["plasma"](np.linspace(0, 0.84, len(groups.names))))
    names = (shorten(name, 24) if isinstance(name, str) else name for name in groups.names)
    return list(map(Look, names, colors, DASHES, MARKERS))


def _merging(groups: CategoryGroups) -> list[Message]:
    shown, count = groups.members.shape
    said = Message("The {count} categories are shown in {shown} groups.", count=count, shown=shown)
    return [said] if groups.are_merged else []


class CategoryFitChart(FitChart):
    """Each category's probability along each covariate, with the observed shares."""

    data: CategoryDisplays

    @staticmethod
    def applies(regression: Regression) -> bool:
        return regression.estimates.likelihood.models_categories

    def __init__(self, regression: Regression) -> None:
        self.data, self.name = CategoryDisplays(regression), regression.estimates.design.response_label
        self.response = Message("Probability of {name}", name=shorten(self.name, 24))
        self.looks = _looks(self.data.groups, regression)

    def describe(self) -> list[Message]:
        said = [Message("{name}: the fitted probability of each category.", name=self.name)]
        for panel in self.data.panels:
            for look, curve in zip(self.looks, panel.curves, strict=True):
                if (known := ~np.isnan(curve.mean)).any():
                    said.append(_trend(look.name, panel, panel.grid[known], curve.mean[known]))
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
            axes.vlines(panel.grid + shift, curve.low, curve.high, [look.color], lw=1.8, gid="band")
            axes.plot(panel.grid + shift, curve.mean, look.marker, color=look.color, ms=5.5, gid="mean")
            if panel.shares is not None:
                _draw_shares(axes, panel.shares[0] + shift + 0.35 * width, panel.shares[place + 1], look)

    def _draw_ranked_levels(self, axes: Axes, panel: EffectDisplay) -> None:
        """By the last category's probability."""
        for look, curve in zip(self.looks, panel.curves, strict=True):
            draw_curve(axes, *ranked(curve, panel.curves[-1].mean), look.color, look.dashes, shade=0.13)

    def _limits(self, all_axes: list[Axes]) -> tuple[float, float]:
        top = min(max(axes.get_ylim()[1] for axes in all_axes), 1.03)
        return -0.03 * top, top

    def _legend(self) -> list[tuple[Any, Message | str]]:
        return [(look.handle, look.name) for look in self.looks]

    def _caption(self) -> list[Message]:
        said = [Message("Bands and bars are 95% confidence intervals.")]
        if self._has_shares:
            said.append(Message("Hollow marks are the observed shares in groups of rows."))
        return said + self._held_caption(self._has_shares) + _merging(self.data.groups)


def _draw_shares(axes: Axes, x: Array, shares: Array, look: Look) -> None:
    axes.plot(x, shares, look.marker, color=look.color, mfc="white", mew=1.1, ms=4.5, gid="shares")


def _trend(category: Message | str, panel: EffectDisplay, grid: Array, mean: Array) -> Message:
    low, high = int(mean.argmin()), int(mean.argmax())
    if not panel.covariate.name:
        return Message('The probability of "{category}" is {mean}.', category=category, mean=brief(mean[0]))
    return Message(
        'The probability of "{category}" is lowest ({low}) where {name} is {first}, and highest ({high}) '
        "where it is {last}.",
        category=category,
        name=panel.covariate.name,
        first=value_text(panel.covariate, grid[low]),
        last=value_text(panel.covariate, grid[high]),
        low=brief(mean[low]),
        high=brief(mean[high]),
    )


class _CategoryClassificationChart(Chart):
    applies = staticmethod(CategoryFitChart.applies)

    def __init__(self, regression: Regression) -> None:
        groups = CategoryGroups.of(regression)
        self.data = list(
            zip(_looks(groups, regression), classification_by_group(regression, groups), strict=True)
        )
        self.caption = [_AGAINST_THE_REST, *_merging(groups)]


class CategoryRocChart(_CategoryClassificationChart):
    """An ROC curve for each category."""

    def draw(self, canvas: Canvas) -> None:
        (axes,) = canvas.open(_SQUARE)
        axes.plot([0, 1], [0, 1], **GUIDE)
        entries = []
        for (look, own), area in zip(self.data, self._areas(), strict=True):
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
        canvas.finish([*self.caption, Message("Guessing gives the diagonal."), OWN_ROWS])

    def describe(self) -> list[Message]:
        opening = Message(
            "An ROC curve for each category. Guessing gives an area of 0.5 under it and a perfect ranking 1. "
            "The areas are {areas}.",
            areas=self._areas(),
        )
        return [opening, *self.caption, OWN_ROWS]

    def _areas(self) -> list[Message]:
        return [
            Message("{name}: {figures}", name=look.name, figures=f"{own.auc:.3f}") for look, own in self.data
        ]


class CategoryCalibrationChart(_CategoryClassificationChart):
    """Each category's observed share against its fitted probability, in a panel of its own."""

    def draw(self, canvas: Canvas) -> None:
        columns = 2 if len(self.data) in (2, 4) else 4 if len(self.data) > 6 else 3
        size = (0.4 + 2.7 * columns, 2.8 * -(-len(self.data) // columns))
        for axes, (look, own) in zip(canvas.open(size, len(self.data), columns), self.data, strict=True):
            draw_calibration(canvas, axes, own.calibration, look.name, look.color)
        canvas.finish([*self.caption, CALIBRATION_CAPTION])

    def describe(self) -> list[Message]:
        said = (
            Message("{name}: {figures}", name=look.name, figures=widest_gap(own.calibration))
            for look, own in self.data
        )
        return [*said, *self.caption]
