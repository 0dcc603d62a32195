"""Print the tables of docs/accuracy.md: digits and convergence of Kaiki, R and statsmodels."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import kaiki as kk
from validation import hard_problems
from validation.hard_problems import Solved
from validation.likelihood import Problem

# Past these, the references themselves are in doubt.
_NIST_DIGITS, _DESIGN_DIGITS = 15, 12


def main() -> None:
    """Fit everything with each program, then print Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nist", type=Path, required=True, help="the folder of nist_filip.csv and the rest")
    parser.add_argument("--rscript", default=os.environ.get("KAIKI_RSCRIPT", "Rscript"))
    parser.add_argument("--python", default=sys.executable, help="a Python that has statsmodels")
    parser.add_argument("--each", type=int, default=40, help="hard fits of each kind")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(options.seed)
    nist, designs = list(hard_problems.nist(options.nist)), list(hard_problems.awkward_designs(rng))
    fits = list(hard_problems.hard_fits(rng, options.each))
    problems = [solved.problem for solved in nist + designs + fits]
    answers = {"Kaiki": [_kaiki(problem) for problem in problems]} | _peers(problems, options)
    rows = zip(*answers.values(), strict=True)
    _table(["Problem", *answers], [_digit_row(solved, next(rows), _NIST_DIGITS) for solved in nist])
    _table(["Design", *answers], [_digit_row(solved, next(rows), _DESIGN_DIGITS) for solved in designs])
    reached = np.array([[_reaches(solved, answer) for answer in next(rows)] for solved in fits])
    counts = reached.reshape(-1, options.each, len(answers)).sum(axis=1)
    body = [[name, options.each, *row] for name, row in zip(hard_problems.HARD_FITS, counts, strict=True)]
    _table(["Kind", "Fits", *answers], [*body, ["All", len(fits), *counts.sum(axis=0)]])
    for place in np.flatnonzero(~reached[:, 0]):
        print(f"Kaiki misses hard fit {place}: {fits[place].name}")


def _kaiki(problem: Problem) -> dict | None:
    intercept = bool((problem.x[:, 0] == 1).all())
    data = {f"x{j}": column for j, column in enumerate(problem.x.T[int(intercept) :])}
    formula = f"y ~ {int(intercept)} + {' + '.join(data)}" + " + offset(shift)" * bool(problem.offset.any())
    data |= {"y": problem.y, "w": problem.weights, "shift": problem.offset}
    weights = "w" if (problem.weights != 1).any() else None
    try:
        if problem.family == "lm":
            fit = kk.lm(formula, data)
        else:
            fit = kk.glm(formula, data, problem.family, link=problem.link, weights=weights)
    except kk.KaikiError:
        return None
    theta = fit.theta if problem.family == "negbin" else np.inf
    return {"coef": list(fit.coef.values()), "se": list(fit.se.values()), "theta": theta}


def _peers(problems: list[Problem], options: argparse.Namespace) -> dict[str, list]:
    """Each problem goes out as raw float64 rows of y, weight, offset and x, so all get the same bits."""
    script, answers = Path(__file__).with_name("default_fits"), {}
    with tempfile.TemporaryDirectory() as folder:
        tasks = []
        for number, problem in enumerate(problems):
            cells = np.column_stack([problem.y, problem.weights, problem.offset, problem.x])
            cells.tofile(Path(folder, f"{number}.bin"))
            shape = {"file": f"{number}.bin", "rows": len(cells), "columns": cells.shape[1]}
            tasks.append(shape | {"family": problem.family, "link": problem.link})
        Path(folder, "tasks.json").write_text(json.dumps(tasks))
        for name, program, suffix in (("R", options.rscript, ".R"), ("statsmodels", options.python, ".py")):
            output = json.loads(subprocess.check_output([program, script.with_suffix(suffix), folder]))
            answers[f"{name} {output['version']}"] = output["answers"]
    return answers


def _numbers(values: list) -> np.ndarray:
    return np.array([np.nan if value == "NA" else float(value) for value in values])


def _digits(values: list, truth: np.ndarray, most: int) -> str:
    """-log₁₀ of the worst relative error, or of the absolute error where the truth is zero."""
    error = np.max(abs(_numbers(values) - truth) / np.where(truth == 0, 1, abs(truth)))
    return f"{max(0.0, -np.log10(max(error, 10.0**-most))):.1f}"


def _digit_row(solved: Solved, answers: tuple, most: int) -> list[str]:
    def cell(answer: dict | None) -> str:
        if answer is None:
            return "error"
        if np.isnan(_numbers(answer["coef"])).any():
            return "drops a column"
        return f"{_digits(answer['coef'], solved.coef, most)} / {_digits(answer['se'], solved.se, most)}"

    return [solved.name, *map(cell, answers)]


def _reaches(solved: Solved, answer: dict | None) -> bool:
    if answer is None:
        return False
    problem = solved.problem
    best = problem.loss(problem.means(solved.coef), solved.theta)
    return (
        problem.loss(problem.means(_numbers(answer["coef"])), float(answer["theta"]))
        <= best * (1 + 1e-6) + 1e-4
    )


def _table(head: list[str], body: list[list]) -> None:
    for row in (head, ["---"] + ["--:"] * (len(head) - 1), *body):
        print("|", " | ".join(map(str, row)), "|")
    print()


if __name__ == "__main__":
    main()
