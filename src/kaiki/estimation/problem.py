"""A likelihood on working columns, and what it makes of one frame."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kaiki.data.sums import product
from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.design.gram import Gram, GramSums, assemble
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.loss import Derivatives, Order
from kaiki.linalg.basis import Basis
from kaiki.linalg.null_space import Direction
from kaiki.linalg.predictors import Pairs, Predictors, Stack
from kaiki.linalg.rank import Measure, Rank


@dataclass(frozen=True, eq=False)
class Problem:
    """It holds no rows, so it can be sent to where they are.

    `typical` is a valid value of each η. Rows that one of the `limits` moves are separated. They take no
    part, unless the likelihood has margins: then only those are at their limit.
    """

    predictors: Predictors
    likelihood: Likelihood
    typical: list[float]
    #: The parameters that are estimated; None for all.
    active: Array | None = None
    limits: tuple[Direction, ...] = ()

    @property
    def basis(self) -> Basis:
        """The working columns of the first formula."""
        return self.predictors.bases[0]

    @property
    def layout(self) -> Layout:
        return self.basis.layout

    def with_rank(self, rank: Rank, formula: int = 0) -> "Problem":
        """The same problem with other working and active columns for one formula."""
        basis = self.predictors.bases[formula]
        if self.active is rank.active is None and not len(basis.replaced) + len(rank.basis.replaced):
            return self
        active = np.ones(self.predictors.width, bool) if self.active is None else self.active.copy()
        for own, span in zip(self.predictors.formulas, self.predictors.spans, strict=False):
            if own == formula:
                active[span] = True if rank.active is None else rank.active
        predictors = self.predictors.with_basis(formula, rank.basis)
        return replace(self, predictors=predictors, active=None if active.all() else active)

    def with_likelihood(self, likelihood: Likelihood, typical: list[float]) -> "Problem":
        """The same columns under a likelihood that differs in its extra parameters."""
        predictors = Predictors(self.predictors.bases, likelihood)
        shared = min(self.predictors.width, predictors.width)
        active = (
            None
            if self.active is None
            else np.append(self.active[:shared], np.ones(predictors.width - shared, bool))
        )
        limits = self.limits
        if likelihood.has_margins:
            limits = tuple(replace(own, vector=own.vector[: predictors.width]) for own in limits)
        return Problem(predictors, likelihood, typical, active, limits)

    @property
    def coefficient_count(self) -> int:
        """How many of the parameters belong to columns."""
        return self.predictors.width - self.predictors.extra

    def separated(self, frame: Frame) -> Array | None:
        """The sign of each row's infinite η, 0 where it is finite; None if there is no separation."""
        if not self.limits or self.likelihood.has_margins:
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

    def etas(self, frame: Frame, parameters: Array) -> tuple[Stack, list[Any], Array | None]:
        """The working rows, each η, and the weights. A separated row gets a harmless η and no weight."""
        stack, weights = self.predictors.stack(frame), self.weights(frame)
        etas = stack.etas(parameters)
        if self.limits and self.likelihood.has_margins:
            etas = self.likelihood.at_limit(etas, *self.predictors.centred.stack(frame).along(*self.limits))
        elif self.limits and weights is not None:
            etas[0][weights == 0] = self.typical[0]
        return stack, etas, weights

    def derivatives(self, frame: Frame, parameters: Array) -> tuple[Stack, list[Any], Derivatives]:
        """The working rows, each η, and each row's weighted deviance, scores and expected information."""
        stack, etas, weights = self.etas(frame, parameters)
        return stack, etas, weighted(self.likelihood.derivatives(frame.y, etas, Order.EXPECTED), weights)

    def informations(self, frame: Frame, parameters: Array) -> tuple[Stack, list[Any], Pairs]:
        """`derivatives`, with the information alone."""
        stack, etas, weights = self.etas(frame, parameters)
        pairs = self.likelihood.information(frame.y, etas)
        return stack, etas, pairs if weights is None else {pair: own * weights for pair, own in pairs.items()}

    def information(self, parameters: Array, frame: Frame) -> Array:
        """Each row's weighted information on the first predictor."""
        return np.asarray(self.informations(frame, parameters)[2][0, 0])

    def prior_measures(self, rows: Rows, formula: int = 0) -> tuple[Measure, Measure | None]:
        """X′WX with the prior weights, and without them if there are any. These decide the rank."""
        plain = measure(rows, partial(self._bearing, formula, self.takes_part))
        if rows.totals.weight == rows.totals.rows and not rows.recipe.roles.weights:
            return plain, None
        return measure(rows, partial(self._bearing, formula, self.weights)), plain

    def takes_part(self, frame: Frame) -> Array | None:
        """1 for each row that is not separated."""
        signs = self.separated(frame)
        return None if signs is None else np.asarray(signs == 0, float)

    def _bearing(self, formula: int, weigh: Callable[[Frame], Array | None], frame: Frame) -> Array | None:
        bears = self.likelihood.bears_on(formula, frame.y)
        return product(weigh(frame), None if bears is None else bears.astype(float))


def measure(rows: Rows, weigh: Callable[[Frame], Array | None]) -> Measure:
    """X′WX on any working columns, for the weights that `weigh` gives."""

    def gram(basis: Basis) -> Gram:
        return assemble(basis.shape, rows.sum(partial(_gram_sums, basis, weigh)))

    return gram


def weighted(derivatives: Derivatives, weights: Array | None) -> Derivatives:
    """Times the rows' weights."""
    if weights is None:
        return derivatives
    deviance, scores, information = derivatives
    return Derivatives(
        deviance * weights,
        [own * weights for own in scores],
        {k: own * weights for k, own in information.items()},
    )


def limit_signs(limits: tuple[Direction, ...], block: Block) -> Any:
    """For each row, its sign along the first of the directions that moves it."""
    signs = np.sign(limits[0].margins(block))
    for direction in limits[1:]:
        signs = np.where(signs == 0, np.sign(direction.margins(block)), signs)
    return signs


def _gram_sums(basis: Basis, weigh: Callable[[Frame], Array | None], frame: Frame) -> GramSums:
    return basis.block(frame).gram(weigh(frame))
