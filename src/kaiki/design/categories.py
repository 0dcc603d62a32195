"""The categories of an ordinal or multinomial response, and their order."""

import json
import re
import unicodedata

import numpy as np

from kaiki.design.levels import Frequencies, Levels
from kaiki.errors import KaikiError
from kaiki.formula.syntax import Node, label, plain_column
from kaiki.likelihoods.categorical import MAX_CATEGORIES
from kaiki.messages import Message
from kaiki.notes import Note

_NUMBERED = re.compile(r"\s*[(\[]?([-+−]?\d+(?:,\d{3})*(?:\.\d+)?)(.?)")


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
    categories = Levels(seen.present().labels)
    if len(categories) < 2:
        raise KaikiError(
            "The response {name} is {values} in every row, so there is nothing to explain.",
            name=label(response),
            values=categories.names,
        )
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
    """What was taken for the order or the baseline, and the categories that no row has."""
    names = categories.names
    message = (
        Message("The order of {name} is {order}.", name=name, order=" < ".join(names))
        if is_ordered
        else Message('Each category of {name} is compared with "{baseline}".', name=name, baseline=names[0])
    )
    notes = [Note("categories", message)]
    if seen.has_listed_labels and (empty := [own for own in Levels(seen.labels).names if own not in names]):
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
    numbers, units = [number for number, _ in found], {unit for _, unit in found if unit.isalpha()}
    if len(set(numbers)) < len(names):
        return None
    # "30分" and "1時間" differ in their units, while "1低い" and "2高い" are only numbered.
    return numbers if len(units) < 2 or max(numbers) - min(numbers) == len(names) - 1 else None


def _leading_number(name: str) -> tuple[float, str] | None:
    """With the character after it."""
    if (first := name.strip()[:1]) and unicodedata.category(first) in ("No", "Nl"):
        return unicodedata.numeric(first), ""
    match = _NUMBERED.match(unicodedata.normalize("NFKC", name))
    return (float(match[1].replace(",", "").replace("−", "-")), match[2]) if match else None
