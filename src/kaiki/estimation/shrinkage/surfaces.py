"""The deviances of every fit of a cross-validation, with their slopes and curvatures, by three routes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.design.gram import GramSums, assemble
from kaiki.errors import KaikiError
from kaiki.estimation.shrinkage.batches import Batch, FoldBatches
from kaiki.estimation.shrinkage.scorer import FoldScorer, Values
from kaiki.likelihoods.loss import Order
from kaiki.linalg.factorization import NotFinite
from kaiki.optimize.active_set import Hessian, MatrixHessian, RootHessian

#: The cells of every fit's X′WX, or else of X itself.
MAX_GRAM_CELLS, MAX_HELD_CELLS = 200_000_000, 50_000_000
# From this many coefficients, X is held if they outnumber the rows; and from the second, if it can be.
_WIDE, _VERY_WIDE = 300, 1500
# Below this many multiplications, every fit's own X′WX costs no more than the rest of a step.
_CHEAP_CURVATURE = 5_000_000
# A column whose variance is below this share of its mean square is constant.
_CONSTANT = 1e-13


class Surface(ABC):
    """By fit: Σw of its own rows in `weights`, and of those that judge it in `held_weights`; and the columns'
    `means`, `deviations` and root mean square `sizes`.
    """

    #: Whether a curvature is as cheap as a pass, and whether the first holds everywhere.
    is_cheap = is_quadratic = False
    #: Whether `hessians` can take every coefficient at once.
    is_whole = True
    _hessians: Sequence[Hessian]

    def __init__(self, batches: FoldBatches, scorer: FoldScorer) -> None:
        self.batches, self.scorer = batches, scorer
        self.weights, self.held_weights, sums, squares = self._moments()
        if not np.isfinite(squares).all():
            raise NotFinite
        self.means = sums / self.weights[:, None]
        variances = (squares := squares / self.weights[:, None]) - self.means**2
        self.sizes = np.sqrt(squares)
        self.deviations = np.sqrt(np.where(variances > _CONSTANT * squares, variances, 0.0))

    def values(self, fits: Array, coefficients: Array, order: Order) -> Values:
        return self.batches.sum(partial(self.scorer.values, fits, coefficients, order))

    def held_out(self, coefficients: Array) -> Array:
        """The deviance of the rows that judge each fit, by [strength, fit] as the coefficients are."""
        return self.batches.sum(partial(self.scorer.held_out, coefficients))

    def change(self, **changes: Any) -> None:
        """Go on with another scorer."""
        self.scorer = replace(self.scorer, **changes)
        if "run_off" in changes:
            self.held_weights = self.batches.sum(partial(_judged_weights, self.scorer))

    @abstractmethod
    def renew(self, coefficients: Array, each: bool) -> None:
        """Measure the curvatures. Unless `each`, the first fit's weights may serve for all."""

    def hessian(self, fit: int, columns: Array | None = None) -> Hessian:
        """Of half the deviance over Σw. If `is_whole` it has every coefficient, and else those asked for."""
        return self._hessians[fit]

    def known_columns(self, fit: int) -> Array:
        """Those that `hessian` was last asked for, and gives most cheaply in the same places."""
        return np.empty(0, np.intp)

    def _moments(self) -> tuple[Array, Array, Array, Array]:
        return self.batches.sum(_moments)


def surface_for(batches: FoldBatches, scorer: FoldScorer) -> Surface:
    """The route that costs least, within the limits."""
    classes, rows = scorer.classes, batches.rows.totals.rows
    width = classes * batches.layout.shape.width
    is_wide = width > _VERY_WIDE or (width > _WIDE and width > rows * classes)
    if is_wide and rows * classes * width <= MAX_HELD_CELLS:
        return _HeldRows(batches, scorer)
    if batches.fits * width**2 > MAX_GRAM_CELLS:
        raise KaikiError(
            "A penalized fit of {count} coefficients on {rows} rows with {folds} folds would need too much "
            "memory. The coefficients times the rows may be {held} million, or else their square times the "
            "folds {grams} million.",
            count=width,
            rows=rows,
            folds=max(batches.fits - 1, 1),
            held=MAX_HELD_CELLS // 1_000_000,
            grams=MAX_GRAM_CELLS // 1_000_000,
        )
    return (_Quadratic if scorer.likelihood.is_least_squares else _Grams)(batches, scorer)


