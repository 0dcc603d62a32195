"""Columns as NumPy arrays, whatever frame they came from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from kaiki.messages import Message

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Kind: TypeAlias = Literal["number", "date", "boolean", "text"]
Locator: TypeAlias = Callable[[int], Message]

BOOLEAN_LABELS = np.array([False, True])


# From here on, float64 cannot tell a whole number from its neighbour.
LONG = 2**53


class Rounded(np.ndarray[Any, np.dtype[np.float64]]):
    """Floats to compute with. `exact` has the same rows as they are compared and made levels."""

    exact: Array | None = None

    @staticmethod
    def of(values: Array, exact: Array) -> "Rounded":
        column = values.view(Rounded)
        column.exact = exact
        return column

    def __getitem__(self, rows: Any) -> Any:
        part = super().__getitem__(rows)
        if isinstance(part, Rounded):
            vars(part).update(vars(self), exact=None if self.exact is None else self.exact[rows])
        return part

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return np.ndarray.view, (np.asarray(self), type(self)), vars(self) or None

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state)


class Days(Rounded):
    """Dates and times as days since 1970, or durations in days.

    `clock` is a zone's name or one of those in `times`. Counts that a model has made itself have none.
    """

    clock: str | None = None


@dataclass(slots=True)
class Coded:
    """A categorical column: `labels[codes]`, with code -1 where a value is missing.

    `origin` is "text" for plain strings, "factor" where the user has asked for categories, "digits"
    where those are numbers that only text can hold, and "declared" where the order of the labels is the
    user's too. "sorted" labels were listed by a library, in an order that says nothing.
    `times` are what the labels stand for, if they name times.
    """

    codes: Array
    labels: Array
    origin: Literal["text", "factor", "digits", "sorted", "declared"]
    times: Days | None = None

    def __getitem__(self, rows: slice | Array) -> "Coded":
        return Coded(self.codes[rows], self.labels, self.origin, self.times)

    def __len__(self) -> int:
        return len(self.codes)

    def of_origin(self, origin: Literal["text", "factor"]) -> "Coded":
        return Coded(self.codes, self.labels, origin, self.times)


Column: TypeAlias = Array | Coded


class Sliceable(Protocol):
    """A column, or something that makes a part of one on demand."""

    def __getitem__(self, rows: slice | Array, /) -> Column: ...


@dataclass(slots=True)
class Table:
    """Some rows of the data. `positions` are their places in the whole, for naming them."""

    columns: dict[str, Column]
    positions: range | Array
    locator: Locator

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Array) -> "Table":
        """The rows at the given indices."""
        known = self.positions
        positions = rows + known.start if isinstance(known, range) else known[rows]
        return Table({name: column[rows] for name, column in self.columns.items()}, positions, self.locator)

    def replace(self, changes: dict[str, Column]) -> "Table":
        """The same rows with some columns changed."""
        return Table(self.columns | changes, self.positions, self.locator)

    def locate(self, row: int) -> Message:
        """Where the user finds a row."""
        return self.locator(int(self.positions[row]))


def locate_by_position(position: int) -> Message:
    """Name a row of a frame both as people count and as Python does."""
    return Message("row {number} (index {index})", number=position + 1, index=position)


def booleans(truth: Array, missing: Array | None = None) -> Coded:
    """Truth values as a factor, which is how a design treats them."""
    codes = truth.view(np.int8)
    if missing is not None:
        codes = np.where(missing, np.int8(-1), codes)
    return Coded(codes, BOOLEAN_LABELS, "declared")


def kind_of(column: Column) -> Kind:
    """What a column holds."""
    if isinstance(column, Coded):
        return "boolean" if column.labels.dtype == bool else "text"
    return "date" if isinstance(column, Days) else "number"


def gaps(column: Column) -> Array:
    """Where a column has no value."""
    return column.codes < 0 if isinstance(column, Coded) else np.isnan(np.asarray(column))


def label_text(label: object) -> str:
    """A level's name: 6 and 6.0 are both "6", and truth values are spelled as in R."""
    if isinstance(label, bool | np.bool_):
        return "TRUE" if label else "FALSE"
    if isinstance(label, float | np.floating):
        # A float32 is named by the fewest digits that tell it from its neighbours.
        number = float(label if isinstance(label, float) or label.is_integer() else str(label))
        return str(int(number)) if number.is_integer() and abs(number) < 1e18 else f"{number:.15g}"
    return str(label)


def smallest_codes(codes: Array, count: int) -> Array:
    """Codes in the narrowest signed type that holds `count` labels."""
    return codes.astype(np.min_scalar_type(-count - 1), copy=False)
