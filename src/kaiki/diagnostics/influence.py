"""What a fit says of each of its rows: residuals, leverage and Cook's distance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.errors import KaikiError
from kaiki.families.family import TINY
from kaiki.inference.prediction import checked_seed
from kaiki.inference.records import Columns, Equation, Study
from kaiki.solve.firth import leverages
from kaiki.solve.problem import Problem

RESIDUAL_KINDS = ("response", "deviance", "pearson", "quantile")


class _Once:
    """A cached property without a lock. In Python 3.11 the standard one makes all threads queue."""

    def __init__(self, compute: Callable[[Any], Array]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type) -> Array:
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value


@dataclass(frozen=True, eq=False)
class Inspector:
    """Computes each row's diagnostics on a frame. It holds no rows, so it can be sent to where they are."""

    equation: Equation
    problem: Problem
    working: Array
    factor: Array
    diagonal: Array | None
    dispersion: float
    rank: float

    @classmethod
    def of(cls, study: Study) -> "Inspector":
        model, solution = study.estimates, study.solution
        factor, diagonal = solution.inverse.factor(), solution.inverse.diagonal_part()
        return cls(
            model.equation, solution.problem, solution.working, factor, diagonal, model.dispersion, model.rank
        )

    def __call__(self, frame: Frame) -> "RowValues":
        return RowValues(self, frame)


class RowValues:
    """A frame's diagnostics, each computed on first use. A repeated row counts as one of its copies."""

    def __init__(self, inspector: Inspector, frame: Frame) -> None:
        self.inspector, self.frame, self.pairing = inspector, frame, inspector.equation.pairing
        self.eta = inspector.equation.eta(frame)[1]
        self.fitted: Array = self.pairing.link.inverse(self.eta)
        self.prior = 1.0 if frame.prior is None else frame.prior

    @_Once
    def response(self) -> Array:
        """y - μ."""
        return np.asarray(self.frame.y - self.fitted)

    @_Once
    def deviance(self) -> Array:
        """sign(y - μ) √(w d(y, μ))."""
        if self.pairing.is_linear:
            return self.pearson
        unit = np.where(np.isinf(self.eta), 0.0, self.pairing.working(self.eta, self.frame.y).deviance)
        return np.asarray(np.sign(self.response) * np.sqrt(self.prior * np.maximum(unit, 0)))

    @_Once
    def pearson(self) -> Array:
        """(y - μ) √(w/V(μ))."""
        if self.pairing.is_linear:
            return np.asarray(self.response * np.sqrt(self.prior))
        variance = np.where(
            np.isinf(self.eta), 1.0, self.pairing.family.variance_at(self.pairing.link.mean(self.eta))
        )
        return np.asarray(self.response * np.sqrt(self.prior / np.maximum(variance, TINY)))

    @_Once
    def leverage(self) -> Array:
        """h = w x′(X′WX)⁻¹x."""
        inspector, frequency = self.inspector, self.frame.frequency
        block, _, working = inspector.problem.working(self.frame, inspector.working)
        information = working.information if frequency is None else working.information / frequency
        hat = leverages(block, information, inspector.factor, inspector.diagonal)
        return np.where(hat > 1 - 1e-10, 1.0, hat)

    @_Once
    def std_residual(self) -> Array:
        """The deviance residual over √(φ(1 - h))."""
        return np.asarray(self.deviance / np.sqrt(self.inspector.dispersion * self._room))

    @_Once
    def cooks_distance(self) -> Array:
        """r² h / (φ p (1 - h)²), with Pearson's r."""
        scale = self.inspector.dispersion * self.inspector.rank
        return np.asarray((self.pearson / self._room) ** 2 * self.leverage / scale)

    def quantile(self, seed: int = 0) -> Array:
        """Φ⁻¹(F(y)), which is standard normal under the model. For a count, F is drawn within its jump.

        The draw depends only on the seed and the row's position, not on how rows fall into blocks.
        """
        from scipy.special import ndtri

        family, frame, y = self.pairing.family, self.frame, self.frame.y
        dispersion, trials = self.inspector.dispersion / self.prior, np.ones(len(y))
        if self.pairing.is_binomial:
            sizes = self.prior if frame.trials is None else frame.trials
            trials = np.where(sizes == np.rint(sizes), sizes, trials)
            y = np.rint(y * trials)
        below = family.cdf(y, self.fitted, dispersion, trials)
        if family.discrete:
            floor = family.cdf(y - 1, self.fitted, dispersion, trials)
            below = floor + (below - floor) * _uniforms(np.asarray(frame.table.positions), seed)
        return np.asarray(ndtri(np.clip(below, 1e-300, 1 - 2**-53)))

    @property
    def _room(self) -> Array:
        return np.where(self.leverage < 1, 1 - self.leverage, np.nan)


def residuals(study: Study, kind: str, seed: int) -> Array:
    """A residual for each input row."""
    kind = str(kind).lower()
    if kind not in RESIDUAL_KINDS:
        raise KaikiError(
            'There are no "{kind}" residuals. Use one of {kinds}.', kind=kind, kinds=RESIDUAL_KINDS
        )
    inspect, seed = Inspector.of(study), int(np.random.default_rng(checked_seed(seed)).integers(1 << 62))
    values = study.rows.per_row(
        lambda f: inspect(f).quantile(seed) if kind == "quantile" else getattr(inspect(f), kind)
    )
    return np.asarray(values[0])


def augment(study: Study) -> Columns:
    """The diagnostics of each input row."""
    inspect, names = Inspector.of(study), ("fitted", "response", "std_residual", "leverage", "cooks_distance")

    def task(frame: Frame) -> Array:
        values = inspect(frame)
        return np.array([getattr(values, name) for name in names])

    return dict(zip(("fitted", "residual", *names[2:]), study.rows.per_row(task, len(names)), strict=True))


def _uniforms(positions: Array, seed: int) -> Array:
    """The seed's random stream, read at the given positions."""
    first = int(positions.min())
    stream = np.random.PCG64(seed).advance(first)
    return np.asarray(np.random.Generator(stream).random(int(positions.max()) - first + 1)[positions - first])
