"""The ROC curve and the calibration of a binomial fit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kaiki.diagnostics.classification import Calibration, classification
from kaiki.estimation.records import Regression
from kaiki.messages import Message
from kaiki.present.plots.canvas import BLUE, GUIDE, INK, Canvas, Chart
from kaiki.present.plots.lettering import brief

_SQUARE = (5.0, 4.8)
OWN_ROWS = Message("These are the rows that the model was fitted on, so it may do worse on new ones.")
CALIBRATION_CAPTION = Message(
    "Rows are grouped by fitted probability; bars are 95% intervals. "
    "Points near the diagonal mean that the probabilities come true."
)


class _ClassificationChart(Chart):
    @staticmethod
    def applies(regression: Regression) -> bool:
        return regression.estimates.likelihood.models_events and 0 < regression.rows.totals.y_mean < 1

    def __init__(self, regression: Regression) -> None:
        self.data = classification(regression)


class RocChart(_ClassificationChart):
    """The share of events caught against the share of false alarms, over every threshold."""

    def draw(self, canvas: Canvas) -> None:
        (axes,) = canvas.open(_SQUARE)
        false, true = self.data.false_positive_rate, self.data.true_positive_rate
        axes.plot([0, 1], [0, 1], **GUIDE)
        axes.fill_between(false, true, color=BLUE, alpha=0.1, lw=0)
        axes.plot(false, true, color=BLUE, lw=2, gid="roc")
        axes.text(0.96, 0.05, f"AUC = {self.data.auc:.3f}", ha="right", fontsize=12, color=INK)
        label_roc(canvas, axes)
        canvas.finish([Message("Guessing gives the diagonal."), OWN_ROWS])

    def describe(self) -> list[Message]:
        opening = Message(
            "The ROC curve. The area under it is {auc}, where guessing gives 0.5 and a perfect ranking 1.",
            auc=f"{self.data.auc:.3f}",
        )
        return [opening, OWN_ROWS]


class CalibrationChart(_ClassificationChart):
    """The observed share of events against the fitted probability."""

    def draw(self, canvas: Canvas) -> None:
        (axes,) = canvas.open(_SQUARE)
        draw_calibration(canvas, axes, self.data.calibration, Message("Calibration"), BLUE)
        canvas.finish([CALIBRATION_CAPTION])

    def describe(self) -> list[Message]:
        return [widest_gap(self.data.calibration)]


def label_roc(canvas: Canvas, axes: Axes) -> None:
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    canvas.label(
        axes,
        Message("False positive rate (1 − specificity)"),
        Message("True positive rate (sensitivity)"),
        Message("ROC curve"),
    )


def draw_calibration(canvas: Canvas, axes: Axes, bins: Calibration, title: Message | str, color: Any) -> None:
    low, high = bins.limits
    top = min(1.1 * max(high.max(), bins.predicted.max()), 1.0)
    axes.plot([0, top], [0, top], **GUIDE)
    axes.vlines(bins.predicted, low, high, [color], lw=1.4, gid="band")
    axes.plot(bins.predicted, bins.observed, "o", color=color, mec="white", ms=7, gid="bins")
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
