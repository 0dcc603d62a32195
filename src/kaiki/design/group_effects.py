"""Z, the columns of the groups' effects, known only by its products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.by_key import ByKey
from kaiki.data.sums import product
from kaiki.data.table import Array
from kaiki.design.block import membership
from kaiki.design.frames import Frame
from kaiki.design.groupings import Grouping
from kaiki.design.layout import Layout


class GroupSums(NamedTuple):
    """Z′WZ in parts, and Z′V for some columns V."""

    #: For each grouping, by [effect, effect, group].
    blocks: tuple[Array, ...]
    #: For each two groupings, by the pair of groups that share rows, with a sum for each two effects.
    tables: tuple[ByKey, ...]
    #: For each grouping and each of its effects, by [group, column].
    loads: tuple[Array, ...]


class GroupLayout:
    """The effects lie in one vector: by grouping, then by effect, then by group.

    `layouts` has those of each grouping's terms, which may be centred.
    """

    def __init__(
        self, groupings: Sequence[Grouping], layouts: Sequence[Sequence[Layout]] | None = None
    ) -> None:
        self.groupings = tuple(groupings)
        self.layouts = layouts or [[Layout(term, expanded=True) for term in own.terms] for own in groupings]
        #: How many effects a group has, and how many groups there are.
        self.shapes = [(sum(term.width for term in own.terms), len(own)) for own in groupings]
        self.starts = list(accumulate((depth * count for depth, count in self.shapes), initial=0))
        self.size = self.starts[-1]

    def parts(self, values: Array) -> list[Array]:
        """Views of a vector or a matrix, for each grouping by [effect, group, ...]."""
        spans = zip(self.starts, self.starts[1:], self.shapes, strict=False)
        return [values[start:stop].reshape(*shape, *values.shape[1:]) for start, stop, shape in spans]

    def columns(self, frame: Frame) -> list[list[Array | None]]:
        """For each grouping, the column of each effect. None is all ones."""
        return [[own for layout in layouts for own in _columns(layout, frame)] for layouts in self.layouts]

    def times(self, frame: Frame, values: Array) -> Array:
        """Zb, for a vector or a matrix b. A group that is not known has no effect."""
        total: Any = None
        for codes, part, columns in self.known(frame, self.parts(values)):
            codes = codes.astype(np.intp)
            for own, column in zip(part, columns, strict=True):
                found = own.take(codes, axis=0, mode="clip")
                found = found if column is None else (found.T * column).T
                total = found if total is None else np.add(total, found, out=total)
        return np.zeros((len(frame), *values.shape[1:])) if total is None else np.asarray(total)

    def known(
        self, frame: Frame, parts: Sequence[Array]
    ) -> Iterator[tuple[Array, Array, list[Array | None]]]:
        """Each grouping's codes, its part and its columns, which are 0 where the group is not known."""
        for codes, part, columns in zip(frame.groups, parts, self.columns(frame), strict=False):
            if codes.min() < 0:
                columns = [product(column, 1.0 * (codes >= 0)) for column in columns]
                codes = np.maximum(codes, 0)
            yield codes, part, columns

    def transpose_times(self, frame: Frame, by_row: Array) -> tuple[Array, ...]:
        """Z′V as `GroupSums.loads`, for V by [row, column]."""
        return tuple(
            membership(codes, count, column) @ by_row
            for codes, (_, count), columns in zip(frame.groups, self.shapes, self.columns(frame), strict=True)
            for column in columns
        )

    def sums(self, frame: Frame, weights: Array | None, by_row: Array) -> GroupSums:
        """Z′WZ and Z′V."""
        columns, blocks, tables = self.columns(frame), [], []
        for codes, (depth, count), own in zip(frame.groups, self.shapes, columns, strict=True):
            blocks.append(block := np.empty((depth, depth, count)))
            codes = codes.astype(np.intp)
            for a in range(depth):
                for b in range(a + 1):
                    block[a, b] = block[b, a] = np.bincount(
                        codes, product(weights, product(own[a], own[b])), count
                    )
        for k, m in combinations(range(len(columns)), 2):
            keys = frame.groups[k].astype(np.int64) * self.shapes[m][1] + frame.groups[m]
            values = (product(weights, product(a, b)) for a in columns[k] for b in columns[m])
            tables.append(ByKey(keys, np.array([np.ones(len(keys)) if v is None else v for v in values])))
        return GroupSums(tuple(blocks), tuple(tables), self.transpose_times(frame, by_row))

    @cached_property
    def is_first(self) -> Array:
        """Whether each effect is of the grouping that the formula names first."""
        return np.repeat([not own.place for own in self.groupings], np.diff(self.starts))

    def baselines(self) -> tuple[Array, Array]:
        """By [later grouping, effect]: the place of that grouping's first group, and the sign to add it with.

        So absorbed effects become those of dummies, with a baseline in each grouping but the first.
        """
        spans = zip(self.groupings, self.starts, self.starts[1:], strict=False)
        later, places = [(start, stop) for own, start, stop in spans if own.place], np.arange(self.size)
        signs = [1.0 * self.is_first - ((start <= places) & (places < stop)) for start, stop in later]
        starts = np.array([start for start, _ in later], np.intp)[:, None]
        return starts + 0 * places, np.reshape(signs, (len(later), self.size))

    def uncentred(self, values: Array) -> Array:
        """The effects, along the first axis, of the columns as the user knows them."""
        result = values.copy()
        for part, layouts in zip(self.parts(result), self.layouts, strict=True):
            part[...] = np.tensordot(uncentring(layouts), part, 1)
        return result


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """A value for each effect, which is added to η as an offset is."""

    layout: GroupLayout
    values: Array

    @cached_property
    def _has_any(self) -> bool:
        return bool(self.values.any())

    def offset(self, frame: Frame) -> Array | None:
        """With the frame's own."""
        if not (frame.groups and self._has_any):
            return frame.offset
        total = self.layout.times(frame, self.values)
        return total if frame.offset is None else np.add(total, frame.offset, out=total)


def uncentring(layouts: Sequence[Layout]) -> Array:
    """The matrix that turns a group's centred effects into those of the columns themselves."""
    from scipy.linalg import block_diag

    return np.asarray(block_diag(*(own.uncentred(np.eye(own.design.width)) for own in layouts)))


def _columns(layout: Layout, frame: Frame) -> list[Array | None]:
    design = layout.design
    others = list(layout.block(frame).dense[design.intercept :]) if design.terms else []
    return [*[None] * design.intercept, *others]
