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
    """XT - ZM, where `explained` is M. The coefficients' errors and the rows' scores are those of these.

    Absorbed effects explain the `means` of the columns too, which the intercept must give back.
    """

    groups: GroupLayout
    explained: Array
    means: Array

    @classmethod
    def of(cls, basis: Basis, groups: GroupLayout, explained: Array, means: Array | None = None) -> "Within":
        means = np.zeros(basis.shape.width) if means is None else means
        return cls(basis.layout, basis.replaced, basis.remainders, basis.noise, groups, explained, means)

    def block(self, frame: Frame) -> Block:
        dense = super().block(frame).dense - self.groups.times(frame, self.explained).T
        return Block(self.shape, dense, [], [], disposable=True)

    def to_design(self, working: Array) -> Array:
        return super().to_design(self._shifted(working, -1))

    def from_design(self, coefficients: Array) -> Array:
        return self._shifted(super().from_design(coefficients), 1)

    def pull_back(self, gradient: Array) -> Array:
        pulled = super().pull_back(gradient)
        return np.asarray(pulled - np.multiply.outer(self.means, pulled[0])) if self.means.any() else pulled

    def _shifted(self, coefficients: Array, sign: int) -> Array:
        shifted = coefficients.copy()
        shifted[:1] += sign * self.means @ coefficients
        return shifted
