"""A response's categories, in few enough groups for each to have a colour."""

from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.records import Regression
from kaiki.messages import Message

#: Enough for a seven-point scale.
MOST_GROUPS = 7
_RUNS = 5


class CategoryGroups(NamedTuple):
    """`members` is 1 at [group, category] where the category belongs to the group."""

    names: list[Message | str]
    members: Array

    @classmethod
    def of(cls, regression: Regression) -> "CategoryGroups":
        """Too many are merged: ordered ones into runs of like size, and else the rarest into one."""
        names, shares = regression.estimates.outcomes, np.array(regression.rows.totals.shares)
        assert names
        if len(names) <= MOST_GROUPS:
            return cls(list(names), np.eye(len(names)))
        if regression.estimates.likelihood.is_ordered:
            runs = ((shares.cumsum() - shares / 2) * _RUNS).astype(np.intp)
            members = np.unique(runs)[:, None] == runs
            ends = (dict.fromkeys(own.nonzero()[0][[0, -1]]) for own in members)
            return cls([" – ".join(names[place] for place in own) for own in ends], 1.0 * members)
        common = np.sort(np.argsort(-shares, kind="stable")[: MOST_GROUPS - 1])
        units = np.eye(len(names))[common]
        rest = Message("the other {count}", count=len(names) - len(common))
        return cls([*(names[place] for place in common), rest], np.vstack([units, 1 - units.sum(axis=0)]))

    @property
    def are_merged(self) -> bool:
        return bool(self.members.shape[0] < self.members.shape[1])

    def observed(self, y: Array) -> Array:
        """By [group, row], whether the row's category is in the group."""
        return np.asarray(self.members[:, y.astype(np.intp)])
