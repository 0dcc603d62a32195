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


class Days(np.ndarray[Any, np.dtype[np.float64]]):
    """Dates and times, as days since 1970."""


@dataclass(slots=True)
class Coded:
    """A categorical column: `labels[codes]`, with code -1 where a value is missing.

    `origin` is "text" for plain strings, "factor" where the user has asked for categories, and
    "declared" where the order of the labels is the user's too.
    """

    codes: Array
    labels: Array
    origin: Literal["text", "factor", "declared"]

    def __getitem__(self, rows: slice | Array) -> "Coded":
        return Coded(self.codes[rows], self.labels, self.origin)

    def __len__(self) -> int:
        return len(self.codes)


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


def label_text(label: object) -> str:
    """A level's name: 6 and 6.0 are both "6", and truth values are spelled as in R."""
    if isinstance(label, bool | np.bool_):
        return "TRUE" if label else "FALSE"
    if isinstance(label, float | np.floating):
        number = float(label)
        return str(int(number)) if number.is_integer() and abs(number) < 1e18 else f"{number:.15g}"
    return str(label)


def smallest_codes(codes: Array, count: int) -> Array:
    """Codes in the narrowest signed type that holds `count` labels."""
    return codes.astype(np.min_scalar_type(-count - 1), copy=False)
