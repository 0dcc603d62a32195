"""Draw the manual's plots by running their own code: `python docs/images/make.py`."""

import doctest
import os
import re
import shutil
import tempfile
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

from PIL import Image

IMAGES = Path(__file__).resolve().parent
PAGES = "tutorial", "tutorial.ja", "cohort-study", "factorial-experiment", "grouped-data"
WIDTH = 720


def run(page: Path) -> None:
    code = "".join(re.findall(r"(?ms)^```pycon\n(.*?)^```$", page.read_text(encoding="utf-8")))
    with redirect_stdout(StringIO()):
        exec(doctest.script_from_examples(code), {})


def keep_small(plot: Path) -> None:
    image = Image.open(plot).convert("RGB")
    image.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(IMAGES / plot.name, optimize=True)


if __name__ == "__main__":
    os.environ["LC_ALL"] = "C.UTF-8"  # the English page leaves the language to the locale
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(IMAGES.parents[1] / "examples", "examples")
        for page in (IMAGES.parent / f"{name}.md" for name in PAGES):
            run(page)
        for plot in Path().glob("*.png"):
            keep_small(plot)
