"""The rows as every fit of a cross-validation weighs them. The first fit is that of all the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from kaiki.data.sums import product
from kaiki.data.table import Array
from kaiki.data.threads import sum_in_threads
from kaiki.design.block import Block
from kaiki.design.folds import Folds
from kaiki.design.frames import Frame
from kaiki.design.layout import Layout
from kaiki.design.rows import Rows
from kaiki.estimation.deviance import row_derivatives
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.loss import Order

T = TypeVar("T")

# Batches are kept from pass to pass while they take no more cells than this.
_KEPT_CELLS = 4_000_000


@dataclass
class Batch:
    """Some rows. `held` has their weights in each fold, by [fit, row], and is 0 for the first fit."""

    block: Block
    y: Array
    offset: Array | None
    weight: Array
    held: Array

    @cached_property
    def training(self) -> Array:
        return np.asarray(self.weight - self.held)

    def of_fold(self, fit: int) -> "Batch":
        """Only the rows that a fit leaves out, weighted so."""
        rows = self.held[fit].nonzero()[0]
        block, offset = self.block.rows(rows), None if self.offset is None else self.offset[rows]
        block.disposable = True
        return Batch(block, self.y[rows], offset, self.held[fit, rows], np.zeros((1, len(rows))))

    def folds(self) -> dict[int, "Batch"]:
        """Parts that have each row's weight once."""
        return {fit: self.of_fold(fit) for fit in np.flatnonzero(self.held.any(axis=1)).tolist()} or {0: self}


class Batches:
    """A source of batches."""

    def __init__(self, rows: Rows, layout: Layout, folds: Folds | None) -> None:
        self.rows, self.layout, self.fits = rows, layout, 1 + (folds.count if folds else 0)
        self._make = partial(_batch, layout, folds)
        self._kept: list[Batch] | None = None
        if (
            rows.in_memory
            and rows.totals.rows * (len(layout.shape.dense_columns) + 2 * self.fits) <= _KEPT_CELLS
        ):
            self._kept = self.sum(_listed)

    def sum(self, task: Callable[[Batch], T]) -> T:
        if self._kept is None:
            return self.rows.sum(partial(_visit, self._make, task))
        return task(self._kept[0]) if len(self._kept) == 1 else cast(T, sum_in_threads(task, self._kept))

    def gathered(self) -> Batch:
        """All the rows in memory as one batch, in which every column is dense. Later passes use it."""
        batches, width = self._kept or self.sum(_listed), self.layout.shape.width
        blocks = [own.block.sparse().toarray().T if own.block.codes else own.block.dense for own in batches]
        shape = replace(self.layout.shape, dense_columns=np.arange(width), dummies=())
        y, offset, weight, held = (
            None if parts[0] is None else np.concatenate(parts, axis=-1)
            for parts in zip(*((own.y, own.offset, own.weight, own.held) for own in batches), strict=True)
        )
        assert y is not None and weight is not None and held is not None
        self._kept = [Batch(Block(shape, np.hstack(blocks), [], []), y, offset, weight, held)]
        return self._kept[0]


class Values(NamedTuple):
    """For each of some fits: the deviance of its own rows and of those that it leaves out, and its score."""

    training: Array
    held: Array
    scores: Array


@dataclass(frozen=True, eq=False)
class Scorer:
    """Each fit's coefficients are by [class, column], which `contrasts` turns into the linear predictors.

    A multinomial model has a class for every category, so that its penalty does not depend on the baseline.
    """

    likelihood: Likelihood
    contrasts: Array
    typical: float

    def values(self, fits: Array, coefficients: Array, order: Order, batch: Batch) -> Values:
        """One product serves every fit. A row whose η is not valid has an infinite deviance."""
        etas, is_invalid = self.etas(coefficients, batch)
        deviance, by_eta, _ = row_derivatives(self.likelihood, np.tile(batch.y, len(fits)), etas, order)
        every = len(fits) == len(batch.held)
        weights = (batch.training, batch.held) if every else (batch.training[fits], batch.held[fits])
        deviance = deviance.reshape(len(fits), -1)
        scores = np.reshape(by_eta, (len(etas), len(fits), -1))
        if is_invalid is not None or not np.isfinite(deviance.max()):
            is_invalid = ~np.isfinite(deviance) | (
                False if is_invalid is None else is_invalid.reshape(deviance.shape)
            )
            deviance, scores = np.where(is_invalid, 0.0, deviance), np.where(is_invalid, 0.0, scores)
        training, held = (np.einsum("fn,fn->f", deviance, own) for own in weights)
        if is_invalid is not None:
            for sums, own in zip((training, held), weights, strict=True):
                sums[(is_invalid & (own > 0)).any(axis=1)] = np.inf
        products = batch.block.transpose_times_each((scores * weights[0]).reshape(-1, len(batch.y)))
        by_class = np.einsum("kc,kfp->fcp", self.contrasts, products.reshape(len(etas), len(fits), -1))
        return Values(training, held, by_class.reshape(len(fits), -1))

    def information(self, coefficients: Array, batch: Batch) -> dict[tuple[int, int], Array]:
        """By [fit, row] for each pair of linear predictors: the observed, unless it may be negative."""
        etas, _ = self.etas(coefficients, batch)
        likelihood, y = self.likelihood, np.tile(batch.y, len(coefficients))
        is_observed = likelihood.is_convex and not likelihood.is_canonical
        pairs = (
            likelihood.derivatives(y, etas, Order.OBSERVED).information
            if is_observed
            else likelihood.information(y, etas)
        )
        return {
            pair: (own if np.isfinite(own.sum()) else np.nan_to_num(own, posinf=0)).reshape(
                len(coefficients), -1
            )
            for pair, own in pairs.items()
        }

    def etas(self, coefficients: Array, batch: Batch) -> tuple[list[Any], Array | None]:
        """Each η of one fit after another; and under a bounded link, where a typical η has replaced one."""
        count, classes = self.contrasts.shape
        own = np.einsum("kc,fcp->kfp", self.contrasts, coefficients.reshape(len(coefficients), classes, -1))
        etas = batch.block.times_each(own.reshape(count * len(coefficients), -1))
        if batch.offset is not None:
            etas += batch.offset
        etas = etas.reshape(count, -1)
        if not self.likelihood.is_bounded:
            return list(etas), None
        low, high = self.likelihood.eta_range
        is_invalid = ~((low < etas[0]) & (etas[0] < high))
        etas[0, is_invalid] = self.typical
        return list(etas), is_invalid


def _batch(layout: Layout, folds: Folds | None, frame: Frame) -> Batch:
    weight = np.ones(len(frame)) if frame.weight is None else frame.weight
    held = np.zeros((1 + (folds.count if folds else 0), len(frame)))
    if folds:
        rows, fold, repeats = folds.shares(frame.table, frame.frequency)
        shares = product(repeats, None if frame.prior is None else frame.prior[rows])
        held[fold + 1, rows] = 1.0 if shares is None else shares
    block = layout.block(frame)
    block.disposable = False
    return Batch(block, frame.y, frame.offset, weight, held)


def _visit(make: Callable[[Frame], Batch], task: Callable[[Batch], T], frame: Frame) -> T:
    return task(make(frame))


def _listed(batch: Batch) -> list[Batch]:
    return [batch]
