"""The categories of an ordinal or multinomial response, and their order."""

import json
import re
import unicodedata

import numpy as np

from kaiki.design.levels import Frequencies, Levels
from kaiki.design.response import require_variation
from kaiki.errors import KaikiError
from kaiki.formula.syntax import Node, label, plain_column
from kaiki.likelihoods.categorical import MAX_CATEGORIES
from kaiki.messages import Message
from kaiki.notes import Note

_NUMBERED = re.compile(r"\s*[(\[]?([-+−]?\d+(?:,\d{3})*(?:\.\d+)?)(.*)")
_UNIT = re.compile(
    r"(?:[-–~〜\d,.+\s]|to\b)*(秒|分|時間|日|週|[かヶケカ]?月|年|千|万|億|(?:sec|min|h(?:ou)?r|day|week|month|year)|[kmc]?[gml]\b)",
    re.IGNORECASE,
)
# In "3日に1回" the first number is the period, and a larger one means less.
_RATE = re.compile(r"[^\d\s.:)\]~〜-]+\d+回")


def require_few(seen: Frequencies, response: Node) -> None:
    """Refuse a response that is a measurement."""
    if np.count_nonzero(seen.counts) > MAX_CATEGORIES:
        raise KaikiError(
            "The response {name} has over {limit} different values, too many for categories. "
            "Group them with cut(), or model the number itself.",
            name=label(response),
            limit=MAX_CATEGORIES,
        )


def choose_categories(seen: Frequencies, response: Node, is_ordered: bool) -> Levels:
    """Those that occur. Where the order matters, the alphabet is never taken for it."""
    require_few(seen, response)
    categories = seen.levels()
    require_variation(categories, response)
    if not is_ordered or categories.labels.dtype != object or seen.origin in ("declared", "digits"):
        return categories
    if (numbers := _leading_numbers(categories.names)) is not None:
        return Levels(categories.labels[np.argsort(numbers)])
    if plain_column(response) is None:
        raise KaikiError(
            "The order of {name} is not known. List its values from the lowest to the highest, by "
            "rearranging this: factor({name}, levels = c({levels}))",
            name=label(response),
            levels=json.dumps(categories.names, ensure_ascii=False)[1:-1],
        )
    raise KaikiError(
        "The response {name} is text, and its order is not known. List its values from the lowest to the "
        "highest, by rearranging this: levels={levels}",
        name=label(response),
        levels=json.dumps({plain_column(response): categories.names}, ensure_ascii=False),
    )


def category_notes(seen: Frequencies, categories: Levels, name: str, is_ordered: bool) -> list[Note]:
    """What was taken for the order or the baseline, and the categories of `seen` that no row has."""
    names = categories.names
    message = (
        Message("The order of {name} is {order}.", name=name, order=" < ".join(names))
        if is_ordered
        else Message('Each category of {name} is compared with "{baseline}".', name=name, baseline=names[0])
    )
    notes = [Note("categories", message)]
    known = Levels(seen.labels if seen.has_listed_labels else seen.present().labels).names
    if empty := [own for own in known if own not in names]:
        message = Message(
            "No row that was used has {name} = {values}, so the model gives {values:it|them} no probability.",
            name=name,
            values=empty,
        )
        notes.append(Note("empty_category", message, warning=True))
    return notes


def _leading_numbers(names: list[str]) -> list[float] | None:
    """Those of labels such as "5. Good", "②" and "30代", if they are distinct and in one unit."""
    found = list(filter(None, map(_leading_number, names)))
    numbers, rests = [number for number, _ in found], [rest for _, rest in found]
    if len(set(numbers)) < len(names):
        return None
    if not all(rest[:1] in ".:)]" for rest in rests) and len({_unit(rest) for rest in rests} - {None}) > 1:
        return None  # as in "30 min" and "1 hour"
    return None if any(_RATE.match(rest) for rest in rests) else numbers


def _unit(rest: str) -> str | None:
    return match[1].lower() if (match := _UNIT.match(rest)) else None


def _leading_number(name: str) -> tuple[float, str] | None:
    """With the text after it."""
    if (first := name.strip()[:1]) and unicodedata.category(first) in ("No", "Nl"):
        return unicodedata.numeric(first), ""
    match = _NUMBERED.match(unicodedata.normalize("NFKC", name))
    return (float(match[1].replace(",", "").replace("−", "-")), match[2]) if match else None
