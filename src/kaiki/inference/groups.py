"""Sums within groups of rows, which take one pass however many groups there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np

from kaiki.data.by_key import ByKey
from kaiki.data.table import Array, Coded
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.levels import Frequencies, Levels
from kaiki.design.rows import Rows
from kaiki.design.shape import Dummies, Shape
from kaiki.errors import KaikiError
from kaiki.formula.evaluate import Learned, evaluate
from kaiki.formula.syntax import Name
from kaiki.formula.values import as_factor
from kaiki.linalg.predictors import Stack

MAX_GROUPS = 10_000


@dataclass(frozen=True, eq=False)
class RowGroups:
    """The place of each row of a frame among `count` groups.

    With `absorbed`, the frame's codes and the size of some groupings, gradients go on to their effects.
    """

    codes: Array
    count: int
    absorbed: Sequence[tuple[Array, int]] = ()

    def sums(self, values: Array) -> Array:
        """Σ v, by group."""
        return (
            np.add.reduce(values, keepdims=True)
            if self.count == 1
            else np.bincount(self.codes, values, self.count)
        )

    def column_sums(self, block: Block, values: Array) -> Array:
        """Σ v x, by [group, column]."""
        return (
            block.transpose_times(values)[None] if self.count == 1 else block.cross(self._dummies, values).T
        )

    def gradients(self, stack: Stack, slopes: Sequence[Any]) -> Array:
        """Σ sₖxₖ for each linear predictor and then each extra parameter, by [group, parameter]."""
        if self.count == 1 and not self.absorbed:
            return stack.transpose_times(slopes)[None]
        each = [np.broadcast_to(own, len(stack)) for own in slopes]
        parts = [self.column_sums(block, own) for block, own in zip(stack.blocks, each, strict=False)]
        effects = [
            np.bincount(self.codes.astype(np.intp) * size + codes, each[0], self.count * size).reshape(
                -1, size
            )
            for codes, size in self.absorbed
        ]
        return np.column_stack([*parts, *map(self.sums, each[len(parts) :]), *effects])

    @cached_property
    def _dummies(self) -> Block:
        """A column for each group, as of a factor that is none of the model's."""
        places = np.arange(self.count)
        shape = Shape(
            self.count, places[:0], (Dummies((-1,), (self.count,), (), places, places),), places >= 0, False
        )
        return Block(shape, np.empty((0, len(self.codes))), [self.codes], [None])


@dataclass(frozen=True, eq=False)
class ValueGroups:
    """The combinations of some columns' values that occur, by their sorted `keys`.

    A missing value, which a formula with is.na() keeps, comes after a column's `levels`.
    """

    levels: dict[str, Levels]
    learned: Learned
    keys: Array

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def labels(self) -> dict[str, list[Any]]:
        """Each group's value in each column."""
        places = np.unravel_index(self.keys, _sizes(self.levels), order="F") if self.levels else ()
        return {
            name: np.append(levels.labels.astype(object), [None])[own].tolist()
            for (name, levels), own in zip(self.levels.items(), places, strict=True)
        }

    def of(self, frame: Frame) -> RowGroups:
        """The groups of a frame's rows."""
        keys = _keys(self.levels, self.learned, frame)
        return RowGroups(keys if self.keys[-1] < len(self) else np.searchsorted(self.keys, keys), len(self))


EVERY_ROW = ValueGroups({}, {}, np.zeros(1, np.intp))


def grouping(rows: Rows, columns: list[str]) -> ValueGroups:
    """One pass for the columns' values, and one for their combinations if there are several columns."""
    if not columns:
        return EVERY_ROW
    learned = rows.recipe.design.learned
    found = rows.sum(partial(_values, columns, learned))
    levels = {name: seen.levels() for name, (seen, _) in found.items()}
    if prod(_sizes(levels)) > 2**62:
        raise _too_many(columns)
    if len(columns) == 1:
        keys = np.arange(len(levels[columns[0]]) + bool(found[columns[0]][1]))
    else:
        keys = rows.sum(partial(_combinations, levels, learned)).totals()[0]
    if len(keys) > MAX_GROUPS:
        raise _too_many(columns)
    return ValueGroups(levels, learned, keys)


def cell_keys(places: Sequence[Array], sizes: Sequence[int], count: int) -> Array:
    """One number for each of `count` combinations of places, the first varying fastest."""
    keys = np.zeros(count, np.intp)
    for own, size in zip(reversed(places), reversed(sizes), strict=True):
        keys = keys * size + own
    return keys


def distinct(keys: Array) -> ByKey:
    """The keys that occur, as a sum over blocks."""
    return ByKey(keys, np.empty((0, len(keys))))


def _factor(name: str, learned: Learned, frame: Frame) -> Coded:
    return as_factor(evaluate(Name(name), frame.table.columns, learned))


def _values(columns: list[str], learned: Learned, frame: Frame) -> dict[str, tuple[Frequencies, int]]:
    found = {}
    for name in columns:
        factor = _factor(name, learned, frame)
        found[name] = Frequencies.of(factor, None), int((factor.codes < 0).sum())
        if np.count_nonzero(found[name][0].counts) > MAX_GROUPS:
            raise _too_many([name])
    return found


def _sizes(levels: dict[str, Levels]) -> list[int]:
    return [len(own) + 1 for own in levels.values()]


def _keys(levels: dict[str, Levels], learned: Learned, frame: Frame) -> Array:
    codes = (own.encode(_factor(name, learned, frame)).astype(np.intp) for name, own in levels.items())
    places = [np.where(own < 0, size - 1, own) for own, size in zip(codes, _sizes(levels), strict=True)]
    return cell_keys(places, _sizes(levels), len(frame))


def _combinations(levels: dict[str, Levels], learned: Learned, frame: Frame) -> ByKey:
    found = distinct(_keys(levels, learned, frame))
    if len(found.totals()[0]) > MAX_GROUPS:
        raise _too_many(list(levels))
    return found


def _too_many(columns: list[str]) -> KaikiError:
    return KaikiError(
        "by= makes over {limit} groups of {names}. For a number, choose some values with at= instead.",
        limit=MAX_GROUPS,
        names=columns,
    )
