"""Leaving out the rows that their own absorbed effect fits exactly. They say nothing of any coefficient."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.sums import Extent, weighted_sum
from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.groupings import factor_of
from kaiki.design.levels import Frequencies
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.formula.syntax import Name
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.messages import Message
from kaiki.notes import Note


class _Kept(NamedTuple):
    rows: int
    repeated_rows: float
    weight: float
    y_sum: float
    offset_sum: float
    y_extent: Extent
    clusters: Frequencies | None


def without_exact_rows(rows: Rows, likelihood: Likelihood) -> tuple[Rows, list[Note]]:
    """A group with one row, or whose every response is at an asymptote such as 0, goes with its rows.

    That may leave another group so, which goes in its turn.
    """
    design, ends = rows.recipe.design, [y for y, _ in likelihood.asymptotes]
    counts = list(rows.sum(partial(_counts, [len(own) for own in design.groupings], ends)))
    if not any(_are_exact(own).any() for own in counts):
        return rows, []
    kept = _peeled(rows, counts, ends) if len(counts) > 1 else [~_are_exact(counts[0])]
    if not all(own.any() for own in kept):
        raise KaikiError(
            "The effects of {names} fit every row exactly, so nothing is left to estimate. A group needs "
            "several rows whose responses can differ.",
            names=[own.label for own in design.groupings],
        )
    groupings = tuple(own.keeping(is_kept) for own, is_kept in zip(design.groupings, kept, strict=True))
    recipe = replace(rows.recipe, design=replace(design, groupings=groupings))
    fewer = type(rows)(rows.source, recipe, rows.totals)
    found = fewer.sum(partial(_totals, recipe.roles.cluster))
    fewer.clusters = found.clusters.levels() if found.clusters else None
    fewer.totals = replace(
        rows.totals,
        rows=found.rows,
        count=found.repeated_rows,
        weight=found.weight,
        y_mean=found.y_sum / found.weight,
        y_range=(float(found.y_extent.low), float(found.y_extent.high)),
        offset_mean=found.offset_sum / found.weight,
    )
    facts = {
        "count": rows.totals.count - found.repeated_rows,
        "names": [own.label for own, is_kept in zip(groupings, kept, strict=True) if not is_kept.all()],
    }
    message = Message(
        "{count} {count:row was|rows were} left out, being alone in a group of {names}, whose effect fits "
        "such a row exactly.",
        **facts,
    )
    if ends:
        message = Message(
            "{count} {count:row was|rows were} left out, which an effect of {names} fits exactly: the group "
            "has one row, or its {response} never differs from {values}.",
            response=design.response_label,
            values=ends,
            **facts,
        )
    return fewer, [Note("exact_rows", message)]


def _marks(ends: list[float], frame: Frame) -> list[Array | None]:
    """What each row adds to its groups' counts: of rows, and of rows that are not at each end."""
    return [frame.frequency, *(1.0 * (frame.y != end) for end in ends)]


def _counts(sizes: list[int], ends: list[float], frame: Frame) -> tuple[Array, ...]:
    marks = _marks(ends, frame)
    return tuple(
        np.array([np.bincount(codes, own, size) for own in marks], float)
        for codes, size in zip(frame.groups, sizes, strict=True)
    )


def _are_exact(counts: Array) -> Array:
    return np.asarray((counts[0] <= 1) | (counts[1:] == 0).any(axis=0))


def _peeled(rows: Rows, counts: list[Array], ends: list[float]) -> list[Array]:
    """Which groups stay. A pass finds the rows of those that go, and takes them off the others' counts.

    It also brings the rows of groups that are nearly exact, so that a long run of them needs no more passes.
    """
    gone = [np.zeros(own.shape[1], bool) for own in counts]
    most = 2
    while True:
        going = [_are_exact(own) & ~was for own, was in zip(counts, gone, strict=True)]
        if not any(own.any() for own in going):
            return [~own for own in gone]
        brought = [is_going | (own.min(axis=0) <= most) for is_going, own in zip(going, counts, strict=True)]
        pieces = rows.sum(partial(_rows_of, brought, gone, ends))
        codes, marks = (np.concatenate(part, axis=1) for part in zip(*pieces, strict=True))
        _peel(codes, marks, counts, gone, brought)
        most *= 4


def _rows_of(
    brought: list[Array], gone: list[Array], ends: list[float], frame: Frame
) -> list[tuple[Array, Array]]:
    def any_of(flags: list[Array]) -> Array:
        return np.asarray(
            np.any([own[codes] for own, codes in zip(flags, frame.groups, strict=True)], axis=0)
        )

    chosen = np.flatnonzero(any_of(brought) & ~any_of(gone))
    marks = [np.ones(len(chosen)) if own is None else own[chosen] for own in _marks(ends, frame)]
    return [(np.array([codes[chosen] for codes in frame.groups], np.intp), np.array(marks))]


def _peel(codes: Array, marks: Array, counts: list[Array], gone: list[Array], brought: list[Array]) -> None:
    """Take off the groups that are exact and whose rows are all here, until there is none."""
    orders = [np.argsort(own, kind="stable") for own in codes]
    ranked = [own[order] for own, order in zip(codes, orders, strict=True)]
    is_left, suspects = np.ones(codes.shape[1], bool), [np.flatnonzero(own) for own in brought]
    while True:
        leaving = []
        for k, groups in enumerate(suspects):
            groups = groups[_are_exact(counts[k][:, groups]) & brought[k][groups] & ~gone[k][groups]]
            gone[k][groups] = True
            first, stop = (np.searchsorted(ranked[k], groups, side) for side in ("left", "right"))
            sizes = stop - first
            leaving.append(orders[k][np.arange(sizes.sum()) + (stop - np.cumsum(sizes)).repeat(sizes)])
        places = np.unique(np.concatenate(leaving))
        if not len(places := places[is_left[places]]):
            return
        is_left[places] = False
        for own, groups in zip(counts, codes[:, places], strict=True):
            np.subtract.at(own.T, groups, marks[:, places].T)
        suspects = [np.unique(groups) for groups in codes[:, places]]


def _totals(cluster: str | None, frame: Frame) -> _Kept:
    ones = np.ones(len(frame))
    return _Kept(
        len(frame),
        weighted_sum(ones, frame.frequency),
        weighted_sum(ones, frame.weight),
        weighted_sum(frame.y, frame.weight),
        0.0 if frame.offset is None else weighted_sum(frame.offset, frame.weight),
        Extent.of(frame.y),
        None if cluster is None else Frequencies.of(factor_of(Name(cluster), frame.table, {}), None),
    )
