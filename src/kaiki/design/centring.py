"""The layout for a fit: which columns to centre, and how many digits each really has."""

from functools import partial

import numpy as np

from kaiki.data.sums import Extent
from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.rows import SPOT_ROWS, Rows
from kaiki.errors import KaikiError


def lay_out(rows: Rows, design: Design, sum_coded: bool = False) -> Layout:
    """Beside an intercept, a column whose values lie close to one another is shifted.

    For values that near the shift, the subtraction is exact.
    """
    sample = rows.sample(SPOT_ROWS)
    exact = _exact_variables(design, [sample, rows] if sample else [rows])
    expanded = rows.is_small or bool(rows.recipe.design.groupings)
    layout = Layout(design, expanded, sum_coded, exact=exact)
    if not len(layout.shape.dense_columns):
        return layout
    shift = _shift(layout, (sample or rows).sum(partial(_extent, layout)))
    if shift is not None and sample and (rows.recipe.roles.weights or rows.recipe.roles.frequency):
        # A few rows that the sample has missed may carry all the weight, and would lose their digits.
        shift = _shift(layout, rows.sum(partial(_extent, layout)))
    return layout if shift is None else Layout(design, expanded, sum_coded, shift, exact)


def _exact_variables(design: Design, witnesses: list[Rows]) -> list[int]:
    """The variables of a narrow type that show no sign of having been rounded to it."""
    places = [place for place, variable in enumerate(design.variables) if variable.precision > 2.0**-53]
    for rows in witnesses:
        if places:
            signs = rows.sum(partial(_signs_of_rounding, places))
            places = [place for place, found in zip(places, signs, strict=True) if not found.all()]
    return places


def _signs_of_rounding(places: list[int], frame: Frame) -> Array:
    """For each variable: whether any value fills the last bits of its type, and whether any is not a whole
    number that the type can count up to. Rounded values show both.
    """
    signs = []
    for place in places:
        values = frame.values[place][0]
        mantissas, bits = np.frexp(values)[0].astype(float), np.finfo(values.dtype).nmant
        is_count = (values == np.rint(values)) & (np.abs(values) < 2.0 ** (bits + 1))
        signs.append([(mantissas * 2.0 ** (bits - 1) % 1).any(), not is_count.all()])
    return np.array(signs, dtype=int)


def _shift(layout: Layout, extent: Extent) -> Array | None:
    size = np.maximum(extent.high, -extent.low)
    if np.count_nonzero(extreme := (size > 1e100) | ((size < 1e-100) & (size > 0))):
        raise KaikiError(
            "The values of {name} are too large or too small to square. Change their units.",
            name=layout.design.names[layout.shape.dense_columns[extreme.argmax()]],
        )
    far = size > 8 * (extent.high - extent.low)
    far[0] = False
    if not layout.design.intercept or not np.count_nonzero(far):
        return None
    shift = np.zeros(layout.design.width)
    shift[layout.shape.dense_columns[far]] = ((extent.low + extent.high) / 2)[far]
    return shift


def _extent(layout: Layout, frame: Frame) -> Extent:
    return Extent.of(layout.block(frame).dense)
