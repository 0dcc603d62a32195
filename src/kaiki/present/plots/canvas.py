"""The figure that a chart is drawn on, and the look that all charts share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from io import BytesIO
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from rich.cells import cell_len

from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates, Regression
from kaiki.messages import Message
from kaiki.present.document import sentences
from kaiki.present.plots.lettering import dress, font_families, wrap
from kaiki.present.plots.options import PlotLabels, PlotOptions
from kaiki.present.plots.views import views_in_use

# Okabe and Ito's colours, which stay apart under each common kind of colour blindness.
BLUE, VERMILION, ORANGE, SKY = "#0072B2", "#D55E00", "#E69F00", "#56B4E9"
PALETTE = BLUE, VERMILION, "#009E73", "#CC79A7", ORANGE, SKY
INK, GREY, FAINT = "#222222", "#666666", "#E8E8E8"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": (0, (4, 3))}
SMALL = 8.5
#: An axis cannot reach ratios beyond about 1e±40 and still show the others.
LARGEST_LOG = 90
DASHES = ("-", "--", "-.", ":", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (2, 2)))
MARKERS = "osD^vPX"

_CELLS_PER_INCH = 15

#: What is plotted: a fit, or a model without its rows.
Subject: TypeAlias = Regression | Estimates


def model_of(subject: Subject) -> Estimates:
    return subject.estimates if isinstance(subject, Regression) else subject


class NotebookFigure(Figure):
    """A figure that a notebook shows though pyplot does not know of it."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return to_png(self), {"width": round(100 * self.get_figwidth())}


def to_png(figure: Figure) -> bytes:
    """The figure as a PNG image, sharp enough for print."""
    image = BytesIO()
    figure.savefig(
        image, format="png", dpi=150, metadata={"Software": None}, pil_kwargs={"compress_level": 3}
    )
    return image.getvalue()


