"""What is minimized, and one pass over the rows that gives its value, gradient and curvature."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.sums import Extent, weighted_sum
from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.gram import Gram, GramSums, assemble
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.families.family import TINY, Working
from kaiki.families.pairing import Pairing
from kaiki.solve.basis import Basis
from kaiki.solve.nulls import Direction


class Want(Enum):
    """The curvature that a pass is to give."""

    NONE = auto()
    OBSERVED = auto()
    EXPECTED = auto()


@dataclass(slots=True)
class Point:
    """The deviance and the score at some working coefficients.

    The deviance is inf where a mean is invalid.
    """

    coefficients: Array
    deviance: float
    score: Array
    want: Want
    gram: Gram | None = None
    pearson: float = np.nan
    eta_range: tuple[float, float] = (np.nan, np.nan)


class _Sums(NamedTuple):
    deviance: float
    extent: Extent
    score: Array | None = None
    pearson: float | None = None
    gram: GramSums | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    """A GLM on working columns. It holds no rows, so it can be sent to where they are.

    Rows that one of the `limits` moves are separated, and take no part. `inner_eta` is a typical
    valid η. `barrier` pushes η off a finite end of its range, and `ridge` pulls coefficients to 0.
    """

    basis: Basis
    pairing: Pairing
    inner_eta: float
    active: Array | None = None
    limits: tuple[Direction, ...] = ()
    barrier: float = 0.0
    ridge: Array | None = None
    #: Whether rows that are fitted all but exactly are left out of the curvature.
    blunt: bool = False

    @property
    def layout(self) -> Layout:
        return self.basis.layout

    def evaluate(self, rows: Rows, coefficients: Array, want: Want) -> Point:
        """One pass: deviance Σ w d, score X′(w s), and the information X′WX if it is wanted."""
        if want is Want.OBSERVED and self.pairing.is_canonical and not self.barrier:
            want = Want.EXPECTED
        sums = rows.sum(partial(self._sums, coefficients, want))
        extent = (sums.extent.low, sums.extent.high)
        if not sums.deviance < np.inf or sums.score is None:
            return Point(coefficients, np.inf, coefficients, want, eta_range=extent)
        gram = sums.gram and assemble(self.basis.shape, sums.gram)
        point = Point(coefficients, sums.deviance, sums.score, want, gram, sums.pearson or 0.0, extent)
        if self.ridge is not None:
            pull = self.ridge * coefficients
            point.deviance, point.score = point.deviance + pull @ coefficients, point.score - pull
            point.gram = gram and gram.plus_diagonal(self.ridge)
        return point

    def prior_gram(self, rows: Rows, basis: Basis) -> Gram:
        """X′WX with the prior weights alone, which is what decides the rank."""
        return assemble(basis.shape, rows.sum(lambda frame: basis.block(frame).gram(self.weights(frame))))

    def gram_at(self, rows: Rows, coefficients: Array, basis: Basis) -> Gram:
        """The expected information at this problem's `coefficients`, on other working columns."""

        def task(frame: Frame) -> GramSums:
            _, _, working = self.working(frame, coefficients)
            return basis.block(frame).gram(working.information)

        return assemble(basis.shape, rows.sum(task))

    def with_basis(self, basis: Basis, active: Array | None) -> "Problem":
        return replace(self, basis=basis, active=active)

    def separated(self, frame: Frame) -> Array | None:
        """The sign of each row's infinite η, 0 where it is finite; None if there is no separation."""
        if not self.limits:
            return None
        known = frame.separated
        if known is None or known[0] is not self.limits:
            signs = limit_signs(self.limits, self.layout.block(frame))
            known = frame.separated = (self.limits, signs.astype(np.int8))
        return known[1]

    def weights(self, frame: Frame) -> Array | None:
        """The rows' weights, which are 0 for those that are separated."""
        signs = self.separated(frame)
        if signs is None:
            return frame.weight
        return np.asarray((signs == 0) * (1.0 if frame.weight is None else frame.weight))

    def eta(self, frame: Frame, coefficients: Array) -> tuple[Block, Array, Array | None]:
        """The working block, η, and the weights. A separated row gets a harmless η and no weight."""
        block, weights = self.basis.block(frame), self.weights(frame)
        eta = block.times(coefficients)
        if frame.offset is not None:
            eta += frame.offset
        if self.limits and weights is not None:
            eta[weights == 0] = self.inner_eta
        return block, eta, weights

    def working(self, frame: Frame, coefficients: Array) -> tuple[Block, Array, Working]:
        """The working block, η, and each row's weighted deviance, score and expected information."""
        block, eta, weights = self.eta(frame, coefficients)
        working = self.pairing.working(eta, frame.y)
        return block, eta, working if weights is None else Working(*(part * weights for part in working))

    def _sums(self, coefficients: Array, want: Want, frame: Frame) -> _Sums:
        block, eta, weights = self.eta(frame, coefficients)
        extent, (low, high) = Extent.of(eta), self.pairing.eta_range
        if not low < extent.low <= extent.high < high:
            return _Sums(np.inf, extent)
        working = self.pairing.working(eta, frame.y)
        deviances, scores, information = working
        if want is Want.OBSERVED:
            information = self.pairing.observed_information(eta, working)
        if self.blunt:
            information = information * (np.maximum(np.abs(scores), information) > 1e-9)
        if self.barrier:
            deviances, scores, information = self._with_barrier(eta, Working(deviances, scores, information))
        deviance = weighted_sum(deviances, weights)
        if not deviance < np.inf:
            return _Sums(np.inf, extent)
        weighted_scores = scores if weights is None else scores * weights
        score = block.transpose_times(weighted_scores)
        if want is Want.NONE:
            return _Sums(deviance, extent, score)
        pearson = None
        if want is Want.EXPECTED:
            pearson = float(np.dot(weighted_scores, scores / (information + TINY)))
        gram = block.gram(information if weights is None else information * weights, want is Want.OBSERVED)
        return _Sums(deviance, extent, score, pearson, gram)

    def _with_barrier(self, eta: Array, working: Working) -> Working:
        """Adds 2ε(u - 1 - log u) for u < 1, where u is η's distance from an end against a typical one."""
        deviances, scores, information = working
        for end in self.pairing.eta_range:
            if np.isfinite(end):
                reach = self.inner_eta - end
                share = np.minimum((eta - end) / reach, 1)
                deviances = deviances + 2 * self.barrier * (share - 1 - np.log(share))
                scores = scores + self.barrier * (1 / share - 1) / reach
                information = information + self.barrier * (share < 1) / (share * reach) ** 2
        return Working(deviances, scores, information)


def limit_signs(limits: tuple[Direction, ...], block: Block) -> Any:
    """For each row, its sign along the first of the directions that moves it."""
    signs = limits[0].signs(block)
    for direction in limits[1:]:
        signs = np.where(signs == 0, direction.signs(block), signs)
    return signs
