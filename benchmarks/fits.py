"""The main table: from a pandas frame and a formula to every coefficient with its standard error."""

from pathlib import Path
from statistics import geometric_mean

from benchmarks import harness, machine
from benchmarks.cases import FITS, LARGE_GLMS
from benchmarks.tables import (
    CONTEST_HEAD,
    Contest,
    duration,
    megabytes,
    memory,
    print_failures,
    print_heading,
    print_table,
    seconds,
)
from benchmarks.worker import Job, Timing

TIMING = Timing(budget=1, patience=30, limit=120)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the times, as PNG or SVG")
    options = parser.parse_args()
    names = harness.chosen(FITS, options)
    jobs = [
        Job(name, contestant, harness.scaled(FITS[name].rows, options))
        for name in names
        for contestant in ("kaiki", *FITS[name].peers, *(FITS[name].more_peers if options.all_peers else ()))
    ]
    results = harness.run("fits", [[job] for job in jobs], TIMING, options)
    contests = {name: Contest.of(name, results) for name in names}
    if not options.saved:
        harness.save("machine", {"rates": machine.rates()})
    print_heading(options)
    print_ratios(contests)
    print_floors(contests, harness.load("machine").get("rates") or machine.rates())
    print_peers(contests)
    print_failures(results)
    if options.chart:
        draw(contests, options.chart)


def print_ratios(contests: dict[str, Contest]) -> None:
    rows = [[name, *c.cells(), memory(c.ours)] for name, c in contests.items()]
    print_table(["workload", *CONTEST_HEAD, "Kaiki's added memory"], rows)
    ratios = [ratio for name in LARGE_GLMS if name in contests and (ratio := contests[name].ratio)]
    if len(ratios) == len(LARGE_GLMS):
        print(f"\nGeometric mean of the six large GLMs: {geometric_mean(ratios):.1f}.")


def print_floors(contests: dict[str, Contest], rates: dict[str, float]) -> None:
    print(f"\nFloors, at {rates['bytes'] / 1e9:.0f} GB/s read and {rates['flops'] / 1e9:.0f} GFLOP/s:")
    rows = []
    for name, contest in contests.items():
        if facts := contest.ours.get("facts"):
            read, product = facts["bytes"] / rates["bytes"], facts["flops"] / rates["flops"]
            above = contest.ours["seconds"] / max(read, product)
            size = f"{facts['rows']:,}", megabytes(facts["bytes"])
            rows.append([name, *size, seconds(read), seconds(product), f"{above:.1f}"])
    print_table(["workload", "rows", "input", "one read", "one X'WX", "Kaiki over the larger"], rows)


def print_peers(contests: dict[str, Contest]) -> None:
    rows = [
        [name, peer, duration(result), contest.gap_cell(peer), megabytes(result.get("added"))]
        for name, contest in contests.items()
        for peer, result in contest.peers.items()
    ]
    print_table(["workload", "peer", "time", "gap", "added memory"], rows)


def draw(contests: dict[str, Contest], path: Path) -> None:
    """A pair of bars for each workload, scaled so that the slower of Kaiki and the fastest peer is 1."""
    from matplotlib.figure import Figure

    rated = {name: contest for name, contest in contests.items() if contest.ratio}
    figure = Figure(figsize=(8, 0.8 + 0.65 * len(rated)), layout="constrained")
    axes = figure.subplots()
    for row, contest in enumerate(rated.values()):
        assert contest.ratio and contest.fastest
        ours = f"Kaiki {duration(contest.ours)} ({contest.ratio:.1f}×)"
        theirs = f"{contest.fastest} {duration(contest.peers[contest.fastest])}"
        widths = [min(1, 1 / contest.ratio), min(1, contest.ratio)]
        bars = axes.barh([row - 0.19, row + 0.19], widths, height=0.36, color=["#1f6fb2", "#b8bec6"])
        axes.bar_label(bars, [ours, theirs], padding=4, fontsize=9)
    axes.set_yticks(range(len(rated)), list(rated))
    axes.set(xlim=(0, 1.4), xticks=[], title="Time to fit, beside the fastest peer (shorter is faster)")
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=150)


if __name__ == "__main__":
    main()
