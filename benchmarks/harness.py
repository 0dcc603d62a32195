"""What the three commands share: their options, the contestants' processes, and the saved results."""

import argparse
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

from benchmarks.tasks import request_for_r
from benchmarks.worker import Job, Timing

Result = dict[str, Any]

HERE = Path(__file__).parent
RESULTS = HERE / "results"
R_CONTESTANTS = ("R", "fixest", "clm", "polr", "nnet", "pscl", "lme4", "glmmTMB", "glmnet")
SET_UP_LIMIT = 180


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--only", type=lambda text: text.split(","), metavar="NAME,...", help="these rows only")
    add("--kaiki-only", action="store_true", help="time Kaiki alone, beside the peers' saved times")
    add("--saved", action="store_true", help="time nothing: print the saved results")
    add("--all-peers", action="store_true", help="add the peers that are seldom the fastest")
    add("--scale", type=float, default=1, help="multiply the rows, as by 0.01 for a trial")
    add("--limit", type=float, metavar="SECONDS", help="stop a peer's run after this long")
    add("--peers-python", default=os.environ.get("KAIKI_PEERS_PYTHON", sys.executable), metavar="PATH")
    add("--rscript", default=os.environ.get("KAIKI_RSCRIPT", "Rscript"), metavar="PATH")
    return parser


def chosen(names: Collection[str], options: argparse.Namespace) -> list[str]:
    if unknown := set(options.only or ()) - set(names):
        sys.exit(f"No row is called {', '.join(sorted(unknown))}. The rows are: {', '.join(names)}.")
    return [name for name in names if name in (options.only or names)]


def scaled(rows: int, options: argparse.Namespace, least: int = 5000) -> int:
    return max(int(rows * options.scale), min(rows, least))


def is_kaiki(contestant: str) -> bool:
    return contestant.startswith("kaiki")


def is_due(contestant: str, options: argparse.Namespace) -> bool:
    return not options.saved and (is_kaiki(contestant) or not options.kaiki_only)


def load(name: str) -> dict[str, Result]:
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def save(name: str, results: dict[str, Result]) -> None:
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(results))


def run(
    name: str, batches: list[list[Job]], timing: Timing, options: argparse.Namespace, data: Path | None = None
) -> dict[Job, Result]:
    """Time each batch, which is one contestant's jobs, in a process of its own, and save as results come."""
    results = load(name)
    with tempfile.TemporaryDirectory(prefix="kaiki-benchmarks-") as scratch:
        for batch in batches:
            waiting = [job for job in batch if is_due(job.contestant, options)]
            # A process that is stopped or dies loses one job, and a new one takes the rest.
            while waiting:
                for result in _work(list(waiting), timing, options, Path(scratch), data):
                    job = waiting.pop(0)
                    results[job.key] = result
                    print(job.key, result.get("seconds") or result, file=sys.stderr)
                save(name, results)
    return {job: results.get(job.key, {"error": "not run"}) for batch in batches for job in batch}


def _work(
    jobs: list[Job], timing: Timing, options: argparse.Namespace, scratch: Path, data: Path | None
) -> Iterator[Result]:
    contestant, limit = jobs[0].contestant, options.limit or timing.limit
    # Repeats end well before the limit, so that only one long run can pass it.
    timing = replace(timing, budget=min(timing.budget, limit / 3), patience=min(timing.patience, limit / 3))
    requests = [asdict(job) for job in jobs]
    if contestant in R_CONTESTANTS:
        command = [options.rscript, str(HERE / "peers.R")]
        requests = [asdict(job) | request_for_r(job, scratch) for job in jobs]
    else:
        command = [
            sys.executable if is_kaiki(contestant) else options.peers_python,
            "-m",
            "benchmarks.worker",
        ]
    order = scratch / "order.json"
    order.write_text(json.dumps({"jobs": requests, "timing": asdict(timing), "folder": str(data or scratch)}))
    try:
        process = subprocess.Popen(
            [*command, str(order)], cwd=HERE.parent, stdout=subprocess.PIPE, text=True, start_new_session=True
        )
    except OSError as error:
        yield from ({"error": f"{error}: see --peers-python and --rscript"} for _ in jobs)
        return
    lines: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_forward, args=(process.stdout, lines), daemon=True).start()
    try:
        for _ in jobs:
            result = _await_result(lines, max(limit, SET_UP_LIMIT) if is_kaiki(contestant) else limit)
            yield result
            if result.get("lost"):
                return
    finally:
        # The whole group, so that Spark's Java process goes too.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _forward(stream: IO[str], lines: queue.Queue[str]) -> None:
    for line in stream:
        if line.startswith("{"):
            lines.put(line)
    lines.put(json.dumps({"error": "its process died", "lost": True}))


def _await_result(lines: queue.Queue[str], limit: float) -> Result:
    try:
        first: Result = json.loads(lines.get(timeout=SET_UP_LIMIT))
    except queue.Empty:
        return {"error": f"not set up after {SET_UP_LIMIT} s", "lost": True}
    try:
        return first or json.loads(lines.get(timeout=limit))
    except queue.Empty:
        return {"over": limit, "lost": True}
