"""What a search returns for a model with groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupEffects, GroupLayout
from kaiki.estimation.solution import Solution
from kaiki.linalg.null_space import NullSpace
from kaiki.linalg.within import Within

if TYPE_CHECKING:
    from kaiki.linalg.elimination import Solver
    from kaiki.linalg.group_gram import GroupPattern


@dataclass(frozen=True, eq=False)
class EffectCovariance:
    """C = ΛH⁻¹Λ′: that of the groups' effects if the coefficients were known, for a dispersion of 1.

    Absorbed effects have no `roots` Λ.
    """

    layout: GroupLayout
    pattern: "GroupPattern"
    solver: "Solver"
    roots: Sequence[Array] | None = None

    @cached_property
    def whitened_blocks(self) -> list[Array]:
        """Those of H⁻¹."""
        return self.pattern.diagonal_blocks(self.solver)

    def of_rows(self, frame: Frame) -> Array:
        """z′Cz in each row, for the groups that are known. It is NaN where H⁻¹ is too large to be known."""
        total, places = np.zeros(len(frame)), []
        for k, (codes, blocks, columns) in enumerate(self.layout.known(frame, self.whitened_blocks)):
            own = np.array(np.broadcast_arrays(*(np.ones(1) if c is None else c for c in columns)))
            own = own if self.roots is None else self.roots[k].T @ own
            total += (blocks.take(codes, axis=2) * own * own[:, None]).sum(axis=(0, 1))
            if len(frame.groups) > 1:
                places.append(list(zip(self.pattern.places(k)[:, codes], own, strict=True)))
        for first, second in combinations(places, 2):
            for rows, left in first:
                for columns_at, right in second:
                    total += 2 * self.solver.entries(rows, columns_at) * left * right
        return total


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedSolution(Solution):
    """The problem's columns are those within the groups. `effects` go with the columns of X itself."""

    effects: GroupEffects
    effect_covariance: EffectCovariance

    @property
    def within(self) -> Within:
        assert isinstance(self.problem.basis, Within)
        return self.problem.basis

    def effect_variances(self, frame: Frame) -> Array:
        return self.effect_covariance.of_rows(frame)


@dataclass(frozen=True, eq=False, kw_only=True)
class AbsorbedSolution(GroupedSolution):
    """The effects average 0, so the intercept is the groups' average."""

    #: How many of the effects are not redundant.
    absorbed_rank: int
    #: The columns that the effects explain, alone or with other columns.
    absorbed: NullSpace | None
    #: The sum of squares that the columns explain within the groups.
    explained: float
    #: The sign of each working coefficient that runs off, and how many rows are thereby fitted exactly.
    runaway: Array
    separated_rows: float

    @property
    def rank(self) -> int:
        return super().rank - len(self.absorbed or ()) + self.absorbed_rank - 1

    def effect_variances(self, frame: Frame) -> Array:
        """The intercept has a part in both."""
        return np.asarray(super().effect_variances(frame) - self.inverse.variances()[0])

    @property
    def null_spaces(self) -> list[NullSpace]:
        return [*super().null_spaces, *([self.absorbed] if self.absorbed else [])]


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedSolution(GroupedSolution):
    """`deviance` is that of the rows given the groups' effects."""

    #: Λ of each grouping's centred effects, for a dispersion of 1; and the rank of each term's part.
    roots: list[Array]
    ranks: list[list[int]]
    #: The estimated σ², or 1.
    scale: float
    #: What the groups add to -2ℓ of the rows given their effects.
    correction: float
    theta_error: float = np.nan
    #: Makes those of `Satterthwaite`.
    sensitivities: Callable[[], Array] | None = None

    def dispersion(self, count: float) -> float:
        return self.scale
