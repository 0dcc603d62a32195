"""What a batch of rows says of several fits at once: their deviances, scores and information."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.deviance import row_derivatives
from kaiki.estimation.losses import Barrier
from kaiki.estimation.shrinkage.batches import Batch
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.loss import Loss, Order

# A row's observed information counts for at least this share of the expected.
_LEAST_INFORMATION = 1e-4
# A row's deviance has no limit if it grows by this share of itself, and by this much, as a search closes in.
_GROWTH = 0.02
_HELD_CELLS = 100_000


class Values(NamedTuple):
    """For each of some fits: the deviance of its own rows, and its score. Beside a rough score, only
    whether the deviance is finite can be relied on."""

    training: Array
    scores: Array


@dataclass(frozen=True, eq=False)
class FoldScorer:
    """Each fit's coefficients are by [class, column], which `contrasts` turns into the linear predictors.

    A multinomial model has a class for every category, so that its penalty does not depend on the baseline.
    """

    likelihood: Likelihood
    contrasts: Array
    #: A valid η.
    typical: float
    #: The strength of a `Barrier` that keeps η from the ends of a bounded link.
    barrier: float = 0.0
    #: Every fit's coefficients at an earlier and a later step, if some were running off.
    run_off: tuple[Array, Array] | None = None

    @property
    def classes(self) -> int:
        return int(self.contrasts.shape[1])

    def values(self, fits: Array, coefficients: Array, order: Order, batch: Batch) -> Values:
        """One product serves every fit. A row whose η is not valid has an infinite deviance."""
        weights = batch.training[slice(None) if len(fits) == len(batch.held) else fits]
        deviances, scores = self._derivatives(coefficients, order, batch)
        training = np.zeros(len(fits)) if deviances is None else _weighted(deviances, weights)
        products = batch.block.transpose_times_each((scores * weights).reshape(-1, len(batch.y)))
        if self.classes > 1:
            products = np.einsum("kc,kfp->fcp", self.contrasts, products.reshape(len(scores), len(fits), -1))
        return Values(training, products.reshape(len(fits), -1))

    def held_out(self, coefficients: Array, batch: Batch) -> Array:
        """The deviance of the rows that judge each fit, by [strength, fit] as the coefficients are."""
        totals = np.zeros(coefficients.shape[:2])
        for fit, own in replace(batch, held=self.judged(batch)).folds().items():
            step = max(_HELD_CELLS // len(own.y), 1)
            for first in range(0, len(totals) if fit else 0, step):
                deviances, _ = self._derivatives(coefficients[first : first + step, fit], Order.SCORE, own)
                assert deviances is not None
                totals[first : first + step, fit] = _weighted(deviances, own.weight)
        return totals

    def _derivatives(self, coefficients: Array, order: Order, batch: Batch) -> tuple[Array | None, Array]:
        """Any deviances by [fit, row], and the scores by [linear predictor, fit, row]."""
        fits, (etas, is_invalid) = len(coefficients), self.etas(coefficients, batch)
        order = Order.EXPECTED if self.barrier else order
        deviances, by_eta, _ = row_derivatives(self._loss, np.tile(batch.y, fits), etas, order)
        scores = np.reshape(by_eta[0] if len(etas) == 1 else by_eta, (len(etas), fits, -1))
        if not len(deviances):
            return None, scores
        deviances = deviances.reshape(fits, -1)
        if is_invalid is None and np.isfinite(deviances.max()):
            return deviances, scores
        is_valid = np.isfinite(deviances) & (True if is_invalid is None else ~is_invalid)
        return np.where(is_valid, deviances, np.inf), np.where(is_valid, scores, 0.0)

    def judged(self, batch: Batch) -> Array:
        """The weights of the rows by which each fit is judged.

        Those are the rows that it leaves out, but for any that it finds impossible at every strength, as
        it does a category that it has never seen.
        """
        if self.run_off is None:
            return batch.held
        y = np.tile(batch.y, len(batch.held))
        before, after = (
            self.likelihood.derivatives(y, self.etas(own, batch)[0], Order.SCORE).deviance
            for own in self.run_off
        )
        return np.where((after - before < _GROWTH * (1 + before)).reshape(batch.held.shape), batch.held, 0.0)

    def information(self, coefficients: Array, batch: Batch) -> dict[tuple[int, int], Array]:
        """By [fit, row] for each pair of linear predictors: the observed, kept above 0.

        Steps by the expected can be twice too long, and then never settle.
        """
        etas, _ = self.etas(coefficients, batch)
        likelihood, y = self.likelihood, np.tile(batch.y, len(coefficients))
        if likelihood.is_canonical:
            pairs = self._loss.information(y, etas)
        else:
            pairs = self._loss.derivatives(y, etas, Order.OBSERVED).information
            if likelihood.is_bounded or not likelihood.is_convex:
                least = _LEAST_INFORMATION * likelihood.information(y, etas)[0, 0]
                pairs = {(0, 0): np.fmax(pairs[0, 0], least)}
        finite = (own if np.isfinite(own.sum()) else np.nan_to_num(own, posinf=0) for own in pairs.values())
        return {pair: own.reshape(len(coefficients), -1) for pair, own in zip(pairs, finite, strict=True)}

    def etas(self, coefficients: Array, batch: Batch) -> tuple[list[Any], Array | None]:
        """Each η of one fit after another; and under a bounded link, where a typical η has replaced one."""
        fits, count = len(coefficients), len(self.contrasts)
        if self.classes > 1:
            coefficients = np.einsum(
                "kc,fcp->kfp", self.contrasts, coefficients.reshape(fits, self.classes, -1)
            )
        etas = batch.block.times_each(coefficients.reshape(count * fits, -1))
        if batch.offset is not None:
            etas += batch.offset
        is_invalid = None
        if self.likelihood.is_bounded:
            low, high = self.likelihood.eta_range
            is_invalid = ~((low < etas) & (etas < high))
            etas[is_invalid] = self.typical
        return list(etas.reshape(count, -1)), is_invalid

    @property
    def _loss(self) -> Loss:
        return Barrier(self.likelihood, self.barrier, self.typical) if self.barrier else self.likelihood


def _weighted(deviances: Array, weights: Array) -> Array:
    """Σ wd for each fit. A row with no weight has no part, even if its deviance is infinite."""
    totals = np.vecdot(deviances, weights)
    return np.asarray(
        totals if np.isfinite(totals.sum()) else (deviances * weights).sum(axis=1, where=weights > 0)
    )
