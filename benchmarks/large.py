"""Data larger than memory: a logistic fit on Parquet files, alone and beside dask-glm and Spark MLlib."""

from pathlib import Path

from benchmarks import harness, streaming
from benchmarks.harness import Result
from benchmarks.tables import (
    CONTEST_HEAD,
    Contest,
    duration,
    megabytes,
    print_failures,
    print_heading,
    print_table,
    seconds,
)
from benchmarks.worker import WARM_UP_ROWS, Job, Timing

TIMING = Timing(budget=0, patience=20, limit=300)
ROWS = {"10m": 10_000_000, "30m": 30_000_000, "100m": 100_000_000, "20m": 20_000_000}
CONTEST = "20m"
OURS = ("kaiki", "kaiki from a path", "kaiki on Dask")
PEERS = ("dask-glm", "Spark MLlib")
MORE_PEERS = ("dask-glm L-BFGS", "Spark MLlib L-BFGS")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="for 8 GB of files, kept")
    options = parser.parse_args()
    names, data = harness.chosen(ROWS, options), options.data.resolve()
    contestants = OURS + PEERS + (MORE_PEERS if options.all_peers else ())
    jobs = [
        Job(name, contestant, harness.scaled(ROWS[name], options), streaming.__name__)
        for name in names
        for contestant in (contestants if name == CONTEST else ("kaiki",))
    ]
    if not options.saved:
        for rows in {WARM_UP_ROWS, *(job.rows for job in jobs)}:
            streaming.make_files(data, rows)
    results = harness.run("large", [[job] for job in jobs], TIMING, options, data)
    print_heading(options)
    head = ["rows", "contestant", "time", "per million rows", "peak memory", "threads in process"]
    print_table(head, [row(job, result) for job, result in results.items()])
    if CONTEST in names:
        print_table(
            ["", *CONTEST_HEAD], [[name, *Contest.of(CONTEST, results, name).cells()] for name in OURS]
        )
        contest = Contest.of(CONTEST, results)
        print_table(["peer", "gap"], [[peer, contest.gap_cell(peer)] for peer in contest.peers])
    print_failures(results)


def row(job: Job, result: Result) -> list[str]:
    cells = [f"{job.rows:,}", job.contestant, duration(result)]
    if "seconds" not in result:
        return [*cells, "", "", ""]
    peak = megabytes(result["peak"])
    return [*cells, seconds(result["seconds"] / job.rows * 1e6), peak, str(result["threads"])]


if __name__ == "__main__":
    main()
