"""Predicting a level that a model has not seen as the average of its levels.

η is linear in a factor's dummies. So the factor gains one more level, whose coefficients in every term are
the mean of the others', and predictions, intervals and draws follow as for any level.
"""

from collections.abc import Collection
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design
from kaiki.design.levels import OpenLevels
from kaiki.estimation.records import Equation, Estimates
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.null_space import Direction

_opened: WeakKeyDictionary[Equation, dict[tuple[int, ...], Equation]] = WeakKeyDictionary()


def open_equation(equation: Equation, factors: tuple[int, ...]) -> Equation:
    """The equation in which the variables at these places take any level."""
    if not factors:
        return equation
    known = _opened.setdefault(equation, {})
    if factors not in known:
        known[factors] = _Averaging(equation, factors).equation()
    return known[factors]


def open_model(model: Estimates, factors: tuple[int, ...]) -> Estimates:
    """The same with its covariance. It is only good for predicting."""
    if not factors:
        return model
    change, rule = _Averaging(model.equation, factors).covariance, model.degrees_of_freedom
    return replace(
        model,
        equation=open_equation(model.equation, factors),
        covariance=model.covariance and change(model.covariance),
        degrees_of_freedom=rule and rule.mapped(change),
    )


class _Averaging:
    """The linear map from an equation's parameters to those with the average levels."""

    def __init__(self, equation: Equation, factors: Collection[int]) -> None:
        self._equation = equation
        designs, predictors = equation.designs, equation.predictors
        self._parts = [
            (designs[f], span) for f, span in zip(predictors.formulas, predictors.spans, strict=False)
        ]
        self._shares = {place: self._shares_of(place) for place in factors}

    def equation(self) -> Equation:
        old = self._equation
        variables = tuple(
            replace(own, levels=OpenLevels(own.levels)) if own.levels and place in self._shares else own
            for place, own in enumerate(old.design.variables)
        )
        none = {place: 0 * shares for place, shares in self._shares.items()}
        pairs = zip(old.designs, old.shifts, strict=True)
        return Equation(
            tuple(replace(design, variables=variables) for design in old.designs),
            old.likelihood,
            self._all(old.centred, self._shares),
            tuple(None if shift is None else _extended(design, shift, none) for design, shift in pairs),
            limits=tuple(map(self._direction, old.limits)),
            undetermined=old.undetermined and self._direction(old.undetermined),
            effects=old.effects,
        )

    def covariance(self, old: Covariance) -> Covariance:
        """Independent parts add by the squares of their shares, unless their covariances were not kept."""
        squares = {place: own**2 * (np.nan if old.partial else 1) for place, own in self._shares.items()}
        diagonal = None if old.diagonal is None else self._all(old.diagonal, squares)
        if old.partial and old.diagonal is not None and diagonal is not None:
            diagonal[self._all(np.abs(old.diagonal), self._shares) == 0] = 0
        noise = None if old.noise is None else self._all(old.noise, self._shares)
        return replace(old, factor=self._all(old.factor, self._shares), diagonal=diagonal, noise=noise)

    def _direction(self, direction: Direction) -> Direction:
        return replace(direction, vector=self._all(direction.vector, self._shares))

    def _all(self, values: Array, shares: dict[int, Array]) -> Array:
        parts = [_extended(design, values[span], shares) for design, span in self._parts]
        return np.concatenate([*parts, values[self._parts[-1][1].stop :]])

    def _shares_of(self, place: int) -> Array:
        """Equal ones, but none for a level that separation sends away from the rest."""
        usual = np.ones(len(self._equation.design.variables[place].levels or ()), bool)
        for direction in self._equation.limits:
            for design, span in self._parts:
                own = direction.vector[span] / np.abs(direction.vector).max()
                for term, columns in zip(design.terms, design.spans, strict=True):
                    if term.variables == (place,):
                        moves = np.append(
                            np.zeros(len(usual) - len(columns)), own[columns.start : columns.stop]
                        )
                        moves = (moves + (own[0] if design.intercept else 0)).round(6)
                        usual &= moves == _commonest(moves[usual])
        return np.asarray(usual / usual.sum())


def _commonest(values: Array) -> float:
    """Of those that tie, the nearest to 0."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[np.lexsort((np.abs(distinct), -counts))[0]])


def _extended(design: Design, values: Array, shares: dict[int, Array]) -> Array:
    """Values for a design's columns, along the first axis, with Σ share · value after each factor's own."""
    parts = [values[: design.intercept]]
    for term, span in zip(design.terms, design.spans, strict=True):
        cells = values[span.start : span.stop].reshape(*design.sizes(term)[::-1], *values.shape[1:])
        for axis, place in enumerate(term.variables[::-1]):
            if place in shares:
                mean = np.tensordot(shares[place][place in term.contrasted :], cells, (0, axis))
                cells = np.concatenate([cells, np.expand_dims(mean, axis)], axis)
        parts.append(cells.reshape(-1, *values.shape[1:]))
    return np.concatenate(parts)