class Canvas:
    """A new figure or the user's own axes, and the language to write on it in."""

    figure: Figure

    def __init__(self, ax: Any, lang: str) -> None:
        self.lang = lang
        self._own = ax is None
        self._axes: list[Axes] = [] if ax is None else list(np.ravel(ax))
        if not all(isinstance(axes, Axes) for axes in self._axes):
            raise KaikiError("ax= takes Matplotlib axes, such as those from plt.subplots().")
        self._users_texts = {text: text.get_text() for axes in self._axes for text in axes.findobj(Text)}
        self._views = views_in_use(self._axes)

    def open(self, size: tuple[float, float], count: int = 1, columns: int = 1) -> list[Axes]:
        """The panels. `size` is in inches, and does not count the caption."""
        if self._own:
            self.figure = NotebookFigure(size, layout=ConstrainedLayoutEngine(h_pad=0.07, w_pad=0.09))
            rows = -(-count // columns)
            self._axes = [self.figure.add_subplot(rows, columns, place + 1) for place in range(count)]
        elif len(self._axes) == count:
            self.figure = self._axes[0].figure.figure
        else:
            raise KaikiError(
                "This plot has {count} {count:panel|panels}, and ax= has {given}. Give an Axes for each, "
                "or none.",
                count=count,
                given=len(self._axes),
            )
        for view in self._views:
            view.release()
        for axes in self._axes:
            _style(axes)
        return self._axes

    def say(self, text: Message | str) -> str:
        """A message in the canvas's language."""
        return text.render(self.lang) if isinstance(text, Message) else text

    def label(self, axes: Axes, x: Message | str, y: Message | str, title: Message | str = "") -> None:
        """Name a panel and its axes."""
        axes.set_xlabel(self.say(x), fontsize=10, color=INK)
        axes.set_ylabel(self.say(y), fontsize=10, color=INK)
        if title:
            axes.set_title(self.say(title), loc="left", fontsize=11, color=INK)

    def legend(self, entries: Sequence[tuple[Any, Message | str]]) -> None:
        """One key for all the panels."""
        handles, labels = [handle for handle, _ in entries], [self.say(label) for _, label in entries]
        style: dict[str, Any] = {"fontsize": SMALL, "frameon": False}
        if self._own:
            room = int(self.figure.get_figwidth() * _CELLS_PER_INCH)
            widths = [cell_len(label) + 9 for label in labels]
            columns = len(labels) if sum(widths) < room else max(room // max(widths), 3)
            self.figure.legend(handles, labels, loc="outside upper center", ncols=columns, **style)
        else:
            self._axes[0].legend(handles, labels, **style)

    def finish(self, caption: Sequence[Message] = ()) -> None:
        """Write the caption below the panels, and fix the font of all that was written."""
        for view in self._views:
            view.keep_in_sight()
        if caption:
            self._write_caption(self.say(sentences(*caption)))
        owners: Sequence[Artist] = [self.figure] if self._own else self._axes
        for text in (text for owner in owners for text in owner.findobj(Text)):
            if text.get_text() != self._users_texts.get(text, ""):
                dress(text)
            elif not text.get_text():
                text.set_usetex(False)  # ticks get their text when they are drawn, and new ones copy these

    def _write_caption(self, caption: str) -> None:
        style: dict[str, Any] = {"fontsize": SMALL, "color": GREY, "ha": "left", "linespacing": 1.4}
        width, height = self.figure.get_size_inches()
        if self._own:
            caption = wrap(caption, int(width * _CELLS_PER_INCH))
            self.figure.set_figheight(height + 0.17 * (caption.count("\n") + 1))
            self.figure.supxlabel(caption, x=0.015, **style)
        else:
            axes = self._axes[-1]
            caption = wrap(caption, int(axes.bbox.width / self.figure.dpi * _CELLS_PER_INCH))
            below = (axes.transAxes, axes.xaxis.label)
            axes.annotate(caption, (0, 0), (0, -6), below, "offset points", va="top", **style)


class Chart(ABC):
    """The numbers of one kind of plot. It keeps no reference to the regression."""

    #: The options that it has a use for, besides `labels`. Any other is refused.
    takes: ClassVar[tuple[str, ...]] = ()
    #: Whether a report shows it unasked.
    is_routine: ClassVar[bool] = True
    #: If not, its methods take any `Subject`.
    needs_rows: ClassVar[bool] = True

    @staticmethod
    @abstractmethod
    def applies(regression: Regression, /) -> bool:
        """Whether the plot makes sense for this fit."""

    @staticmethod
    def obstacle(regression: Regression, /) -> Message | None:
        """Why statistics does not define the plot, where a user might expect it."""
        return None

    @abstractmethod
    def __init__(self, regression: Regression, options: PlotOptions, labels: PlotLabels) -> None: ...

    @abstractmethod
    def draw(self, canvas: Canvas) -> None: ...

    @abstractmethod
    def describe(self) -> list[Message]: ...


def log_axis(axes: Axes, which: Literal["x", "y"], low: float, high: float) -> None:
    """A logarithmic axis with plain numbers, as many as suit values from `low` to `high`."""
    axes.set(**{f"{which}scale": "log"})
    axis, decades = getattr(axes, f"{which}axis"), np.log10(high) - np.log10(low)
    if decades < 0.8:
        axis.set_major_locator(ticker.MaxNLocator(8, steps=[1, 2, 5, 10]))
    else:
        steps = (1, 2, 5) if decades < 1.7 else (1, 3) if decades < 2.5 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=6))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
    axis.set_minor_locator(ticker.NullLocator())


def _style(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(labelsize=9, color=GREY, labelcolor=INK)
    axes.tick_params(labelfontfamily=font_families())
    axes.grid(color=FAINT, linewidth=0.6)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(formatter := axis.get_major_formatter(), ticker.ScalarFormatter):
            formatter.set_useOffset(False)
            formatter.set_useMathText(False)
            formatter.set_usetex(False)
            formatter.set_powerlimits((-5, 12))
            axis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10]))
