"""The levels of a factor: finding them over blocks, and coding rows by them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kaiki.data.table import Array, Coded, label_text, smallest_codes
from kaiki.formula.names import fold
from kaiki.formula.values import label_texts

UNSEEN = -2


@dataclass(slots=True)
class Seen:
    """How often each label of a factor has occurred."""

    labels: Array
    counts: Array
    origin: str

    @classmethod
    def of(cls, factor: Coded, weights: Array | None) -> Self:
        return cls(factor.labels, np.bincount(factor.codes, weights, len(factor.labels)), factor.origin)

    def __add__(self, other: "Seen") -> "Seen":
        if self.labels is other.labels or np.array_equal(self.labels, other.labels):
            return Seen(self.labels, self.counts + other.counts, self.origin)
        # Parts that declare different orders declare none.
        origin = "text" if self.origin == "text" else "factor"
        labels, counts = np.concatenate([self.labels, other.labels]), np.append(self.counts, other.counts)
        if labels.dtype != object:
            distinct, places = np.unique(labels, return_inverse=True)
            return Seen(distinct, np.bincount(places, counts), origin)
        index: dict[str, int] = {}
        places = np.array([index.setdefault(label_text(label), len(index)) for label in labels.tolist()])
        return Seen(np.array(list(index), dtype=object), np.bincount(places, counts), origin)

    def present(self) -> "Seen":
        """The labels that occurred: in their declared order, else by value or code point."""
        places = self.counts.nonzero()[0]
        if self.origin != "declared":
            labels = self.labels.tolist()
            places = np.array(sorted(places.tolist(), key=labels.__getitem__), dtype=np.intp)
        return Seen(self.labels[places], self.counts[places], self.origin)


class Levels:
    """A factor's levels, the baseline first.

    With `open_baseline`, the baseline's name is unknown, as in a published equation, and it is
    taken to be the one value in the data that is no other level.
    """

    def __init__(self, labels: Array, open_baseline: bool = False) -> None:
        self.labels, self.open_baseline = labels, open_baseline
        self._last: tuple[Array, Array | None] | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def names(self) -> list[str]:
        return label_texts(self.as_column())

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def as_column(self) -> Coded:
        """A column with each level once."""
        return Coded(np.arange(len(self)), self.labels, "declared")

    def find(self, value: object) -> int | None:
        """The place of a level that a user names, perhaps in another case or width."""
        name = label_text(value)
        if name in self._by_name:
            return self._by_name[name]
        matches = [place for place, level in enumerate(self.names) if fold(level) == fold(name)]
        return matches[0] if len(matches) == 1 else None

    def with_baseline(self, place: int) -> "Levels":
        """The same levels with one moved to the front."""
        return Levels(self.labels[[place, *range(place), *range(place + 1, len(self))]])

    def encode(self, factor: Coded) -> Array:
        """Each row's place among the levels: -1 where it is missing, UNSEEN where it is none of them."""
        last = self._last
        if last is None or last[0] is not factor.labels:
            places = self._places_of(factor)
            same = (places == np.arange(len(places))).all()
            last = self._last = (
                factor.labels,
                None if same else smallest_codes(np.append(places, -1), len(self)),
            )
        codes = factor.codes if last[1] is None else last[1].take(factor.codes)
        if self.open_baseline and len(others := np.unique(factor.codes[codes == UNSEEN])) == 1:
            is_misspelt_level = self.find(factor.labels[others[0]]) is not None
            codes = codes if is_misspelt_level else np.where(codes == UNSEEN, 0, codes)
        return smallest_codes(codes, len(self))

    def _places_of(self, factor: Coded) -> Array:
        if self.labels.dtype != object and factor.labels.dtype != object:
            order = np.argsort(self.labels, kind="stable")
            places = order[np.minimum(np.searchsorted(self.labels[order], factor.labels), len(self) - 1)]
            return np.where(self.labels[places] == factor.labels, places, UNSEEN)
        return np.array([self._by_name.get(text, UNSEEN) for text in label_texts(factor)], dtype=np.intp)
