"""The caterpillar plot: each group's effect with its interval, in rising order."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from kaiki.design.design import INTERCEPT
from kaiki.diagnostics.group_displays import MOST_GROUPS_SHOWN, RankedEffects, ranked_effects
from kaiki.errors import KaikiError
from kaiki.messages import Message
from kaiki.present.confidence import confidence
from kaiki.present.numerals import whole
from kaiki.present.plots.canvas import BLUE, GUIDE, INK, Canvas, Chart, Subject, model_of
from kaiki.present.plots.lettering import brief, shorten
from kaiki.present.plots.marks import ENDS, MARKER, columns_for
from kaiki.present.plots.options import PlotLabels, PlotOptions

MOST_NAMED_GROUPS = 50


class GroupsChart(Chart):
    """A panel for each effect of each grouping."""

    takes = ("terms",)
    needs_rows = False

    @staticmethod
    def applies(subject: Subject) -> bool:
        return bool(model_of(subject).design.groupings)

    @staticmethod
    def obstacle(subject: Subject) -> Message | None:
        return Message("This model has no groups, as y ~ x | g and y ~ x + (1 | g) have.")

    def __init__(self, subject: Subject, options: PlotOptions, labels: PlotLabels) -> None:
        model = model_of(subject)
        self.labels, self.panels = labels, _chosen(ranked_effects(model), options)
        self.is_mixed, self.link = model.is_mixed, model.likelihood.link.name
        #: The absorbed effects that hold the intercept, and so are no differences from anything.
        self.uncentred = None if model.is_mixed else model.design.written_groupings[0].label

    def draw(self, canvas: Canvas) -> None:
        count = len(self.panels)
        columns = columns_for(count)
        height = 0.9 + 0.16 * max(
            12, *(own.size if own.size <= MOST_NAMED_GROUPS else 20 for own in self.panels)
        )
        all_axes = canvas.open((3.6 + 2.2 * columns, height * -(-count // columns)), count, columns)
        for axes, panel in zip(all_axes, self.panels, strict=True):
            if panel.grouping != self.uncentred:
                axes.axvline(0, **GUIDE)
            is_named = panel.size <= MOST_NAMED_GROUPS
            (self._draw_named if is_named else _draw_ranked)(axes, panel)
            axes.locator_params("x", nbins=8 - columns)
            rank = "" if is_named else Message("Rank among {count} groups", count=whole(panel.size))
            canvas.label(axes, self._measure(panel), rank, shorten(self.labels.name(panel.grouping), 30))
        canvas.finish(self._caption())

    def describe(self) -> list[Message]:
        said = (
            Message(
                '{name}, {measure}: from {low} in "{first}" to {high} in "{last}", among {count} groups.',
                name=self.labels.name(panel.grouping),
                measure=self._measure(panel),
                low=brief(panel.curve.mean[0]),
                high=brief(panel.curve.mean[-1]),
                first=self.labels.level(panel.grouping, panel.names[0]),
                last=self.labels.level(panel.grouping, panel.names[-1]),
                count=whole(panel.size),
            )
            for panel in self.panels
        )
        return [*said, *self._caption()]

    def _draw_named(self, axes: Axes, panel: RankedEffects) -> None:
        curve, ranks = panel.curve, panel.ranks
        axes.hlines(ranks, curve.low, curve.high, BLUE, lw=1.4, gid="band")
        axes.plot(np.append(curve.low, curve.high), np.tile(ranks, 2), marker="|", color=BLUE, **ENDS)
        axes.plot(curve.mean, ranks, marker="o", color=BLUE, gid="estimate", **MARKER)
        axes.set_yticks(ranks, [shorten(self.labels.level(panel.grouping, name), 18) for name in panel.names])
        axes.set_ylim(0.3, panel.size + 0.7)
        axes.tick_params("y", length=0)

    def _measure(self, panel: RankedEffects) -> Message:
        if panel.effect == INTERCEPT:
            return Message("Effect on the intercept") if self.is_mixed else Message("Absorbed effect")
        return Message("Effect on {name}", name=shorten(self.labels.coefficients([panel.effect])[0], 22))

    def _caption(self) -> list[Message]:
        if self.is_mixed:
            said = [Message("Each group's predicted difference from a typical group.")]
        elif any(panel.grouping != self.uncentred for panel in self.panels):
            said = [
                Message(
                    "The effects of {name} hold the intercept. "
                    "The others are differences from their first level.",
                    name=shorten(self.labels.name(str(self.uncentred)), 30),
                )
            ]
        else:
            said = [Message("Each effect is its group's intercept.")]
        if any(np.isfinite(panel.curve.low).any() for panel in self.panels):
            said.append(Message("Bars are {level}% intervals.", level=confidence()))
        else:
            said.append(
                Message("They have no intervals under robust errors, or if the groups are not connected.")
            )
        if self.link != "identity":
            said.append(Message("The effects are on the {link} scale.", link=self.link))
        if any(panel.size > MOST_GROUPS_SHOWN for panel in self.panels):
            said.append(
                Message(
                    "Of more than {count} groups, that many are shown, "
                    "evenly spaced from the lowest to the highest.",
                    count=MOST_GROUPS_SHOWN,
                )
            )
        return said


def _draw_ranked(axes: Axes, panel: RankedEffects) -> None:
    curve = panel.curve
    axes.hlines(panel.ranks, curve.low, curve.high, BLUE, lw=0.8, alpha=0.45, gid="band")
    axes.plot(curve.mean, panel.ranks, "o", color=INK, ms=2, gid="estimate")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.margins(y=0.02)


def _chosen(panels: list[RankedEffects], options: PlotOptions) -> list[RankedEffects]:
    """`terms=` names groupings, effects, or both."""
    terms = options.terms
    names = [] if terms is None else list(terms) if isinstance(terms, list | tuple) else [terms]
    groupings, effects = [own.grouping for own in panels], [own.effect for own in panels]
    wanted = [[name for name in names if name in known] or known for known in (groupings, effects)]
    chosen = [own for own in panels if own.grouping in wanted[0] and own.effect in wanted[1]]
    if not chosen or any(name not in groupings + effects for name in names):
        known = list(dict.fromkeys(groupings + effects))
        raise KaikiError("terms= has {names}, and this plot can show: {known}.", names=names, known=known)
    return chosen
