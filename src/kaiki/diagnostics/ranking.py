"""Events and non-events in the order of their scores, exactly and in bounded memory.

A pass keeps the lowest distinct scores that it has room for, and the next goes on from the last of those.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array

#: The distinct scores that one pass over streamed rows keeps.
ROOM = 1 << 22


class Ranks(NamedTuple):
    """Scores, with the weight of the events and of the others at each."""

    scores: Array
    events: Array
    others: Array


@dataclass(frozen=True)
class Ranking:
    """The rows of some blocks, complete up to the score `ceiling`."""

    pieces: list[Ranks]
    room: int
    ceiling: float = np.inf

    @staticmethod
    def of(scores: Array, y: Array, weight: Array | None, room: int, above: float | None) -> "Ranking":
        """`y` is each row's share of events."""
        # Rounding keeps equal rows tied, whichever lane of a vector instruction added them up.
        ranks = Ranks(scores.round(12), *(own if weight is None else own * weight for own in (y, 1 - y)))
        return Ranking([ranks if above is None else _where(ranks, ranks.scores > above)], room)

    def __add__(self, other: "Ranking") -> "Ranking":
        ceiling = min(self.ceiling, other.ceiling)
        pieces = [
            piece if own.ceiling == ceiling else _where(piece, piece.scores <= ceiling)
            for own in (self, other)
            for piece in own.pieces
        ]
        both = Ranking(pieces, self.room, ceiling)
        if sum(len(piece.scores) for piece in pieces) <= 2 * self.room:
            return both
        if len((ranks := both.ranks()).scores) > self.room:
            ranks, ceiling = Ranks(*(own[: self.room].copy() for own in ranks)), ranks.scores[self.room - 1]
        return Ranking([ranks], self.room, ceiling)

    def ranks(self) -> Ranks:
        """The distinct scores in rising order."""
        scores, events, others = map(np.concatenate, zip(*self.pieces, strict=True))
        order = np.argsort(scores)
        scores, events, others = scores[order], events[order], others[order]
        if (differs := scores[1:] != scores[:-1]).all():
            return Ranks(scores, events, others)
        firsts = np.append(0, differs.nonzero()[0] + 1)
        return Ranks(scores[firsts], np.add.reduceat(events, firsts), np.add.reduceat(others, firsts))


def in_order(first: Ranking, beyond: Callable[[float], Ranking]) -> Iterator[Ranks]:
    """All the scores, a stretch at a time. `beyond` makes a pass for those above a score."""
    ranking = first
    yield ranking.ranks()
    while ranking.ceiling < np.inf:
        ranking = beyond(ranking.ceiling)
        yield ranking.ranks()


def area_under_curve(stretches: Iterable[Ranks]) -> float:
    """P(an event scores higher than a non-event), with ties counting half. NaN if either is lacking."""
    pairs = all_events = below = 0.0
    for _, events, others in stretches:
        pairs += float(events @ (below + others.cumsum() - others / 2))
        all_events, below = all_events + float(events.sum()), below + float(others.sum())
    return pairs / (all_events * below) if all_events and below else np.nan


def _where(ranks: Ranks, kept: Array) -> Ranks:
    places = kept.nonzero()[0]
    return Ranks(*(own[places] for own in ranks))
