"""Builds blocks of X from frames."""

from collections.abc import Callable, Collection
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.design.arrangement import arrange
from kaiki.design.block import Block, PanelBlock
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.design.shape import Multiplier

_REMEMBERED_BLOCKS = 6


class Layout:
    """X for a design, less `shift` in each column.

    If `expanded`, factors become dense dummy columns, which is quicker for small data. `sum_coded`
    asks for sum-to-zero contrasts and not for differences from the baseline. The variables in `exact` have
    lost nothing to their narrow type.
    """

    def __init__(
        self,
        design: Design,
        expanded: bool = False,
        sum_coded: bool = False,
        shift: Array | None = None,
        exact: Collection[int] = (),
    ) -> None:
        self.design, self.sum_coded, self.shift = design, sum_coded, shift
        self._exact = exact
        self._numeric, self._numeric_columns, self._expanded, self.shape = arrange(
            design, expanded, sum_coded
        )

    @cached_property
    def precision(self) -> Array:
        """The relative rounding error of each column."""
        precision = np.full(self.design.width, 2.0**-53)
        for term, span in zip(self.design.terms, self.design.spans, strict=True):
            # Products are taken in float64.
            if len(term.variables) == 1 and term.variables[0] not in self._exact:
                precision[span.start : span.stop] = self.design.variables[term.variables[0]].precision
        return precision

    def uncentred(self, coefficients: Array) -> Array:
        """Coefficients, along the first axis, for the columns as the user knows them."""
        if self.shift is None:
            return coefficients
        raw = coefficients.copy()
        raw[0] -= self.shift @ coefficients
        return raw

    def centred_rows(self, rows: Array) -> Array:
        """Linear combinations of the user's coefficients as combinations of the centred ones."""
        return rows if self.shift is None else rows - np.outer(rows[:, 0], self.shift)

    def block(self, frame: Frame) -> Block:
        """The frame's rows of X."""
        if frame.memo is None:
            return self._build(frame)
        return remembered(frame.memo, self, self._build, frame)

    def _build(self, frame: Frame) -> Block:
        values, groups = frame.values, self.shape.dummies
        cells = {group.factors: group.level_counts for group in groups}
        joint = {factors: cell_codes(values, factors, counts) for factors, counts in cells.items()}
        codes = [joint[group.factors] for group in groups]
        multipliers = [
            np.asarray(_times(values, s.multiplier), float) if s.multiplier else None for s in groups
        ]
        if frame.panel and frame.panel.variables == self._plain_variables:
            return PanelBlock(self.shape, frame.panel.matrix, codes, multipliers, disposable=True)
        return Block(self.shape, self._dense(frame), codes, multipliers, disposable=frame.memo is None)

    @cached_property
    def _plain_variables(self) -> tuple[int, ...] | None:
        """The variables that, after an intercept, are the dense columns just as they stand."""
        if self._expanded or self.shift is not None or not self.design.intercept:
            return None
        return tuple(part[0][0] if len(part) == 1 else -1 for part in self._numeric)

    def _dense(self, frame: Frame) -> Array:
        first, values = int(self.design.intercept), frame.values
        dense = np.empty((len(self._numeric_columns), len(frame)))
        dense[:first] = 1
        if self._numeric:
            columns = [values[p[0][0]][p[0][1]] if len(p) == 1 else _times(values, p) for p in self._numeric]
            np.concatenate(columns, out=dense[first:].reshape(-1))  # one call copies and converts them all
        if self._expanded:
            numeric, dense = dense, np.empty((self.design.width, len(frame)))
            dense[self._numeric_columns] = numeric
            for group in self._expanded:
                dummies = group.matrix.take(cell_codes(values, group.factors, group.level_counts), axis=1)
                dense[group.columns] = (
                    dummies * _times(values, group.multiplier) if group.multiplier else dummies
                )
        if self.shift is not None:
            shift = self.shift[self.shape.dense_columns]
            for row in shift.nonzero()[0]:
                dense[row] -= shift[row]
        return dense


def remembered(memo: dict[Any, Any], owner: object, build: Callable[[Frame], Block], frame: Frame) -> Block:
    """A small frame's block, built once for as long as its owner is among the last few to ask."""
    if (block := memo.get(owner)) is None:
        if len(memo) >= _REMEMBERED_BLOCKS:
            memo.clear()
        block = memo[owner] = build(frame)
    return block


def cell_codes(values: list[Array], factors: tuple[int, ...], level_counts: tuple[int, ...]) -> Array:
    """Each row's cell among some factors, the first varying fastest."""
    if len(factors) == 1:
        return values[factors[0]].astype(np.intp)
    codes: Array = values[factors[-1]].astype(np.int16 if prod(level_counts) < 1 << 15 else np.intp)
    for factor, count in zip(factors[-2::-1], level_counts[-2::-1], strict=True):
        codes *= count
        codes += values[factor]
    return codes.astype(np.intp, copy=False)


def _times(values: list[list[Array]], multiplier: Multiplier) -> Array:
    (variable, column), *others = multiplier
    result = values[variable][column]
    for variable, column in others:
        result = np.multiply(result, values[variable][column], dtype=float)
    return result
