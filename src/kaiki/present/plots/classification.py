"""The ROC curve, the calibration and the lift of a binomial fit, on its own rows or on new ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from kaiki.diagnostics.classification import (
    Calibration,
    Classification,
    classification,
    new_classification,
)
from kaiki.diagnostics.effect_displays import Curve
from kaiki.errors import KaikiError
from kaiki.estimation.records import Regression
from kaiki.messages import Message
from kaiki.present.confidence import confidence
from kaiki.present.plots.canvas import BLUE, GUIDE, INK, Canvas, Chart
from kaiki.present.plots.lettering import brief
from kaiki.present.plots.marks import draw_estimates
from kaiki.present.plots.options import PlotLabels, PlotOptions

_SQUARE = (5.0, 4.8)
#: The lift of fewer rows than the first of these is mostly noise.
LIFT_SHARES = np.arange(2, 101) / 100
LIFT_CAPTION = Message(
    "Lift is the rate of events in the rows taken, over that in all rows. Guessing gives 1."
)


class _ClassificationChart(Chart):
    takes = ("data",)

    @staticmethod
    def applies(regression: Regression) -> bool:
        return regression.estimates.likelihood.models_events and 0 < regression.rows.totals.y_mean < 1

    def __init__(self, regression: Regression, options: PlotOptions, labels: PlotLabels) -> None:
        rows, self.source = options.data, rows_caption(options)
        self.data = (
            classification(regression) if rows is None else new_classification(regression.estimates, rows)
        )


class RocChart(_ClassificationChart):
    """The share of events caught against the share of false alarms, over every threshold."""

    def draw(self, canvas: Canvas) -> None:
        require_both_outcomes([self.data])
        (axes,) = canvas.open(_SQUARE)
        false, true = self.data.false_positive_rate, self.data.true_positive_rate
        axes.plot([0, 1], [0, 1], **GUIDE)
        axes.fill_between(false, true, color=BLUE, alpha=0.1, lw=0)
        axes.plot(false, true, color=BLUE, lw=2, gid="roc")
        axes.text(0.96, 0.05, f"AUC = {self.data.auc:.3f}", ha="right", fontsize=12, color=INK)
        label_roc(canvas, axes)
        canvas.finish([Message("Guessing gives the diagonal."), self.source])

    def describe(self) -> list[Message]:
        opening = Message(
            "The ROC curve. The area under it is {auc}, where guessing gives 0.5 and a perfect ranking 1.",
            auc=f"{self.data.auc:.3f}",
        )
        return [opening, self.source]


class CalibrationChart(_ClassificationChart):
    """The observed share of events against the fitted probability."""

    def draw(self, canvas: Canvas) -> None:
        (axes,) = canvas.open(_SQUARE)
        draw_calibration(canvas, axes, self.data.calibration, Message("Calibration"), BLUE)
        canvas.finish([calibration_caption(), self.source])

    def describe(self) -> list[Message]:
        return [widest_gap(self.data.calibration)]


class LiftChart(_ClassificationChart):
    """How much commoner events are among the rows with the highest probabilities."""

    is_routine = False

    def draw(self, canvas: Canvas) -> None:
        require_both_outcomes([self.data])
        (axes,) = canvas.open((6.0, 4.2))
        axes.plot(LIFT_SHARES, self.data.lift.at(LIFT_SHARES).lift, color=BLUE, lw=2, gid="lift")
        label_lift(canvas, axes)
        canvas.finish(self.describe())

    def describe(self) -> list[Message]:
        return [LIFT_CAPTION, top_tenth(self.data), self.source]


def rows_caption(options: PlotOptions) -> Message:
    """Which rows were scored."""
    if options.data is None:
        return Message("These are the rows that the model was fitted on, so it may do worse on new ones.")
    return Message("These rows were given separately from the fit.")


def require_both_outcomes(found: Sequence[Classification]) -> None:
    if all(np.isnan(own.auc) for own in found):
        raise KaikiError("Every row of data= has the same response, so there is nothing to tell apart.")


def label_roc(canvas: Canvas, axes: Axes) -> None:
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    canvas.label(
        axes,
        Message("False positive rate (1 − specificity)"),
        Message("True positive rate (sensitivity)"),
        Message("ROC curve"),
    )


def label_lift(canvas: Canvas, axes: Axes) -> None:
    axes.axhline(1, **GUIDE)
    axes.set(xlim=(0, 1.01), ylim=(0, 1.05 * axes.get_ylim()[1]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    canvas.label(axes, Message("Share of rows taken, from the highest probability down"), Message("Lift"))


def top_tenth(found: Classification) -> Message:
    gain = found.lift.at(np.array([0.1])).gain[0]
    return Message("The top 10% of the rows hold {share}% of the events.", share=f"{100 * gain:.0f}")


def draw_calibration(canvas: Canvas, axes: Axes, bins: Calibration, title: Message | str, color: Any) -> None:
    low, high = bins.limits
    top = min(1.1 * max(high.max(), bins.predicted.max()), 1.0)
    axes.plot([0, top], [0, top], **GUIDE)
    draw_estimates(axes, bins.predicted, Curve(bins.observed, low, high), color, gid="bins")
    axes.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    canvas.label(axes, Message("Fitted probability"), Message("Observed share"), title)


def widest_gap(bins: Calibration) -> Message:
    worst = np.abs(bins.observed - bins.predicted).argmax()
    return Message(
        "The observed share of events against the fitted probability, "
        "in {count} {count:group|groups} of rows. "
        "The widest gap is a share of {observed} where {predicted} was fitted.",
        count=len(bins.size),
        observed=brief(bins.observed[worst]),
        predicted=brief(bins.predicted[worst]),
    )


def calibration_caption() -> Message:
    return Message(
        "Rows are grouped by fitted probability; bars are {level}% intervals. "
        "Points near the diagonal mean that the probabilities come true.",
        level=confidence(),
    )
