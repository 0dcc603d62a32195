"""Judge results against each other, and print them as Markdown."""

import argparse
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from benchmarks import machine
from benchmarks.cases import CASES, Case
from benchmarks.harness import Result, is_kaiki
from benchmarks.worker import Job


@dataclass(frozen=True)
class Contest:
    """Kaiki's result on one case, and the peers'."""

    ours: Result
    peers: dict[str, Result]
    agreement: float = Case.agreement

    @classmethod
    def of(cls, case: str, results: dict[Job, Result], ours: str = "kaiki") -> "Contest":
        entries = {job.contestant: result for job, result in results.items() if job.case == case}
        peers = {name: entry for name, entry in entries.items() if not is_kaiki(name)}
        return cls(entries[ours], peers, CASES.get(case, Case).agreement)

    @cached_property
    def gaps(self) -> dict[str, float]:
        """Each peer's distance from Kaiki or, when Kaiki failed, from the peer with most coefficients."""
        coefs = {name: result["coef"] for name, result in self.peers.items() if result.get("coef")}
        reference: dict[str, float] = self.ours.get("coef") or max(coefs.values(), key=len, default={})
        return {name: gap(reference, coef) for name, coef in coefs.items()}

    @cached_property
    def fastest(self) -> str | None:
        """The fastest peer that agrees or, failing that, the fastest that ran."""
        ran = [name for name, result in self.peers.items() if "error" not in result]
        return min(ran, key=lambda name: (not self.agrees(name), _time(self.peers[name])), default=None)

    def agrees(self, peer: str) -> bool:
        return self.gaps.get(peer, 0) <= self.agreement

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over Kaiki's. There is none unless the two agree."""
        if self.fastest is None or "seconds" not in self.ours or not self.agrees(self.fastest):
            return None
        return _time(self.peers[self.fastest]) / float(self.ours["seconds"])

    def cells(self) -> list[str]:
        """The cells under CONTEST_HEAD."""
        if self.fastest is None:
            return [duration(self.ours), "no result" if self.peers else "no peer", "", "", ""]
        peer, ratio = self.peers[self.fastest], self.ratio
        shown = (
            "" if ratio is None else f"{'> ' if 'over' in peer else ''}{ratio:.{1 if ratio >= 10 else 2}f}"
        )
        return [duration(self.ours), self.fastest, duration(peer), self.gap_cell(self.fastest), shown]

    def gap_cell(self, peer: str) -> str:
        if peer not in self.gaps:
            return ""
        return f"{self.gaps[peer]:.0e}" + ("" if self.agrees(peer) else " **disagrees**")


CONTEST_HEAD = ["Kaiki", "fastest peer", "its time", "gap", "ratio"]


def gap(reference: dict[str, float], coef: dict[str, float]) -> float:
    """max |a - b| / max(1, |b|) over the peer's coefficients; infinite if one has no finite counterpart."""
    known = {_plain(name): value for name, value in reference.items()}
    pairs = [(known.get(_plain(name)), value) for name, value in coef.items()]
    gaps = [math.inf if a is None or b is None else abs(a - b) / max(1, abs(b)) for a, b in pairs]
    return max(math.inf if math.isnan(value) else value for value in gaps)


def _plain(name: str) -> str:
    """One spelling for `f[T.a]:x`, `x:f[a]` and `fa:x`."""
    return ":".join(sorted(re.sub(r"\[T\.|\W", "", part).lower() for part in name.split(":")))


def _time(result: Result) -> float:
    return float(result.get("seconds") or result["over"])


def seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def duration(result: Result) -> str:
    if "seconds" in result:
        return seconds(result["seconds"]) + (" (one run)" if result.get("runs") == 1 else "")
    return f"> {result['over']:g} s" if "over" in result else "**failed**"


def megabytes(value: float | None) -> str:
    return "" if value is None else f"{value / 1e6:,.0f} MB"


def memory(result: Result) -> str:
    """What Kaiki added to its input."""
    return megabytes(result.get("added"))


def print_heading(options: argparse.Namespace) -> None:
    print(f"{machine.description()}.")
    if options.scale != 1:
        print(f"The rows are scaled by {options.scale:g}.")
    if options.kaiki_only:
        print("The peers' results are those of an earlier run.")


def print_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print()
    for cells in (head, ["---"] * len(head), *rows):
        print("| " + " | ".join(cells) + " |")


def print_failures(results: dict[Job, Result]) -> None:
    failures = [
        (job, " ".join(result["error"].split())) for job, result in results.items() if "error" in result
    ]
    if failures:
        print("\nFailed:\n")
    for job, error in failures:
        print(f"- {job.case} ({job.rows:,} rows), {job.contestant}: {error[:200]}")
