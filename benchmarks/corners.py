"""Away from the tuned inputs: each shape of model, kind of input and operation on a fit, beside a peer."""

import argparse

from benchmarks import harness, startup
from benchmarks.cases import CORNERS, Case
from benchmarks.tables import (
    CONTEST_HEAD,
    Contest,
    duration,
    megabytes,
    memory,
    print_failures,
    print_heading,
    print_table,
)
from benchmarks.worker import Job, Timing

TIMINGS = {
    "small": Timing(budget=0.15, patience=2, limit=10),
    "medium": Timing(budget=0.3, patience=2, limit=10),
    "large": Timing(budget=0.5, patience=5, limit=20),
}
# Time or memory may grow by this much for ten times the rows before it is marked.
IN_STEP = 13


def main() -> None:
    parser = harness.parser(__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--size", choices=TIMINGS, help="200 rows, 100,000 or 2 million; fewer for slow peers")
    what.add_argument(
        "--growth", action="store_true", help="Kaiki alone, at the medium size and ten times it"
    )
    what.add_argument("--startup", action="store_true", help="whole commands, imports included")
    options = parser.parse_args()
    if options.startup:
        startup.compare(options)
    elif options.growth:
        growth(harness.chosen(CORNERS, options), options)
    else:
        compare(harness.chosen(CORNERS, options), options)


def compare(names: list[str], options: argparse.Namespace) -> None:
    sizes = {name: rows_of(CORNERS[name], options.size, options) for name in names}
    batches: dict[str, list[Job]] = {}
    for name, rows in sizes.items():
        for contestant in ("kaiki", *peers_of(CORNERS[name], options)):
            batches.setdefault(contestant, []).append(Job(name, contestant, rows))
    results = harness.run(f"corners-{options.size}", list(batches.values()), TIMINGS[options.size], options)
    table = []
    for name, rows in sizes.items():
        contest = Contest.of(name, results)
        table.append([name, f"{rows:,}", *contest.cells(), memory(contest.ours)])
    print_heading(options)
    print_table(["case", "rows", *CONTEST_HEAD, "Kaiki's added memory"], table)
    print_failures(results)


def rows_of(case: Case, size: str, options: argparse.Namespace) -> int:
    return harness.scaled({"small": 200, "medium": case.medium_rows, "large": case.rows}[size], options)


def peers_of(case: Case, options: argparse.Namespace) -> tuple[str, ...]:
    # On small inputs the peer is R, which reads no xlsx by itself.
    if options.size == "small" and case.peers and case.source != "xlsx":
        return ("R",)
    return case.peers + (case.more_peers if options.all_peers else ())


def growth(names: list[str], options: argparse.Namespace) -> None:
    fewer = [Job(name, "kaiki", rows_of(CORNERS[name], "medium", options)) for name in names]
    more = [Job(job.case, "kaiki", 10 * job.rows) for job in fewer]
    results = harness.run("growth", [fewer, more], TIMINGS["medium"], options)
    table = []
    for job, larger in zip(fewer, more, strict=True):
        a, b = results[job], results[larger]
        times = memories = ""
        if "seconds" in a and "seconds" in b:
            times = growth_cell(b["seconds"] / a["seconds"])
            # A few megabytes are within the allocator's noise.
            memories = growth_cell(max(b["added"], 8e6) / max(a["added"], 8e6))
        added = megabytes(a.get("added")), megabytes(b.get("added"))
        table.append([job.case, f"{job.rows:,}", duration(a), duration(b), times, *added, memories])
    print_heading(options)
    print_table(["case", "n", "time at n", "at 10n", "growth", "memory at n", "at 10n", "growth"], table)
    print_failures(results)


def growth_cell(factor: float) -> str:
    return f"{factor:.1f}" + (" **faster than the rows**" if factor > IN_STEP else "")


if __name__ == "__main__":
    main()
