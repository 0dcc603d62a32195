"""Reading a figure back: what was drawn, by the name that the chart gave it."""

import numpy as np
from matplotlib.text import Text


def drawn(axes, name):
    return [artist for artist in axes.get_children() if artist.get_gid() == name]


def line(axes, name="mean"):
    return drawn(axes, name)[0].get_xydata().T


def dots(axes, name="points"):
    return np.asarray(drawn(axes, name)[0].get_offsets()).T


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


def bars(axes, along=1):
    """The two ends of each upright bar, or with `along=0` of each level one. An empty bar is left out."""
    return np.array(
        [own[:, along] for band in drawn(axes, "band") for own in band.get_segments() if len(own) == 2]
    )


def band_at(axes, x):
    corners = drawn(axes, "band")[0].get_paths()[0].vertices
    return np.unique(corners[corners[:, 0] == x, 1])


def ticks(axes, which="x"):
    return [text.get_text() for text in getattr(axes, f"get_{which}ticklabels")()]
