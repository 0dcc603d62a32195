"""A penalized fit along its strengths: the held-out deviance, and the coefficients."""

import numpy as np
from matplotlib.axes import Axes

from kaiki.estimation.records import Regression
from kaiki.inference.shrinkage import chosen_place, chosen_point, standardized_path
from kaiki.messages import Message
from kaiki.present.numerals import short, whole
from kaiki.present.penalty import COLUMNS_KEPT, HELD_OUT, STRENGTH
from kaiki.present.plots.canvas import (
    BLUE,
    DASHES,
    GREY,
    GUIDE,
    PALETTE,
    SKY,
    SMALL,
    Canvas,
    Chart,
    Subject,
    log_axis,
    model_of,
)
from kaiki.present.plots.lettering import brief, shorten
from kaiki.present.plots.options import PlotLabels, PlotOptions

_MOST_PATHS = 200


class PathChart(Chart):
    """A saved model has not kept the coefficients along its path, so their number stands in."""

    needs_rows = False

    @staticmethod
    def applies(subject: Subject) -> bool:
        return PathChart.obstacle(subject) is None

    @staticmethod
    def obstacle(subject: Subject) -> Message | None:
        if not (path := model_of(subject).path):
            return Message('Only a penalized fit, such as one with penalty="lasso", has a path.')
        return Message("A single given strength has no path.") if len(path.strengths) < 2 else None

    def __init__(self, subject: Subject, options: PlotOptions, labels: PlotLabels) -> None:
        model = model_of(subject)
        assert model.path
        self.path, self.paths, self.count = model.path, None, 0
        if isinstance(subject, Regression) and (sizes := standardized_path(subject)) is not None:
            at_choice, largest = np.abs(sizes[chosen_place(self.path)]), np.abs(sizes).max(axis=0)
            self.count = int(np.count_nonzero(largest))
            order = np.lexsort((-largest, -at_choice))[: min(self.count, _MOST_PATHS)]
            self.paths = sizes[:, order]
            self.names = labels.coefficients([model.names[place] for place in order[: len(PALETTE)]])

    def draw(self, canvas: Canvas) -> None:
        path, (left, right) = self.path, canvas.open((9.2, 4.0), 2, 2)
        x, mean, error = path.strengths, path.cv_deviance, path.cv_error
        left.vlines(x, mean - error, mean + error, SKY, lw=1, gid="band")
        left.plot(x, mean, "o", color=BLUE, ms=3, gid="mean")
        canvas.label(left, STRENGTH, HELD_OUT)
        if self.paths is None:
            right.step(x, path.nonzero, where="mid", color=BLUE, gid="kept")
            most = max(path.nonzero.max(), 1)  # a ridge keeps every column, and would get a scale of tenths
            right.set_ylim(-0.05 * most, 1.05 * most)
            right.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
            canvas.label(right, STRENGTH, COLUMNS_KEPT)
        else:
            self._draw_coefficients(right)
            canvas.label(right, STRENGTH, Message("Coefficient per standard deviation"))
        for axes in (left, right):
            log_axis(axes, "x", x[-1], x[0])
            axes.axvline(path.strength, gid="chosen", **GUIDE)
        canvas.finish(self._caption())

    def describe(self) -> list[Message]:
        point = chosen_point(self.path)
        opening = Message(
            "The held-out mean deviance is {first} at the strongest penalty, {chosen} at the chosen one, "
            "and {last} at the weakest.",
            first=brief(self.path.cv_deviance[0]),
            chosen=brief(point.cv_deviance),
            last=brief(self.path.cv_deviance[-1]),
        )
        return [opening, *self._caption()]

    def _draw_coefficients(self, axes: Axes) -> None:
        assert self.paths is not None
        x = self.path.strengths
        for name, own, color, dashes in zip(self.names, self.paths.T, PALETTE, DASHES, strict=False):
            key = f" {shorten(name, 18)}"  # a legend would skip a name that starts with an underscore
            axes.plot(x, own, color=color, linestyle=dashes, lw=1.6, zorder=3, label=key, gid="path")
        axes.plot(x, self.paths[:, len(self.names) :], color=GREY, alpha=0.3, lw=0.7, gid="path")
        if self.names:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=SMALL)

    def _caption(self) -> list[Message]:
        point = chosen_point(self.path)
        said = Message(
            "Bars reach one standard error. The dashed line is the chosen strength, {strength}, "
            "which keeps {count} {count:column|columns}.",
            strength=short(point.strength),
            count=whole(point.nonzero),
        )
        if self.paths is None:
            absent = Message(
                "A saved model keeps only the coefficients at that strength, so the second panel counts the "
                "columns kept. For the coefficients' paths, fit the model again."
            )
            return [said, absent]
        some = Message(
            "Shown are the {shown} largest of {count} estimates.", shown=_MOST_PATHS, count=self.count
        )
        return [said, some] if self.count > _MOST_PATHS else [said]
