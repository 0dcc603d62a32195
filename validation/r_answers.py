"""R's answer to each case, from one R process, kept on disk for the next run."""

import hashlib
import json
import subprocess
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from validation.cases import G_LEVELS, POWER, THETA, Case
from validation.likelihood import Problem

SCRIPT = Path(__file__).with_name("reference.R")
CACHE = Path(__file__).with_name(".cache")


class Reference:
    """Starts R only for a case that is not in the cache, as after a change to it or to the R script."""

    def __init__(self, rscript: str | None) -> None:
        self.rscript = rscript
        self.folder = CACHE / hashlib.sha256(SCRIPT.read_bytes()).hexdigest()[:12]
        self.folder.mkdir(parents=True, exist_ok=True)

    def answer(self, case: Case) -> tuple[dict, Path]:
        """R's results, and the file that `read_problem` reads."""
        spec = {name: getattr(case, name) for name in ("formula", "family", "link", "options", "extras")}
        inputs = {
            ".case": json.dumps(spec | {"theta": THETA, "power": POWER, "g_levels": G_LEVELS}),
            ".csv": case.data.write_csv(),
            ".new.csv": case.new.write_csv(),
        }
        stem = self.folder / hashlib.sha256("".join(inputs.values()).encode()).hexdigest()[:16]
        if not stem.with_suffix(".json").exists():
            for suffix, text in inputs.items():
                stem.with_suffix(suffix).write_text(text)
            print(stem, file=self._process.stdin, flush=True)
            if not self._process.stdout.readline():
                raise SystemExit(f"R stopped at case {case.id}.")
        return json.loads(stem.with_suffix(".json").read_text()), stem.with_suffix(".bin")

    @cached_property
    def _process(self) -> subprocess.Popen:
        if not self.rscript:
            raise SystemExit("Give the path of Rscript with --rscript or KAIKI_RSCRIPT.")
        return subprocess.Popen(
            [self.rscript, SCRIPT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )


def read_problem(case: Case, path: Path) -> tuple[Problem, np.ndarray]:
    """The numbers that R fitted, and the input row that each of its rows came from."""
    values = np.fromfile(path)
    count, width = values[:2].astype(int)
    rows, y, weights, offset = values[2 : 2 + 4 * count].reshape(4, count)
    cells, entries = values[2 + 4 * count :].reshape(2, -1)
    column, row = np.divmod(cells.astype(int), count)
    x = sparse.csr_array((entries, (row, column)), shape=(count, width))
    return Problem(case.family, case.link, x, y, weights, offset), rows.astype(int)
