"""The covariances of random effects as parameters, and the derivatives of a mixed model's objective in them.

Each term's effects are b = T Q √e u with u ~ N(0, I). T scales the term's columns so that a typical group
has unit information, which makes the search free of their units, and it grows with a variance that is huge.
Q e Q′ is the matrix G that is sought.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.design.group_effects import GroupLayout
from kaiki.errors import KaikiError
from kaiki.estimation.groups.common import AtTheEdge
from kaiki.estimation.groups.solution import EffectCovariance
from kaiki.linalg.group_gram import GroupGram
from kaiki.optimize.semidefinite import (
    Evaluate,
    SemidefiniteSpace,
    Trial,
    coordinates,
    minimize,
    symmetric_basis,
)

# Derivatives at a singular G are taken this far inside, where about eight digits of them are left.
_INSIDE = 1e-8
# A share of the expected information, for where the predicted effects are all but zero and give none.
_LEAST_INFORMATION = 1e-3
# A term is scaled anew when the covariance of a typical group's own estimates has left this range.
_IN_SCALE, _MOST_SCALINGS = (0.1, 1000.0), 100
_FEW_ROWS, _FEW_GROUPS = 2000, 10
# The variances of further starts, and a gain in -2ℓ that is too small to prefer one.
_OTHER_STARTS, _NO_BETTER = (30.0, 0.0), 1e-6


class RandomTerm(NamedTuple):
    """Some of a grouping's effects, which have one covariance."""

    grouping: int
    effects: slice
    scaling: Array


@dataclass
class Slopes:
    """The gradient in G, and the columns F whose product F′PF with a `floor` is the average information."""

    gradient: Array
    columns: Array
    floor: Array