class _Grams(Surface):
    """X′WX in full. A fold's is the sum of the other folds' parts, so one product serves them all."""

    def __init__(self, batches: FoldBatches, scorer: FoldScorer) -> None:
        super().__init__(batches, scorer)
        width = scorer.classes * batches.layout.shape.width
        self.is_cheap = batches.rows.totals.rows * batches.fits * width**2 < _CHEAP_CURVATURE

    def renew(self, coefficients: Array, each: bool) -> None:
        if each or self.is_cheap:
            grams = self._matrices(self.batches.sum(partial(_each_grams, self.scorer, coefficients)))
        else:
            parts = self.batches.sum(partial(_fold_grams, self.scorer, coefficients[:1]))
            grams = self._matrices([gram for own in parts.values() for gram in own])
            grams = _without_each(grams, list(parts), self.batches.fits)
        grams /= self.weights[:, None, None]
        self._hessians = [MatrixHessian(own) for own in grams]

    def _matrices(self, sums: Sequence[GramSums]) -> Array:
        """From the sums by fit and then by pair of linear predictors, a matrix by class for each fit."""
        shape, contrasts = self.batches.layout.shape, self.scorer.contrasts
        blocks = np.array([assemble(shape, own).matrix() for own in sums])
        if self.scorer.classes == 1:
            return blocks
        pairs = list(combinations_with_replacement(range(len(contrasts)), 2))
        outer = [np.outer(contrasts[k], contrasts[m]) for k, m in pairs]
        mixing = np.array([own + own.T * (k != m) for own, (k, m) in zip(outer, pairs, strict=True)])
        by_pair, width = blocks.reshape(-1, len(pairs), *blocks.shape[1:]), self.scorer.classes * shape.width
        matrices = np.tensordot(mixing, by_pair, (0, 1)).transpose(2, 0, 3, 1, 4)
        return np.ascontiguousarray(matrices).reshape(-1, width, width)


class _Quadratic(Surface):
    """Least squares. One pass gives each fold's G = [X y]′W[X y], from which all else follows."""

    is_quadratic = True

    def _moments(self) -> tuple[Array, Array, Array, Array]:
        totals, shape, fits = self.batches.rows.totals, self.batches.layout.shape, self.batches.fits
        # About the mean, the squares of the response lose no digits.
        mean = totals.y_mean - totals.offset_mean if shape.intercept else 0.0
        self._centre = np.zeros(shape.width + 1)
        self._centre[[0, -1]] = mean, 1
        self._held = np.zeros((fits, shape.width + 1, shape.width + 1))
        sums = np.zeros((fits, shape.width + 1))
        for fit, (gram, products, squares, columns) in self.batches.sum(partial(_fold_squares, mean)).items():
            self._held[fit, :-1, :-1], self._held[fit, -1, -1] = assemble(shape, gram).matrix(), squares
            self._held[fit, -1, :-1] = self._held[fit, :-1, -1] = products
            sums[fit] = np.append(columns, gram.weight)
        self._training, training = (_without_each(own, range(fits), fits) for own in (self._held, sums))
        self._held[0] = sums[0] = 0
        weights = training[:, -1]
        self._hessians = [MatrixHessian(own) for own in self._training[:, :-1, :-1] / weights[:, None, None]]
        return weights, sums[:, -1], training[:, :-1], self._training.diagonal(axis1=1, axis2=2)[:, :-1]

    def values(self, fits: Array, coefficients: Array, order: Order) -> Values:
        """With v = (-β, 1), the deviance is v′Gv."""
        v = self._against(coefficients)
        products = (v[:, None] @ self._training[slice(None) if len(fits) == len(self._held) else fits])[:, 0]
        return Values(np.maximum((products * v).sum(axis=1), 0), products[:, :-1])

    def held_out(self, coefficients: Array) -> Array:
        v = self._against(coefficients).swapaxes(0, 1)
        return np.asarray(np.maximum((v @ self._held * v).sum(axis=2), 0).T)

    def _against(self, coefficients: Array) -> Array:
        v = np.tile(self._centre, (*coefficients.shape[:-1], 1))
        v[..., :-1] -= coefficients
        return v

    def renew(self, coefficients: Array, each: bool) -> None:
        """They are the same everywhere."""


