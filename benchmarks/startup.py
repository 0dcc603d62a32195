"""Whole commands on a small CSV file, from the start of the process to its end; and a process's first fit."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import harness, workloads
from benchmarks.harness import Result
from benchmarks.tables import CONTEST_HEAD, Contest, print_failures, print_heading, print_table, seconds
from benchmarks.worker import Job

RUNS = 5
SCRIPT = """
import sys
import pandas as pd
import statsmodels.formula.api as smf
print(smf.logit(sys.argv[2], pd.read_csv(sys.argv[1])).fit().summary())
"""
FIRST_FIT = """
import time
from benchmarks import contestants, workloads
w = workloads.ols()
data = w.frame if {name!r} == "kaiki" else contestants.Arrays.of(w)
for _ in range(2):
    start = time.perf_counter()
    contestants.FITTERS[{name!r}](w, data)
    print(time.perf_counter() - start)
"""


def compare(options: argparse.Namespace) -> None:
    w, kaiki = workloads.small(), str(Path(sys.executable).with_name("kaiki"))
    rows, saved = len(w.frame), harness.load("startup")
    with tempfile.TemporaryDirectory() as folder:
        csv = f"{folder}/small.csv"
        w.frame.to_csv(csv, index=False)
        commands = {
            Job("fit", "kaiki", rows): [kaiki, "fit", csv, w.formula, "--family", "binomial"],
            Job("fit", "statsmodels", rows): [options.peers_python, "-c", SCRIPT, csv, w.formula],
            Job("help", "kaiki", 0): [kaiki, "--help"],
            Job("import", "kaiki", 0): [sys.executable, "-c", "import kaiki"],
            Job("bare-python", "kaiki", 0): [sys.executable, "-c", "pass"],
        }
        names = harness.chosen(dict.fromkeys(job.case for job in commands), options)
        jobs = [job for job in commands if job.case in names]
        saved |= {
            job.key: best_time(commands[job]) for job in jobs if harness.is_due(job.contestant, options)
        }
    harness.save("startup", saved)
    results = {job: saved.get(job.key, {"error": "not run"}) for job in jobs}
    print_heading(options)
    print_table(["command", *CONTEST_HEAD], [[name, *Contest.of(name, results).cells()] for name in names])
    print_failures(results)
    pythons = {"kaiki": sys.executable, "scikit-learn": options.peers_python}
    due = [name for name in pythons if harness.is_due(name, options)]
    print_table(["ols, with its imports", "first fit", "second fit"], [first_fit(n, pythons[n]) for n in due])


def first_fit(name: str, python: str) -> list[str]:
    """The best of a few processes. Making the data has already imported pandas and `scipy.special`."""
    command = [python, "-c", FIRST_FIT.format(name=name)]
    runs = [subprocess.run(command, capture_output=True, text=True, check=True).stdout for _ in range(RUNS)]
    times = zip(*(map(float, run.split()) for run in runs), strict=True)
    return [name, *(seconds(min(own)) for own in times)]


def best_time(command: list[str]) -> Result:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        try:
            done = subprocess.run(command, capture_output=True, text=True)
        except OSError as error:
            return {"error": str(error)}
        times.append(time.perf_counter() - start)
        if done.returncode:
            return {"error": done.stderr[-200:]}
    return {"seconds": min(times)}
