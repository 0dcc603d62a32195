"""The levels of a factor: finding them over blocks, and coding rows by them."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np

from kaiki.data.table import Array, Coded, label_text, smallest_codes
from kaiki.data.times import respelt
from kaiki.data.whole import as_labels, has_long, held_exactly, is_rounded
from kaiki.formula.names import fold
from kaiki.formula.values import label_texts

UNSEEN = -2


@dataclass(slots=True)
class Frequencies:
    """How often each label of a factor has occurred."""

    labels: Array
    counts: Array
    origin: str

    @classmethod
    def of(cls, factor: Coded, weights: Array | None) -> Self:
        # Code -1, a missing value, is counted apart.
        counts = np.bincount(np.add(factor.codes, 1, dtype=np.intp), weights, len(factor.labels) + 1)
        return cls(factor.labels, counts[1:], factor.origin)

    def __add__(self, other: object) -> "Frequencies":
        if not isinstance(other, Frequencies):
            return self  # a column that is numbers in another part is refused once all are seen
        if not len(self.labels) or not len(other.labels):
            return self if len(self.labels) else other
        alike = self.labels.dtype == other.labels.dtype
        if self.labels is other.labels or (alike and np.array_equal(self.labels, other.labels)):
            return Frequencies(self.labels, self.counts + other.counts, self.origin)
        # Parts that declare different orders declare none.
        origins = (self.origin, other.origin)
        origin = "text" if "text" in origins else "digits" if "digits" in origins else "factor"
        labels, counts = np.concatenate([self.labels, other.labels]), np.append(self.counts, other.counts)
        if labels.dtype != object:
            if not alike and has_long(labels):  # NumPy has rounded them
                labels = held_exactly([*self.labels.tolist(), *other.labels.tolist()])
            distinct, places = np.unique(labels, return_inverse=True)
            return Frequencies(
                as_labels(distinct),
                np.bincount(places, counts),
                "digits" if distinct.dtype == object else origin,
            )
        index: dict[str, int] = {}
        places = np.array([index.setdefault(label_text(label), len(index)) for label in labels.tolist()])
        return Frequencies(np.array(list(index), dtype=object), np.bincount(places, counts), origin)

    @property
    def has_listed_labels(self) -> bool:
        """Whether the labels came as a list of their own, and not from the values that occur."""
        return self.origin in ("declared", "sorted")

    def present(self) -> "Frequencies":
        """The labels that occurred: in their declared order, else by value or code point."""
        places = self._present_places()
        return Frequencies(self.labels[places], self.counts[places], self.origin)

    def levels(self) -> "Levels":
        """Those of `present`."""
        return Levels(self.labels).at(self._present_places())

    def _present_places(self) -> Array:
        places = self.counts.nonzero()[0]
        if self.has_listed_labels:
            return places
        if self.labels.dtype != object:
            return np.asarray(places[np.argsort(self.labels[places], kind="stable")])
        labels = self.labels.tolist()
        labels = list(map(Decimal, labels)) if self.origin == "digits" else labels
        return np.array(sorted(places.tolist(), key=labels.__getitem__), dtype=np.intp)


class Levels:
    """A factor's levels, the baseline first.

    With `open_baseline`, the baseline's name is unknown, as in a published equation, so no value is
    taken for it.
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

    @cached_property
    def _by_time(self) -> dict[str, int]:
        """Levels such as "2024-01-05 00:00:00+09:00", by the name that such a time has."""
        places = {respelt(name): place for name, place in self._by_name.items()}
        return places if len(places) == len(self) else {}

    def as_column(self) -> Coded:
        """A column with each level once."""
        return Coded(np.arange(len(self)), self.labels, "declared")

    def find(self, value: object) -> int | None:
        """The place of a level that a user names, perhaps in another case or width."""
        name = label_text(value)
        if name in self._by_name:
            return self._by_name[name]
        if isinstance(value, date | np.datetime64) and respelt(name) in self._by_name:
            return self._by_name[respelt(name)]
        matches = [place for place, level in enumerate(self.names) if fold(level) == fold(name)]
        return matches[0] if len(matches) == 1 else None

    def with_baseline(self, place: int) -> "Levels":
        """The same levels with one moved to the front."""
        return self.at(np.array([place, *range(place), *range(place + 1, len(self))]))

    def at(self, places: Array) -> "Levels":
        """Some of the levels. They know where they came from, so that codes need no label compared."""
        chosen = Levels(self.labels[places])
        source, recoding = chosen._last = self._last or (self.labels, None)
        if len(places) == len(self.labels) and places.tolist() == list(range(len(places))):
            return chosen
        own = np.full(len(self) + 2, UNSEEN, np.min_scalar_type(-len(chosen) - 1))
        own[places], own[-1] = np.arange(len(chosen)), -1
        chosen._last = source, own if recoding is None else own[recoding]
        return chosen

    def encode(self, factor: Coded) -> Array:
        """Each row's place among the levels: -1 where it is missing, UNSEEN where it is none of them."""
        last = self._last
        if last is None or last[0] is not factor.labels:
            places = self._places_of(factor)
            same = not np.count_nonzero(places != np.arange(len(places)))
            last = self._last = (
                factor.labels,
                None if same else smallest_codes(np.append(places, -1), len(self)),
            )
        codes = factor.codes if last[1] is None else last[1].take(factor.codes)
        return smallest_codes(codes, len(self))

    def _places_of(self, factor: Coded) -> Array:
        own, given = self.labels, factor.labels
        if own.dtype.kind in "iu" and given.dtype.kind != "O" and given.dtype != own.dtype and has_long(own):
            # NumPy would compare them as floats. A float of this length has lost digits, and is no level.
            index = {label: place for place, label in enumerate(own.tolist())}
            return np.array(
                [UNSEEN if is_rounded(x) else index.get(x, UNSEEN) for x in given.tolist()], np.intp
            )
        if own.dtype != object and given.dtype != object:
            if own.dtype.kind == "f" and (own == own.astype(np.float32)).all():
                # Saved models have the float32 categories of pandas in full, as 0.20000000298 for 0.2.
                short = given.astype(np.float32)
                given = np.where(short == np.rint(short), given, short)
            order = np.argsort(own, kind="stable")
            places = order[np.minimum(np.searchsorted(own[order], given), len(self) - 1)]
            return np.where(own[places] == given, places, UNSEEN)
        names = self._by_name
        found = [
            names[text] if text in names else self._by_time.get(text, UNSEEN) for text in label_texts(factor)
        ]
        places = np.array(found, dtype=np.intp)
        return np.where(list(map(is_rounded, given)), UNSEEN, places) if given.dtype.kind == "f" else places


class OpenLevels(Levels):
    """A factor's levels with one more at the end, which any other value has."""

    def __init__(self, known: Levels) -> None:
        super().__init__(np.array([*known.names, "(average)"], dtype=object))
        self._known = known

    def encode(self, factor: Coded) -> Array:
        codes = smallest_codes(self._known.encode(factor), len(self))
        return np.where(codes == UNSEEN, codes.dtype.type(len(self._known)), codes)
