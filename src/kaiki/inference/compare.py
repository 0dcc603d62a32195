"""Fits side by side, each tested against the one before where the two are nested."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement, pairwise
from typing import TypeAlias

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame, new_frame, offset_in
from kaiki.design.rows import as_index
from kaiki.errors import KaikiError
from kaiki.estimation.estimate import estimate
from kaiki.estimation.problem import measure
from kaiki.estimation.records import Columns, Equation, Estimates, Regression
from kaiki.inference.anova import wald_after
from kaiki.inference.constrained import value_without
from kaiki.inference.distributions import joint_test
from kaiki.inference.reasons import require_tests, why_no_variance
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.linalg.rank import find_rank
from kaiki.messages import Message

# The degrees of freedom, the statistic and the p-value; or why there are none.
_Result: TypeAlias = tuple[float, float, float] | Message


def compare(regressions: Sequence[Regression]) -> Columns:
    """A row for each fit. As in R, F tests use the dispersion of the largest model.

    `no_test` has the reason, as a Message, where a fit has no test against the one before.
    """
    if len(regressions) < 2:
        raise KaikiError("A comparison needs at least two fits.")
    for regression in regressions:
        require_tests(regression.estimates)
    for first, second in pairwise(regressions):
        _require_same_rows(first, second)
    regressions = _with_comparable_likelihoods(regressions)
    models = [regression.estimates for regression in regressions]
    results = [None, *(_test(*pair, models) for pair in pairwise(regressions))]
    tests = np.array([own if isinstance(own, tuple) else [np.nan] * 3 for own in results], dtype=float)
    numbers = ("df_residual", "deviance", "loglik", "aic", "bic")
    return {
        "formula": [model.design.formula for model in models],
        "family": [_family_of(model.likelihood) for model in models],
        **{name: [getattr(model, name) for model in models] for name in numbers},
        **dict(zip(("df", "statistic", "p_value"), tests.T, strict=True)),
        "no_test": [own if isinstance(own, Message) else None for own in results],
    }


def _with_comparable_likelihoods(regressions: Sequence[Regression]) -> Sequence[Regression]:
    """REML's likelihood is that of the residuals, which differ with the fixed terms."""
    first, restricted = regressions[0].estimates, [own.estimates.spec.method == "reml" for own in regressions]
    if all(restricted) and all(_fixed_part(own.estimates) == _fixed_part(first) for own in regressions):
        return regressions
    return [
        estimate(replace(own.estimates.spec, method="ml"), own.rows) if is_restricted else own
        for own, is_restricted in zip(regressions, restricted, strict=True)
    ]


def _fixed_part(model: Estimates) -> tuple[object, ...]:
    return set(model.names), _offsets(model)


def _groups_within(less: Estimates, more: Estimates) -> bool:
    """Whether the larger model has every effect, and every correlation, that the smaller has."""
    if less.design.groupings and less.design.absorbs != more.design.absorbs:
        return False
    return _covariances(less) <= _covariances(more)


def _covariances(model: Estimates) -> set[tuple[object, frozenset[str]]]:
    """Each grouping with one of its effects, or with two that are correlated."""
    return {
        (frozenset(grouping.factors), frozenset(pair))
        for grouping in model.design.groupings
        for term in grouping.terms
        for pair in combinations_with_replacement(term.names, 2)
    }


def _family_of(likelihood: Likelihood) -> str:
    """With any second formula, as in "poisson, zero ~ age"."""
    sides = zip(likelihood.prefixes[1:], likelihood.side_formulas, strict=False)
    return ", ".join(
        [likelihood.name, *(f"{part} ~ {text.replace('~', '').strip()}" for part, text in sides)]
    )