class VarianceParameters:
    """They follow `free` other parameters."""

    def __init__(self, layout: GroupLayout, gram: GroupGram, free: int = 0) -> None:
        self.layout, self.terms = layout, list[RandomTerm]()
        for k, (grouping, blocks) in enumerate(zip(layout.groupings, gram.blocks, strict=True)):
            start = 0
            for design in grouping.terms:
                span = slice(start, start := start + design.width)
                scaling = _scaling(blocks[span, span].mean(axis=2))
                if scaling is None:
                    raise KaikiError(
                        "The columns {names} are constant or collinear, so their effects in {group} cannot "
                        "be told apart. Leave some out of that term.",
                        names=design.names,
                        group=grouping.label,
                    )
                self.terms.append(RandomTerm(k, span, scaling))
        self._natural = self.terms
        self.space = SemidefiniteSpace(free, [len(term.scaling) for term in self.terms])

    def search(self, evaluate: Evaluate, free: Array, goal: float, count: float) -> Trial | None:
        """The best trial, from the `free` parameters and groups that differ as much as their rows can tell.

        A handful of groups in a small `count` of rows can give several optima, so those get more starts.
        """
        best = self._descend(evaluate, free, 1.0, goal, None)
        terms, free = self.terms, best.parameters[: len(free)] if best else free
        is_small = count <= _FEW_ROWS and min(map(len, self.layout.groupings)) < _FEW_GROUPS
        for variance in _OTHER_STARTS if is_small else ():
            with suppress(AtTheEdge):
                other = self._descend(evaluate, free, variance, goal, best)
                if other and not (best and best.value <= other.value + best.noise + _NO_BETTER):
                    best, terms = other, self.terms
        self.terms = terms
        return best

    def _descend(
        self, evaluate: Evaluate, free: Array, variance: float, goal: float, last: Trial | None
    ) -> Trial | None:
        """From G = variance·I, with a new scaling whenever G has outgrown the last."""
        self.terms = self._natural
        matrices = (coordinates(variance * np.eye(size)) for size, _ in self.space.matrices)
        parameters = np.concatenate([free, *matrices])
        for _ in range(_MOST_SCALINGS):
            last = minimize(
                evaluate, self.space, evaluate(parameters, last, np.inf), goal, self._is_off_scale
            )
            if last is None or not self._is_off_scale(last.parameters):
                return last
            parameters = self._rescale(last.parameters)
        return None

    def _spreads(self, parameters: Array) -> Iterator[tuple[Array, Array, Array]]:
        """For each term, G's root and the spectrum of the covariance of a typical group's own estimates."""
        for term, natural, root in zip(self.terms, self._natural, self.factors(parameters, 0.0), strict=True):
            noise = np.linalg.solve(term.scaling, natural.scaling)
            yield root, *np.linalg.eigh(root @ root.T + noise @ noise.T)

    def _is_off_scale(self, parameters: Array) -> bool:
        """A huge variance would drown the digits of a small one in the same matrix."""
        low, high = _IN_SCALE
        spreads = self._spreads(parameters) if self.space.width - self.space.free > len(self.terms) else ()
        return any(len(own) > 1 and not low < own[0] <= own[-1] < high for _, own, _ in spreads)

    def _rescale(self, parameters: Array) -> Array:
        """Make those covariances I, and give the same parameters on the new scale."""
        terms, parts = [], [parameters[: self.space.free]]
        for term, (root, values, vectors) in zip(self.terms, self._spreads(parameters), strict=True):
            change = vectors * np.sqrt(values) if len(values) > 1 else np.ones((1, 1))
            terms.append(term._replace(scaling=term.scaling @ change))
            root = np.linalg.solve(change, root)
            parts.append(coordinates(root @ root.T))
        self.terms = terms
        return np.concatenate(parts)

    def factors(self, parameters: Array, inside: float = _INSIDE) -> list[Array]:
        """Q √e of each term. After a new scaling it is turned, so that huge and small effects stay apart."""
        factors = []
        spectra = self.space.spectra(parameters)
        for term, natural, (values, vectors) in zip(self.terms, self._natural, spectra, strict=True):
            factors.append(factor := vectors * np.sqrt(np.where(values > 0, values + _INSIDE, inside)))
            if term is not natural and (rank := np.count_nonzero(values)):
                change = np.linalg.solve(natural.scaling, term.scaling)
                directions, _, turn = np.linalg.svd(change @ factor[:, :rank])
                factor[:, :rank] = factor[:, :rank] @ turn.T
                factor[:, rank:] = np.linalg.solve(change, directions[:, rank:]) * inside**0.5
        return factors

    def roots(self, factors: list[Array]) -> list[Array]:
        """Λ of each grouping."""
        roots = [np.zeros((depth, depth)) for depth, _ in self.layout.shapes]
        for (k, span, scaling), factor in zip(self.terms, factors, strict=True):
            roots[k][span, span] = scaling @ factor
        return roots

    def each(self, matrices: list[Array], values: Array) -> Array:
        """Each grouping's matrix times every group's effects."""
        parts = zip(matrices, self.layout.parts(values), strict=True)
        products = [
            (matrix @ part.reshape(len(part), -1)).reshape(len(part) * part.shape[1], *values.shape[1:])
            for matrix, part in parts
        ]
        return products[0] if len(products) == 1 else np.concatenate(products)

    def slopes(
        self,
        factors: list[Array],
        covariance: EffectCovariance,
        effects: Array,
        spent: Array | None = None,
        shift: Array | None = None,
    ) -> Slopes:
        """∂f/∂G = Λ′⁻¹ Σ (I - H⁻¹ - aa′ - uu′ + tu′) Λ⁻¹ over the groups, for the `effects` u over σ.

        REML has `spent` a on the coefficients, and a GLM's weights `shift` by t with the effects. F is scaled
        as if Σuu′ were as expected, which makes the steps Fisher's far from the optimum.
        """
        layout, space = self.layout, self.space
        width = space.width - space.free
        slopes = Slopes(np.empty(width), np.zeros((layout.size, width)), np.zeros((width, width)))
        parts, columns = layout.parts(effects), layout.parts(slopes.columns)
        for (k, span, _), factor, (size, places) in zip(self.terms, factors, space.matrices, strict=True):
            own, count, inverse = parts[k][span], parts[k].shape[1], np.linalg.inv(factor)
            expected = count * np.eye(size) - covariance.whitened_blocks[k][span, span].sum(axis=2)
            if spent is not None:
                used = layout.parts(spent)[k][span].reshape(size, -1)
                expected -= used @ used.T
            excess = expected - (observed := own @ own.T)
            if shift is not None:
                excess += layout.parts(shift)[k][span] @ own.T
            places = slice(places.start - space.free, places.stop - space.free)
            slopes.gradient[places] = coordinates(inverse.T @ excess @ inverse)
            moves = inverse @ symmetric_basis(size) @ inverse.T
            stretch = _stretch(expected, observed + _LEAST_INFORMATION * expected)
            columns[k][span, :, places] = (moves @ stretch @ own).transpose(1, 2, 0)
            spread = moves @ expected
            slopes.floor[places, places] = (
                np.einsum("iab,jba->ij", spread, spread) * _LEAST_INFORMATION / count
            )
        return slopes

    def require_identified(self, covariance: EffectCovariance, spent: Array) -> None:
        """Refuse effects that the coefficients can stand in for, since the data then say nothing of G."""
        for k, span, scaling in self.terms:
            used = self.layout.parts(spent)[k][span].reshape(len(scaling), -1)
            free = self.layout.shapes[k][1] * np.eye(len(scaling))
            free -= covariance.whitened_blocks[k][span, span].sum(axis=2)
            if np.abs(np.linalg.eigvalsh(free - used @ used.T)).min() < 1e-8 * abs(free.trace()):
                raise KaikiError(
                    "The fixed terms already give each group of {group} its own effect, "
                    "so there is no variance "
                    "left to estimate. Take {group} out of one of the two parts.",
                    group=self.layout.groupings[k].label,
                )

    def reported(self, parameters: Array, effects: Array) -> tuple[list[Array], list[list[int]], Array]:
        """Each grouping's Λ, its terms' ranks and its effects, exactly 0 where G is singular."""
        spectra = self.space.spectra(parameters)
        roots = self.roots(self.factors(parameters, 0.0))
        ranks: list[list[int]] = [[] for _ in roots]
        for term, (values, _) in zip(self.terms, spectra, strict=True):
            ranks[term.grouping].append(int(np.count_nonzero(values)))
        return roots, ranks, self.each(roots, effects)


def _scaling(information: Array) -> Array | None:
    """T with T′AT = I, or None if A is singular."""
    if not (information.diagonal() > 0).all():
        return None
    scales = information.diagonal() ** -0.5
    values, vectors = np.linalg.eigh(information * scales * scales[:, None])
    return scales[:, None] * vectors / np.sqrt(values) if values[0] > 1e-11 else None


def _stretch(wanted: Array, given: Array) -> Array:
    """S with S·given·S′ = wanted."""
    try:
        return np.asarray(np.linalg.cholesky(wanted) @ np.linalg.inv(np.linalg.cholesky(given)))
    except np.linalg.LinAlgError:
        return np.eye(len(wanted))
