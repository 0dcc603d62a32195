"""What the comparisons of random cases with an R script share: their options, R's answers and the table."""

import argparse
import json
import os
import subprocess
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

UNRESOLVED = "unresolved"


def parser(description: str | None, kinds: Sequence[str], count: int) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--count", type=int, default=count, help="cases of each kind")
    made.add_argument("--seed", type=int, default=1)
    made.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    made.add_argument("--folder", type=Path, help="keeps R's answers between runs")
    made.add_argument(
        "--rscript", default=os.environ.get("KAIKI_RSCRIPT", "Rscript"), help="or set KAIKI_RSCRIPT"
    )
    return made


def compare_with_r(
    options: argparse.Namespace,
    script: Path,
    make_case: Callable[[str, int, int], Any],
    for_r: Callable[[Any], dict],
    judge: Callable[[Any, dict], tuple[str, str]],
) -> int:
    """Print the outcomes, and give 1 if any is unresolved. `for_r` adds to what R is told of a case."""
    warnings.simplefilter("ignore")
    cases = [
        make_case(kind, options.seed, number) for kind in options.kinds for number in range(options.count)
    ]
    outcomes: Counter = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        _ask_r(cases, folder := options.folder or Path(scratch), [options.rscript, script], for_r)
        for case in cases:
            label, detail = judge(case, json.loads((folder / f"{case.name}.json").read_text()))
            outcomes[label, case.kind] += 1
            if label == UNRESOLVED:
                print(case.name, len(case.data), case.formula, case.options, detail, flush=True)
    print(f"\n| outcome | {' | '.join(options.kinds)} |\n|---|{'--:|' * len(options.kinds)}")
    for label in dict.fromkeys(label for (label, _), _ in outcomes.most_common()):
        print(f"| {label} | {' | '.join(str(outcomes[label, kind]) for kind in options.kinds)} |")
    return int(any(label == UNRESOLVED for label, _ in outcomes))


def _ask_r(cases: list, folder: Path, command: list, for_r: Callable[[Any], dict]) -> None:
    """Have R write its answer to each case that has none in the folder yet."""
    if waiting := [case for case in cases if not (folder / f"{case.name}.json").exists()]:
        for case in waiting:
            pl.DataFrame(case.data).write_csv(folder / f"{case.name}.csv")
        plans = [{**vars(case), "data": None, **for_r(case)} for case in waiting]
        (folder / "cases.json").write_text(json.dumps(plans))
        subprocess.run([*command, folder], check=True)
