"""The working of least squares, with the data's own numbers."""

from collections.abc import Iterator
from math import isnan

import numpy as np

from kaiki.estimation.records import Estimates, Regression
from kaiki.inference.cross_products import CrossProducts, cross_products
from kaiki.inference.overall import null_test
from kaiki.messages import Message
from kaiki.present.document import Heading, MathLines, Paragraph, Part, Text, clip, sentences
from kaiki.present.explain.equation import estimable_columns
from kaiki.present.explain.errors_working import (
    MOST_IN_A_MATRIX,
    bracketed,
    column_names,
    error_steps,
    matrix_table,
    null_decision,
    product_symbol,
)
from kaiki.present.numerals import fixed, short, whole
from kaiki.present.summary import null_test_text

_DIGITS = 6


def steps(regression: Regression) -> Iterator[Part]:
    """The coefficients, the sums of squares, and the standard errors."""
    model = regression.estimates
    columns, simple = estimable_columns(regression), None
    if columns:
        yield Heading(Message("Least squares"))
        yield Paragraph(sentences(*_setting(model, len(columns))))
        if len(columns) > MOST_IN_A_MATRIX:
            yield from _normal_equations(model)
            yield Paragraph(
                Message(
                    "With {count} coefficients, the matrices are too large to write out.",
                    count=whole(len(columns)),
                )
            )
        elif model.design.intercept and len(columns) == 2:
            simple = cross_products(regression, columns[1:])
            yield from _one_predictor(model, columns[1], simple)
        else:
            yield from _several_predictors(model, columns, cross_products(regression, columns))
    yield from _sums_of_squares(model)
    if simple and model.r_squared >= 0:
        yield from _correlation(simple)
    yield from error_steps(model, f"({product_symbol(model, 'X')})", _information(model))


def _setting(model: Estimates, count: int) -> Iterator[Message]:
    name: Text = clip(model.design.response_label)
    if model.design.offsets:
        name = Message("{name} less the offset", name=name)
    yield Message(
        "Let y be {name}. From n = {rows} observations, "
        "the p = {count} {count:coefficient is|coefficients are} chosen to make "
        "the sum of "
        "squared residuals least.",
        name=name,
        rows=whole(model.nobs),
        count=whole(count),
    )
    if weights := model.spec.roles.weights:
        yield Message(
            "Every sum and mean below is weighted by {name}, the diagonal of W.", name=clip(weights)
        )
    if frequency := model.spec.roles.frequency:
        yield Message("Each row is counted {name} times.", name=clip(frequency))


def _one_predictor(model: Estimates, column: int, sums: CrossProducts) -> Iterator[Part]:
    (x_mean, y_mean), ((xx, xy), _) = sums.means.tolist(), sums.centred.tolist()
    intercept, slope = model.equation.estimates[[0, column]].tolist()
    w = "w " if model.spec.roles.weights else ""
    x, y, s_xx, s_xy = (short(value, _DIGITS) for value in (x_mean, y_mean, xx, xy))
    yield Paragraph(
        Message(
            "Let x be {name}. The slope b comes from the deviations from the means.",
            name=clip(model.design.names[column]),
        )
    )
    yield MathLines(
        [
            f"x̄ = {x}, ȳ = {y}",
            f"S_xx = Σ {w}(x − x̄)² = {s_xx}",
            f"S_xy = Σ {w}(x − x̄)(y − ȳ) = {s_xy}",
            f"b = S_xy / S_xx = {s_xy} / {s_xx} = {short(slope, _DIGITS)}",
        ]
    )
    yield Paragraph(Message("The line passes through the means (x̄, ȳ), which fixes the intercept a."))
    product = f"{bracketed(slope, _DIGITS)} × {bracketed(x_mean, _DIGITS)}"
    yield MathLines([f"a = ȳ − b x̄ = {y} − {product} = {short(intercept, _DIGITS)}"])