def _require_same_rows(first: Regression, second: Regression) -> None:
    one, other = first.rows.totals, second.rows.totals
    left_out = one.input_rows == other.input_rows > one.rows
    if one.count != other.count or (left_out and first.rows.sum(_row_marks) != second.rows.sum(_row_marks)):
        if (one_where := first.estimates.spec.where) != (other_where := second.estimates.spec.where):
            raise KaikiError(
                "The fits choose different rows (where= is {first} and {second}), so they cannot be "
                "compared. Give both the same where=.",
                first=repr(one_where),
                second=repr(other_where),
            )
        raise KaikiError(
            "The fits use different rows ({first} and {second}), so they cannot be compared. "
            "Drop the incomplete rows first, and fit both to what remains.",
            first=one.count,
            second=other.count,
        )
    sums: list[tuple[float, ...]] = [(own.weight, own.y_mean, *own.y_range) for own in (one, other)]
    if (
        first.estimates.design.response != second.estimates.design.response
        and one.input_rows == other.input_rows
    ):
        sums = [
            (*own, regression.rows.sum(_response_mark) / one.rows)
            for own, regression in zip(sums, (first, second), strict=True)
        ]
    if not np.allclose(sums[0], sums[1], rtol=1e-9, atol=1e-12 * max(np.abs(one.y_range))):
        raise KaikiError(
            "The fits differ in their responses ({first} and {second}), events, order of categories or "
            "weights, so they cannot be compared.",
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


def _test(first: Regression, second: Regression, models: list[Estimates]) -> _Result:
    small, big = sorted((first, second), key=lambda regression: regression.estimates.parameters)
    less, more = small.estimates, big.estimates
    df, edge = more.parameters - less.parameters, more.spec.likelihood.edge
    leaves_edge = bool(edge and _same_family(edge, less.spec.likelihood))
    if not (_same_family(less.spec.likelihood, more.spec.likelihood) or leaves_edge) or not _alike(
        less, more
    ):
        return Message("the two differ in family, link or method")
    if not df or not _groups_within(less, more) or not _nested(small, big):
        return Message("neither model lies within the other")
    if more.spec.is_robust or more.spec.penalty:
        result = None if leaves_edge else _test_within(less, big)
    elif edge or more.is_mixed:
        chi_squared = max(2 * (more.loglik - less.loglik), 0.0)
        p_value = joint_test(chi_squared, df, np.inf)[1]
        if leaves_edge or (
            more.is_mixed and any(len(own) == 1 for _, own in _covariances(more) - _covariances(less))
        ):
            # 1/θ = 0 and a variance of 0 are on the edge of their range, so half the time they add nothing.
            p_value = (
                p_value + (joint_test(chi_squared, df - 1, np.inf)[1] if df > 1 else chi_squared < 1e-9)
            ) / 2
        result = df, chi_squared, p_value
    else:
        largest = min(
            (m for m in models if _same_family(m.spec.likelihood, more.spec.likelihood)),
            key=lambda model: model.df_residual,
        )
        result = (
            df,
            *joint_test(np.divide(less.deviance - more.deviance, largest.dispersion), df, largest.test_df),
        )
    if result is None:
        return Message(
            "a robust or penalized test needs the smaller model to be the larger less some coefficients"
        )
    if np.isnan(result[2]):
        return (
            Message("there is no likelihood")
            if (edge or more.is_mixed) and not more.spec.is_robust
            else why_no_variance(more)
        )
    return result


def _same_family(one: Likelihood, other: Likelihood) -> bool:
    """A zero part makes another family: without it the model is on a boundary, where no χ² holds."""
    return one.options.keys() == other.options.keys() and "family" not in one.differs_in(other)


def _alike(one: Estimates, other: Estimates) -> bool:
    """The same link and method. Any link gives the same model with an intercept alone."""
    bare = not one.design.terms and not one.design.offsets and one.design.intercept
    same_link = "link" not in one.spec.likelihood.differs_in(other.spec.likelihood)
    return (same_link or bare) and type(one.spec.penalty) is type(other.spec.penalty)


def _test_within(less: Estimates, big: Regression) -> tuple[float, float, float] | None:
    """A robust Wald test or a penalized likelihood-ratio test, both of which look at the larger fit alone."""
    more = big.estimates
    shared, estimates = set(less.names), more.equation.estimates
    extra = np.array(
        [c for c, name in enumerate(more.names) if name not in shared and not np.isnan(estimates[c])]
    )
    if (
        len(extra) != more.rank - less.rank
        or _offsets(less) != _offsets(more)
        or _covariances(less) != _covariances(more)
        or 0 in extra[: more.design.intercept]
    ):
        return None
    if more.spec.is_robust:
        return len(extra), *joint_test(wald_after(more, extra[:0], extra), len(extra), more.test_df)
    return len(extra), *joint_test(value_without(big, extra) - big.solution.value, len(extra), np.inf)


def _offsets(model: Estimates) -> list[object]:
    return [design.offsets for design in model.equation.designs]


def _nested(small: Regression, big: Regression) -> bool:
    """Whether the larger model can give every η that the smaller one can.

    One η with generic coefficients stands for them all, so that `x` is seen to lie in `poly(x, 2)`.
    """
    less, more = small.estimates, big.estimates
    same_offsets = _offsets(less) == _offsets(more)
    same_learning = all(more.design.learned.get(call) == state for call, state in less.design.learned.items())
    if set(less.names) <= set(more.names) and same_offsets and same_learning:
        return True
    generic = small.solution.unscaled.draw(np.random.default_rng(0)) * small.rows.totals.weight**0.5
    equation = Equation(less.equation.designs, less.likelihood, generic, less.equation.shifts)
    places = {formula: place for place, formula in enumerate(less.likelihood.formulas)}.values()
    if set(less.design.kinds) <= set(more.design.kinds):
        return all(_in_span(big, place, partial(_eta_on_other_rows, equation, place)) for place in places)
    if not (small.rows.in_memory and big.rows.in_memory):
        return False
    if small.rows.totals.input_rows != big.rows.totals.input_rows:
        return False
    count = len(less.likelihood.formulas)
    etas = small.rows.per_row(lambda frame: np.array(equation.etas(frame)[1][:count]), count)
    return all(_in_span(big, place, partial(_at_rows, etas[place])) for place in places)


def _at_rows(values: Array, frame: Frame) -> Array:
    return values[as_index(frame.table.positions)]


def _eta_on_other_rows(equation: Equation, place: int, frame: Frame) -> Array:
    own = new_frame(equation.design, frame.table)
    return np.asarray(equation.etas(own)[1][place] if own and len(own) == len(frame) else frame.y * np.nan)


def _in_span(regression: Regression, place: int, eta_of: Callable[[Frame], Array]) -> bool:
    """Whether least squares on the columns and offset of one linear predictor leaves nothing of some η."""
    layout = regression.solution.problem.predictors.parts[place][0].layout
    rank = find_rank(layout, measure(regression.rows, lambda _: None))
    basis = rank.basis

    def residual_sums(coefficients: Array, frame: Frame) -> tuple[Array, float]:
        block, offset = basis.block(frame), offset_in(layout.design, frame)
        residuals = eta_of(frame) - block.times(coefficients) - (0.0 if offset is None else offset)
        return block.transpose_times(residuals), float(residuals @ residuals)

    gradient, total = regression.rows.sum(partial(residual_sums, np.zeros(layout.shape.width)))
    return regression.rows.sum(partial(residual_sums, rank.factorization.solve(gradient)))[1] <= 1e-13 * total
