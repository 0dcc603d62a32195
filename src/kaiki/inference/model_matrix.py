"""The model matrix of some rows, which a fit itself never builds."""

from functools import partial
from typing import Any

import numpy as np

from kaiki.data.source import InMemory
from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.rows import block_rows
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates
from kaiki.inference.linear_predictors import linear_predictors
from kaiki.inference.new_rows import NewRows
from kaiki.notes import silenced

MAX_CELLS = 250_000_000


def model_matrix(model: Estimates, rows: NewRows) -> Columns:
    """The columns of each formula once, with NaN throughout an incomplete row."""
    parts = {own.formula: own for own in linear_predictors(model)}.values()
    names = [
        model.names[own.start + column] if own.formula else own.design.names[column]
        for own in parts
        for column in own.columns
    ]
    source = rows.source
    count = source.size if isinstance(source, InMemory) else source.sum(len, block_rows([model.design])) or 0
    if count * len(names) > MAX_CELLS:
        raise KaikiError(
            "The model matrix would have {rows} rows and {columns} columns, and the limit is {limit} million "
            "cells. Ask for fewer rows at a time.",
            rows=count,
            columns=len(names),
            limit=MAX_CELLS // 1_000_000,
        )
    if not names:
        return {}
    task = partial(_columns, [(Layout(own.design), own.columns.start) for own in parts])
    with silenced():  # what would put a prediction in doubt has no bearing on X
        matrix = rows.map(model.equation, task, len(names))
    return dict(zip(names, matrix, strict=True))


def _columns(layouts: list[tuple[Layout, int]], frame: Frame, *_: Any) -> Array:
    return np.vstack([_written_out(layout.block(frame))[first:] for layout, first in layouts])


def _written_out(block: Block) -> Array:
    """By [column, row]."""
    matrix = np.zeros((block.shape.width, len(block)))
    matrix[block.shape.dense_columns] = block.dense
    for group, codes, multiplier in block.coded():
        own = np.equal.outer(group.cells, codes) if group.cells is not None else group.matrix[:, codes]
        matrix[group.columns] += own if multiplier is None else own * multiplier
    return matrix
