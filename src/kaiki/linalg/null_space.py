"""Combinations of columns that are zero in every row, and directions along which rows are told apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kaiki.data.table import Array

_NEGLIGIBLE = 1e-10


@dataclass(frozen=True, eq=False)
class Direction:
    """Coefficients d for which x′d counts as zero when it is within `noise` and its own rounding error.

    If it separates rows, `least` is the smallest |x′d| among them.
    """

    vector: Array
    noise: float
    least: float = 0.0

    def slack(self, magnitudes: Any) -> Array:
        """The x′d that counts as zero, given |x|′|d|."""
        return np.asarray(self.noise + 1e-11 * magnitudes)

    def margins(self, block: Any) -> Array:
        """x′d in each row, and exactly 0 where it counts as zero."""
        values = block.times(self.vector)
        return np.asarray(values * (np.abs(values) > self.slack(block.magnitude_times(self.vector))))

    def moves(self, rows: Array) -> Array:
        """Whether each linear combination of the coefficients changes along this direction."""
        return np.asarray(np.abs(rows @ self.vector) > 1e-7 * (np.abs(rows) @ np.abs(self.vector)))


@dataclass(frozen=True, eq=False)
class NullSpace:
    """The `empty` columns, and a row of `vectors` with a 1 for each of the `dependent` ones.

    Each vector has its `noise`, as a Direction has. `norms` are the lengths of X's columns.
    """

    empty: Array
    dependent: Array
    vectors: Array
    noise: Array
    norms: Array

    @property
    def columns(self) -> Array:
        """The columns that get no coefficient. These are the space's coordinates, in this order."""
        return np.append(self.empty, self.dependent)

    def __len__(self) -> int:
        return len(self.empty) + len(self.dependent)

    def estimable(self, width: int) -> Array:
        """Whether each of `width` parameters keeps its coefficient."""
        return ~np.isin(np.arange(width), self.columns)

    def direction(self, coordinates: Array) -> Direction:
        """The member of the space with these coordinates."""
        own, mixed = coordinates[: len(self.empty)], coordinates[len(self.empty) :]
        vector = mixed @ self.vectors
        vector[np.abs(vector) < _NEGLIGIBLE * (np.abs(mixed) @ np.abs(self.vectors))] = 0
        vector[self.empty] += own
        return Direction(vector, float(np.abs(mixed) @ self.noise))

    def probe(self) -> Direction:
        """One generic member: a row that it sends to zero is, in practice, orthogonal to them all."""
        sizes = np.append(
            np.ones(len(self.empty)), (np.abs(self.vectors) * self.norms).max(axis=1, initial=0)
        )
        sizes[len(self.empty) :] /= self.norms[0] or 1
        return self.direction(
            np.random.default_rng(0).uniform(1, 2, len(self)) / np.where(sizes > 0, sizes, 1)
        )

    def remove(self, coefficients: Array) -> Array:
        """Coefficients that give the same Xb with zeros in this space's columns."""
        result = coefficients - self.direction(coefficients[self.columns]).vector
        result[self.columns] = 0
        return np.asarray(result)

    def matrix(self) -> Any:
        """A sparse matrix with a column for each coordinate."""
        from scipy import sparse

        count, width = len(self.empty), len(self.norms)
        units = sparse.csr_array((np.ones(count), (self.empty, np.arange(count))), shape=(width, count))
        return sparse.hstack([units, sparse.csr_array(self.vectors.T)], format="csr")

    def placed(self, columns: slice, width: int) -> "NullSpace":
        """The same space among `width` parameters, of which X's are these `columns`."""
        vectors, norms = np.zeros((len(self.vectors), width)), np.zeros(width)
        vectors[:, columns], norms[columns] = self.vectors, self.norms
        return NullSpace(
            self.empty + columns.start, self.dependent + columns.start, vectors, self.noise, norms
        )

    def within(self, columns: slice) -> "NullSpace":
        """What `placed` has put at these columns."""
        empty, own = ((columns.start <= own) & (own < columns.stop) for own in (self.empty, self.dependent))
        places = (self.empty[empty] - columns.start, self.dependent[own] - columns.start)
        return NullSpace(*places, self.vectors[own, columns], self.noise[own], self.norms[columns])

    def resized(self, width: int) -> "NullSpace":
        """With more or fewer parameters at the end, which it does not move."""
        shared = slice(0, min(width, len(self.norms)))
        return self if width == len(self.norms) else self.within(shared).placed(shared, width)

    def __add__(self, other: "NullSpace") -> "NullSpace":
        """Both, if they have no column in common."""
        names = ("empty", "dependent", "vectors", "noise")
        parts = [np.concatenate([getattr(self, name), getattr(other, name)]) for name in names]
        return NullSpace(parts[0], parts[1], parts[2], parts[3], self.norms + other.norms)

    def last_dependent(self, order: Array) -> "NullSpace":
        """The same space, with a column dependent if those before it in `order` explain it.

        This is Gauss-Jordan elimination from the last column backwards.
        """
        vectors, noise, dependent = self.vectors.take(order, axis=1), self.noise.copy(), self.dependent.copy()
        waiting = np.ones(len(vectors), bool)
        last = _last_nonzero(vectors)
        for _ in range(len(vectors)):
            column = last[waiting].max()
            holders = vectors[:, column].nonzero()[0]
            choices = holders[waiting[holders]]
            pivot = choices[(np.abs(vectors[choices, column]) / noise[choices]).argmax()]
            noise[pivot] /= abs(vectors[pivot, column])
            vectors[pivot] /= vectors[pivot, column]
            dependent[pivot], waiting[pivot] = order[column], False
            if len(others := holders[holders != pivot]):
                change = np.outer(vectors[others, column], vectors[pivot])
                noise[others] += np.abs(vectors[others, column]) * noise[pivot]
                updated = vectors[others] - change
                vectors[others] = updated * (np.abs(updated) > 1e-7 * np.abs(change))
                last[others] = _last_nonzero(vectors[others])
        return NullSpace(self.empty, dependent, vectors.take(np.argsort(order), axis=1), noise, self.norms)


def tidy_null_vectors(vectors: Array, norms: Array, rounding: Array) -> tuple[Array, Array]:
    """Null vectors without the entries that are only rounding error, and the size of what that leaves."""
    whole = np.rint(vectors)
    vectors = np.where((whole != 0) & (np.abs(vectors - whole) < 1e-9), whole, vectors)
    parts = np.abs(vectors) * norms
    cut = np.maximum(_NEGLIGIBLE * parts.max(axis=1), 2 * rounding)
    return np.asarray(vectors * (parts > cut[:, None])), cut


def _last_nonzero(vectors: Array) -> Array:
    return np.asarray(vectors.shape[1] - 1 - (vectors[:, ::-1] != 0).argmax(axis=1))
