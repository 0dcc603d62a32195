"""The clusters of a fit's rows, and whether groups lie within them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.levels import Frequencies, Levels
from kaiki.design.rows import Rows
from kaiki.errors import KaikiError
from kaiki.formula.values import as_factor

_UNSEEN, _SEVERAL = -1, -2


class Clusters(NamedTuple):
    """One column of `cluster=`."""

    column: str
    levels: Levels

    def keys(self, frame: Frame) -> Array:
        return self.levels.encode(as_factor(frame.table.columns[self.column])).astype(np.int64)


def cluster_ways(rows: Rows) -> list[Clusters]:
    """Those of each column. A second one costs a pass."""
    assert rows.clusters
    first, *others = rows.recipe.roles.clusters
    found = (rows.sum(partial(_labels, name)).levels() for name in others)
    ways = [Clusters(first, rows.clusters), *map(Clusters, others, found)]
    for column, levels in ways:
        if len(levels) < 2:
            raise KaikiError(
                "The cluster column {column} has one value, and at least two are needed.", column=column
            )
    return ways


@dataclass(slots=True)
class Nesting:
    """By [way of clustering, group]: the cluster of the group's rows, if they have one."""

    clusters: Array

    @classmethod
    def of(cls, codes: Array, count: int, keys: Sequence[Array]) -> "Nesting":
        clusters = np.full((len(keys), count), _UNSEEN)
        for own, given in zip(clusters, keys, strict=True):
            own[codes] = given
            if (own.take(codes) != given).any():
                own[:] = _SEVERAL
        return cls(clusters)

    def __add__(self, other: "Nesting") -> "Nesting":
        first, second = self.clusters, other.clusters
        both = np.where((first == second) | (second == _UNSEEN), first, _SEVERAL)
        return Nesting(np.where(first == _UNSEEN, second, both))

    @property
    def holds(self) -> bool:
        """Whether no group spans two clusters, for some way of clustering."""
        return bool((self.clusters != _SEVERAL).all(axis=1).any())


def _labels(column: str, frame: Frame) -> Frequencies:
    return Frequencies.of(as_factor(frame.table.columns[column]), None)
