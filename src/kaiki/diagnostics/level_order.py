"""The order in which a reader expects a factor's levels along an axis, which need not be the model's."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.formula.evaluate import evaluate
from kaiki.formula.syntax import Call, Name, walk
from kaiki.formula.values import as_factor
from kaiki.inference.grid import CategoricalFocal, is_factor_of_column

# A hyphen after a letter or a digit is no minus sign, as in "Q-1" and "20-29".
_NUMBER = re.compile(r"((?:(?<!\w)-)?(?:\d+(?:,\d{3})*(?:\.\d+)?))")
_INTERVAL = re.compile(r"[(\[](-Inf|-?[\d.]+(?:e[-+]?\d+)?),.*[)\]]")


def natural_order(names: Sequence[str]) -> Array:
    """Names in the alphabet's order go by the numbers in them, so 2月 comes before 10月. Others stay."""
    places = list(range(len(names)))
    if list(names) == sorted(names):
        places.sort(key=lambda place: _pieces(names[place]))
    return np.array(places, np.intp)


def reading_order(design: Design, levels: CategoricalFocal) -> Array:
    """The places of the levels. A baseline goes back among the others, unless those have no order."""
    names, places = levels.names, np.arange(len(levels.names))
    if levels.variable is not None:
        starts = [float(found[1]) for name in names if (found := _INTERVAL.fullmatch(name))]
        return np.argsort(starts) if len(starts) == len(names) else places
    if _is_listed_in_formula(design, levels.column):
        return places
    codes = as_factor(evaluate(Name(levels.column), {levels.column: levels.values}, design.learned)).codes
    own = np.lexsort((codes, codes < 0))
    in_own_order = [names[place] for place in own]
    own = own[natural_order(in_own_order)]
    if own.size and in_own_order == sorted(names) and not all(map(_NUMBER.search, names)):
        return own if in_own_order[0] == names[0] else np.append(0, own[own > 0])
    return np.asarray(own)


def in_reading_order(design: Design, levels: CategoricalFocal) -> CategoricalFocal:
    """The same levels, rearranged."""
    order = reading_order(design, levels)
    return replace(levels, names=[levels.names[place] for place in order], values=levels.values[order])


def _is_listed_in_formula(design: Design, column: str) -> bool:
    """As by factor(x, levels = ...)."""
    factors = (own.node for own in design.variables if own.columns == [column] and is_factor_of_column(own))
    calls = (node for factor in factors for node in walk(factor) if isinstance(node, Call))
    return any(call.function == "c" for call in calls)


def _pieces(name: str) -> list[str | float]:
    """Text and numbers in turn."""
    pieces = _NUMBER.split(unicodedata.normalize("NFKC", name))
    return [float(piece.replace(",", "")) if place % 2 else piece for place, piece in enumerate(pieces)]
