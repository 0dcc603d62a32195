"""Text on a figure: its font, its length and its line breaks."""

import re
from functools import cache
from importlib.metadata import distribution

from matplotlib import font_manager
from matplotlib.text import Text
from rich.cells import cell_len, set_cell_size

from kaiki.messages import inert
from kaiki.present import numerals

_WIDE = r"\u3000-\u9fff\uff00-\uffef"
# A line may break after a word or a Japanese character, but not before closing punctuation.
_UNBREAKABLE = re.compile(rf"[（「]?(?:[{_WIDE}]|[^\s{_WIDE}]{{1,40}})[、。）」ー]*\s*")


@cache
def font_families() -> list[str]:
    """Matplotlib's own font, and a Japanese one for the letters that it lacks."""
    # Importing the font's package would change Matplotlib's default font.
    path = distribution("matplotlib-fontja").locate_file("matplotlib_fontja/fonts/ipaexg.ttf")
    font_manager.fontManager.addfont(str(path))
    return ["DejaVu Sans", "IPAexGothic"]


def dress(text: Text) -> None:
    """Make a text carry its own font and be shown as written, whatever the settings when it is saved."""
    text.set(fontfamily=font_families(), fontweight="normal", parse_math=False, usetex=False)


def shorten(name: str, width: int) -> str:
    """A user's name in at most `width` cells. Its middle goes, as similar names often differ at the end."""
    name = inert(name)
    if cell_len(name) <= width:
        return name
    head, tail = set_cell_size(name, width // 2), set_cell_size(name[::-1], (width - 1) // 2)[::-1]
    return f"{head.rstrip()}…{tail.lstrip()}"


def wrap(text: str, width: int) -> str:
    """Lines of at most `width` cells. `textwrap` breaks only at spaces, and Japanese has none."""
    lines = [""]
    for piece in _UNBREAKABLE.findall(text):
        if lines[-1] and cell_len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def brief(value: float) -> str:
    """A number to three significant digits."""
    return numerals.short(value, 3)
