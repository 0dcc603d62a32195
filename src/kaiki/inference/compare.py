"""Fits side by side, each tested against the one before where the two are nested."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame, new_frame
from kaiki.design.rows import as_index
from kaiki.errors import KaikiError
from kaiki.inference.anova import wald_after
from kaiki.inference.constrained import best_deviance, deviance_without
from kaiki.inference.covariance import Covariance
from kaiki.inference.distributions import joint_test
from kaiki.inference.records import Columns, Equation, Estimates, Study

_NO_TEST = (np.nan, np.nan, np.nan)


def compare(studies: Sequence[Study]) -> Columns:
    """A row for each fit. As in R, F tests use the dispersion of the largest model."""
    if len(studies) < 2:
        raise KaikiError("A comparison needs at least two fits.")
    for first, second in pairwise(studies):
        _require_same_rows(first, second)
    models = [study.estimates for study in studies]
    tests = np.array([_NO_TEST, *(_test(*pair, models) for pair in pairwise(studies))], dtype=float)
    numbers = ("df_residual", "deviance", "loglik", "aic", "bic")
    return {
        "formula": [model.design.formula for model in models],
        "family": [model.pairing.family.name for model in models],
        **{name: [getattr(model, name) for model in models] for name in numbers},
        **dict(zip(("df", "statistic", "p_value"), tests.T, strict=True)),
    }


def _require_same_rows(first: Study, second: Study) -> None:
    one, other = first.rows.facts, second.rows.facts
    left_out = one.input_rows == other.input_rows > one.rows
    if one.count != other.count or (left_out and first.rows.sum(_row_marks) != second.rows.sum(_row_marks)):
        raise KaikiError(
            "The fits use different rows ({first} and {second}), so they cannot be compared. "
            "Drop the incomplete rows first, and fit both to what remains.",
            first=one.count,
            second=other.count,
        )
    sums: list[tuple[float, ...]] = [(facts.weight, facts.y_mean, *facts.y_range) for facts in (one, other)]
    if (
        first.estimates.design.response != second.estimates.design.response
        and one.input_rows == other.input_rows
    ):
        sums = [
            (*own, study.rows.sum(_response_mark) / one.rows)
            for own, study in zip(sums, (first, second), strict=True)
        ]
    if not np.allclose(sums[0], sums[1], rtol=1e-9, atol=1e-12 * max(np.abs(one.y_range))):
        raise KaikiError(
            "The fits differ in their responses ({first} and {second}), events or weights, so they cannot "
            "be compared.",
            first=first.estimates.design.response_label,
            second=second.estimates.design.response_label,
        )


def _row_marks(frame: Frame) -> tuple[int, int]:
    """Two sums that differ between different sets of positions, but for a freak."""
    positions = np.asarray(frame.table.positions, dtype=np.int64)
    return int(positions.sum()), int((positions % 1_000_003 * positions % 2_147_483_647).sum())


def _response_mark(frame: Frame) -> float:
    """A sum that differs between responses which hold the same values in another order."""
    return float(frame.y @ np.sin(np.asarray(frame.table.positions)))


def _test(first: Study, second: Study, models: list[Estimates]) -> tuple[float, float, float]:
    small, big = sorted((first, second), key=lambda study: study.estimates.parameters)
    less, more = small.estimates, big.estimates
    df = more.parameters - less.parameters
    adds_theta = more.setup.theta_estimated and less.pairing.family.name == "poisson"
    if (
        not df
        or not (_same_family(less, more) or adds_theta)
        or not _alike(less, more)
        or not _nested(small, big)
    ):
        return _NO_TEST
    if more.setup.vcov != "model" or more.setup.method == "firth":
        return _NO_TEST if adds_theta else _test_within(less, big)
    if more.setup.theta_estimated:
        chi_squared = max(2 * (more.loglik - less.loglik), 0.0)
        p_value = joint_test(chi_squared, df, np.inf)[1]
        if adds_theta:
            # 1/θ = 0 is on the edge of its range, so half the time θ adds nothing.
            p_value = (
                p_value + (joint_test(chi_squared, df - 1, np.inf)[1] if df > 1 else chi_squared < 1e-9)
            ) / 2
        return df, chi_squared, p_value
    largest = min(
        (model for model in models if _same_family(model, more)), key=lambda model: model.df_residual
    )
    scaled = np.divide(less.deviance - more.deviance, largest.dispersion)
    return df, *joint_test(scaled, df, largest.test_df)


def _same_family(one: Estimates, other: Estimates) -> bool:
    first, second = one.pairing.family, other.pairing.family
    if one.setup.theta_estimated or other.setup.theta_estimated:
        return one.setup.theta_estimated == other.setup.theta_estimated
    return type(first) is type(second) and vars(first) == vars(second)


def _alike(one: Estimates, other: Estimates) -> bool:
    """The same link and method. Any link gives the same model with an intercept alone."""
    bare = not one.design.terms and not one.design.offsets and one.design.intercept
    first, second = one.pairing.link, other.pairing.link
    same_link = type(first) is type(second) and vars(first) == vars(second)
    return (same_link or bare) and one.setup.method == other.setup.method


def _test_within(less: Estimates, big: Study) -> tuple[float, float, float]:
    """A robust Wald test or a penalized likelihood-ratio test, both of which look at the larger fit alone."""
    more = big.estimates
    shared, estimates = set(less.design.names), more.equation.estimates
    extra = np.array(
        [c for c, name in enumerate(more.design.names) if name not in shared and not np.isnan(estimates[c])]
    )
    if (
        len(extra) != more.rank - less.rank
        or less.design.offsets != more.design.offsets
        or 0 in extra[: more.design.intercept]
    ):
        return _NO_TEST
    if more.setup.vcov != "model":
        return len(extra), *joint_test(wald_after(more, extra[:0], extra), len(extra), more.test_df)
    return len(extra), *joint_test(deviance_without(big, extra) - best_deviance(big), len(extra), np.inf)


def _nested(small: Study, big: Study) -> bool:
    """Whether the larger model can give every η that the smaller one can.

    One η with generic coefficients stands for them all, so that `x` is seen to lie in `poly(x, 2)`.
    """
    less, more = small.estimates, big.estimates
    same_offsets = less.design.offsets == more.design.offsets
    same_learning = all(more.design.learned.get(call) == state for call, state in less.design.learned.items())
    if set(less.design.names) <= set(more.design.names) and same_offsets and same_learning:
        return True
    unscaled, random = Covariance.unscaled(small.solution), np.random.default_rng(0)
    generic = unscaled.factor @ random.normal(size=unscaled.factor.shape[1])
    if unscaled.diagonal is not None:
        generic += np.sqrt(unscaled.diagonal) * random.normal(size=len(generic))
    equation = Equation(
        less.design, less.pairing, generic * small.rows.facts.weight**0.5, less.equation.shift
    )
    if set(less.design.kinds) <= set(more.design.kinds):
        return _in_span(big, partial(_eta_on_other_rows, equation))
    if not (
        small.rows.in_memory
        and big.rows.in_memory
        and small.rows.facts.input_rows == big.rows.facts.input_rows
    ):
        return False
    etas = small.rows.per_row(lambda frame: equation.eta(frame)[1])[0]
    return _in_span(big, lambda frame: etas[as_index(frame.table.positions)])


def _eta_on_other_rows(equation: Equation, frame: Frame) -> Array:
    own = new_frame(equation.design, frame.table)
    return equation.eta(own)[1] if own and len(own) == len(frame) else np.full(len(frame), np.nan)


def _in_span(study: Study, eta_of: Callable[[Frame], Array]) -> bool:
    """Whether least squares on the fit's own columns, weights and offset leaves nothing of some η."""
    problem, fitted = study.solution.problem, study.solution.working

    def residual_sums(coefficients: Array, frame: Frame) -> tuple[Array, float]:
        block, _, working = problem.working(frame, fitted)
        residuals = (
            eta_of(frame) - block.times(coefficients) - (0.0 if frame.offset is None else frame.offset)
        )
        return block.transpose_times(working.information * residuals), float(
            working.information @ residuals**2
        )

    gradient, total = study.rows.sum(partial(residual_sums, 0 * fitted))
    return study.rows.sum(partial(residual_sums, study.solution.inverse.solve(gradient)))[1] <= 1e-13 * total
