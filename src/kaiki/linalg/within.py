"""Working columns less what the groups' effects explain of them."""

from dataclasses import dataclass

import numpy as np

from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupLayout
from kaiki.linalg.basis import Basis


@dataclass(eq=False)
class Within(Basis):
    """W - ZM, for the columns W of the `whole` basis and the `explained` M.

    The coefficients' errors and the rows' scores are those of these.
    """

    whole: Basis
    groups: GroupLayout
    explained: Array

    @classmethod
    def of(cls, whole: Basis, groups: GroupLayout, explained: Array, means: Array | None = None) -> "Within":
        """Absorbed effects explain the `means` of the columns too, which the intercept must give back."""
        own = whole
        if means is not None:
            centred = np.eye(len(means))
            centred[0] -= means
            columns = np.flatnonzero(means)
            own = whole.with_remainders(columns, whole.to_design(centred[:, columns]))
        return cls(own.layout, own.replaced, own.remainders, own.noise, whole, groups, explained)

    def block(self, frame: Frame) -> Block:
        dense = self.whole.block(frame).dense - self.groups.times(frame, self.explained).T
        return Block(self.shape, dense, [], [], disposable=True)