class _HeldRows(Surface):
    """X in memory, and the curvature of only those coefficients that may be nonzero."""

    is_whole = False

    def __init__(self, batches: FoldBatches, scorer: FoldScorer) -> None:
        self._rows, self.is_quadratic = batches.gathered(), scorer.likelihood.is_least_squares
        #: Each fit's last columns and their curvature.
        self._known: dict[int, tuple[Array, Hessian]] = {}
        super().__init__(batches, scorer)

    def renew(self, coefficients: Array, each: bool) -> None:
        if self.is_quadratic and self._known:
            return
        contrasts, rows = self.scorer.contrasts, self._rows
        information = np.zeros((*rows.held.shape, len(contrasts), len(contrasts)))
        for (k, m), own in self.scorer.information(coefficients, rows).items():
            information[..., k, m] = information[..., m, k] = own * rows.training / self.weights[:, None]
        values, vectors = np.linalg.eigh(information)
        #: By [fit, class, row, part]: each row's information is the sum of these parts' squares.
        self._roots = np.einsum(
            "kc,fnkr->fcnr", contrasts, vectors * np.sqrt(np.maximum(values, 0))[..., None, :]
        )
        self._known = {}

    def known_columns(self, fit: int) -> Array:
        return self._known[fit][0] if fit in self._known else super().known_columns(fit)

    def hessian(self, fit: int, columns: Array | None = None) -> Hessian:
        """Only the columns that are not where they were last time are multiplied."""
        assert columns is not None
        before, last = self._known.get(fit, (columns[:0], None))
        is_new, shared = np.ones(len(columns), bool), min(len(before), len(columns))
        is_new[:shared] = before[:shared] != columns[:shared]
        if last and len(before) == len(columns) and not is_new.any():
            return last
        new, (_, rows, parts) = is_new.nonzero()[0], self._roots[fit].shape
        if len(columns) > 2 * rows * parts + _WIDE:
            last = RootHessian(self._root(fit, columns).reshape(len(columns), -1))
        elif isinstance(last, MatrixHessian) and 2 * len(new) < len(columns):
            last.exchange(new, self._products(fit, columns, columns[new]))
        else:
            root = self._root(fit, columns).reshape(len(columns), -1)
            last = MatrixHessian(np.dot(root, root.T))
        self._known[fit] = columns, last
        return last

    def _root(self, fit: int, columns: Array) -> Array:
        """By [coefficient, row, part]: R, where H = RR′."""
        classes, places = np.divmod(columns, len(dense := self._rows.block.dense))
        root = self._roots[fit].take(classes, axis=0)
        root *= dense.take(places, axis=0)[..., None]
        return np.asarray(root)

    def _products(self, fit: int, columns: Array, others: Array) -> Array:
        """H between some coefficients and a few others."""
        classes, places = np.divmod(columns, len(dense := self._rows.block.dense))
        products, theirs = np.empty((len(columns), len(others))), self._root(fit, others)
        for k, roots in enumerate(self._roots[fit]):
            own = (classes == k).nonzero()[0]
            products[own] = np.dot(dense.take(places[own], axis=0), np.einsum("jnr,nr->nj", theirs, roots))
        return products


def _without_each(parts: Array, owners: Sequence[int], fits: int) -> Array:
    """The sum of all the parts, and then of all but each fold's. No difference is taken, so 0 stays 0."""
    is_used = np.arange(fits)[:, None] != owners
    is_used[0] = True
    return np.asarray(np.tensordot(is_used.astype(float), parts, 1))


def _judged_weights(scorer: FoldScorer, batch: Batch) -> Array:
    return np.asarray(scorer.judged(batch).sum(axis=1))


def _moments(batch: Batch) -> tuple[Array, Array, Array, Array]:
    block, weights = batch.block, batch.training
    return (
        weights.sum(axis=1),
        batch.held.sum(axis=1),
        block.transpose_times_each(weights),
        block.squared().transpose_times_each(weights),
    )


def _each_grams(scorer: FoldScorer, coefficients: Array, batch: Batch) -> tuple[Any, ...]:
    pairs = sorted(scorer.information(coefficients, batch).items())
    weights = np.stack([own * batch.training for _, own in pairs], axis=1)
    return tuple(batch.block.grams(list(weights.reshape(-1, len(batch.y)))))


def _fold_grams(scorer: FoldScorer, coefficients: Array, batch: Batch) -> dict[int, tuple[Any, ...]]:
    return {fit: _each_grams(scorer, coefficients, own) for fit, own in batch.folds().items()}


def _fold_squares(centre: float, batch: Batch) -> dict[int, tuple[Any, ...]]:
    sums = {}
    for fit, own in batch.folds().items():
        y = own.y - centre - (0.0 if own.offset is None else own.offset)
        products, totals = own.block.transpose_times_each(np.array([y * own.weight, own.weight]))
        gram = own.block.gram(None if (own.weight == 1).all() else own.weight)
        sums[fit] = gram, products, float(y * y @ own.weight), totals
    return sums
