"""The hanging rootogram of a model for counts."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from kaiki.diagnostics.counts import count_frequencies, has_count_distribution
from kaiki.estimation.records import Regression
from kaiki.messages import Message
from kaiki.present.plots.canvas import INK, SKY, VERMILION, Canvas, Chart
from kaiki.present.plots.lettering import brief, shorten
from kaiki.present.plots.options import PlotLabels, PlotOptions


class RootogramChart(Chart):
    """Each count's bar, √observed long, hangs from √expected. Under the model it ends near zero."""

    @staticmethod
    def applies(regression: Regression) -> bool:
        return has_count_distribution(regression)

    def __init__(self, regression: Regression, options: PlotOptions, labels: PlotLabels) -> None:
        self.data, self.response = count_frequencies(regression), labels.response

    def draw(self, canvas: Canvas) -> None:
        (axes,) = canvas.open((6.4, 4.2))
        data = self.data
        x, observed, expected = (
            data.counts + (data.width - 1) / 2,
            np.sqrt(data.observed),
            np.sqrt(data.expected),
        )
        axes.use_sticky_edges = False
        bars = axes.bar(x, observed, 0.85 * data.width, expected - observed, color=SKY, lw=0)
        (line,) = axes.plot(x, expected, "o-", color=VERMILION, ms=3.5, lw=1.5, gid="expected")
        axes.axhline(0, color=INK, lw=0.9)
        axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True))
        axes.set_xlim(x[0] - data.width * 0.9, x[-1] + data.width * 0.9)
        axes.grid(False, axis="x")
        canvas.label(axes, shorten(self.response, 60), Message("√frequency"))
        canvas.legend([(bars, Message("Observed frequency")), (line, Message("Expected frequency"))])
        canvas.finish(self._caption())

    def describe(self) -> list[Message]:
        opening = Message(
            "A rootogram of {response}: how often each count occurs, against how often the model expects it. "
            "There are {observed} zeros, and {expected} are expected.",
            response=self.response,
            observed=brief(self.data.observed_zeros),
            expected=brief(self.data.expected_zeros),
        )
        return [opening, *self._caption()]

    def _caption(self) -> list[Message]:
        said = [
            Message(
                "The bars hang from the expected frequencies. One that ends below zero is a count that "
                "occurs more often than the model expects; one that ends above, less often."
            ),
            Message("The last bar takes all counts from {count} up.", count=brief(self.data.counts[-1])),
        ]
        if self.data.width > 1:
            said.append(Message("Each of the others spans {width} counts.", width=brief(self.data.width)))
        return said