def _several_predictors(model: Estimates, columns: list[int], sums: CrossProducts) -> Iterator[Part]:
    names, weighted = column_names(model, columns), bool(model.spec.roles.weights)
    if model.design.intercept and len(columns) > 1:
        variables = [*names[1:], "y"]
        caption = (
            Message("Means, and sums of squares and products about them")
            if weighted
            else Message("Means, and the covariance matrix (divisor n − 1)")
        )
        spread = sums.centred[1:, 1:] / (1 if weighted else model.nobs - 1)
        yield matrix_table(
            caption,
            variables,
            [Message("Mean"), *variables],
            np.column_stack([sums.means[1:], spread]),
            _DIGITS,
        )
        yield Paragraph(
            Message(
                "The partial regression coefficients solve S_xx b = S_xy, where S_xx is the predictors' "
                "block of "
                "this matrix and S_xy is their column with y. The intercept then puts the fit through the "
                "means."
            )
        )
    yield from _normal_equations(model)
    gram, moment = product_symbol(model, "X"), product_symbol(model, "y")
    raw = sums.raw[:-1]
    table = np.column_stack([raw[:, :-1], model.equation.estimates[columns], raw[:, -1]])
    caption = Message("{gram}, with b and {moment} beside it", gram=gram, moment=moment)
    yield matrix_table(caption, names, [*names, "b", moment], table, _DIGITS)


def _normal_equations(model: Estimates) -> Iterator[Part]:
    gram, moment = product_symbol(model, "X"), product_symbol(model, "y")
    yield Paragraph(
        Message(
            "Setting each derivative of the sum of squares to 0 gives the normal equations. X has a "
            "column for each coefficient."
        )
    )
    yield MathLines([f"({gram}) b = {moment}"])


def _information(model: Estimates) -> Iterator[Part]:
    if model.spec.is_robust:
        return
    yield Paragraph(
        Message(
            "The variance of the errors is estimated from the residuals, and gives the coefficients' "
            "covariance V."
        )
    )
    variance = f"{short(model.deviance, 5)} / {whole(model.df_residual)} = {short(model.dispersion, 5)}"
    yield MathLines([f"s² = SSE / (n − p) = {variance}", f"V = s² ({product_symbol(model, 'X')})⁻¹"])


def _sums_of_squares(model: Estimates) -> Iterator[Part]:
    if isnan(model.r_squared) or model.rank == model.design.intercept:
        return
    total, error = model.null_deviance, model.deviance
    sst, ssr, sse = (short(value, _DIGITS) for value in (total, max(total - error, 0.0), error))
    w = "w " if model.spec.roles.weights else ""
    y, fitted = ("(y − ȳ)", "(ŷ − ȳ)") if model.design.intercept else ("y", "ŷ")
    yield Heading(Message("Sums of squares and R²"))
    yield Paragraph(
        sentences(
            Message(
                "The total sum of squares SST splits into SSR, which the fitted values ŷ account for, and "
                "SSE, "
                "which is left in the residuals. R² is the share of SSR."
            ),
            None if model.design.intercept else Message("With no intercept, they are taken about zero."),
        )
    )
    lines = [
        f"SST = Σ {w}{y}² = {sst}",
        f"SSR = Σ {w}{fitted}² = {ssr}",
        f"SSE = Σ {w}(y − ŷ)² = {sse}",
        f"SST = SSR + SSE = {ssr} + {sse}",
        f"R² = SSR / SST = {ssr} / {sst} = {fixed(model.r_squared, 4)}",
    ]
    if test := None if model.spec.is_robust else null_test(model):
        df = model.rank - model.design.intercept
        lines.append(f"(SSR / {df:.0f}) / (SSE / {model.df_residual:.0f}) = {null_test_text(test)}")
    yield MathLines(lines)
    if test:
        yield null_decision(test)


def _correlation(sums: CrossProducts) -> Iterator[Part]:
    (xx, xy), (_, yy) = sums.centred.tolist()
    r, (s_xx, s_xy, s_yy) = xy / xx**0.5 / yy**0.5, (short(own, _DIGITS) for own in (xx, xy, yy))
    yield Paragraph(Message("With one predictor, R² is the square of the correlation r between x and y."))
    yield MathLines(
        [
            f"r = S_xy / √(S_xx S_yy) = {s_xy} / √({s_xx} × {s_yy}) = {fixed(r, 4)}",
            f"R² = r² = {bracketed(round(r, 4))}² = {fixed(r * r, 4)}",
        ]
    )
