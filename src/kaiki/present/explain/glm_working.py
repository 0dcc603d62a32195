"""The working of a generalized linear model, with the data's own numbers."""

from collections.abc import Iterator, Sequence
from math import isfinite, isnan

import numpy as np

from kaiki.estimation.records import Estimates, Regression
from kaiki.inference.cross_products import response_totals
from kaiki.inference.overall import null_test, saturated_model
from kaiki.inference.textbook import logit_and_probit
from kaiki.likelihoods.family import ExponentialForm
from kaiki.likelihoods.links import LINKS, Scale
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Heading, MathLines, Pairs, Paragraph, Part, Tabular, Text, clip, sentences
from kaiki.present.explain.errors_working import MOST_IN_A_MATRIX, bracketed, error_steps, null_decision
from kaiki.present.naming import event_name
from kaiki.present.numerals import short, whole
from kaiki.present.summary import null_test_text

_FIRST_STEPS, _LAST_STEPS = 7, 3


def steps(regression: Regression) -> Iterator[Part]:
    """From the distribution to the estimates, their errors and the deviance."""
    model, form = regression.estimates, regression.estimates.likelihood.form
    yield from _three_parts(model, form)
    if form:
        yield from _exponential_form(regression, form)
    if model.design.width:
        yield from _likelihood_equations(regression)
        yield from _newton_steps(regression)
    yield from error_steps(model, "(X′WX)", _information(model))
    yield from _deviance(regression)
    yield from _logit_and_probit(regression)


def _three_parts(model: Estimates, form: ExponentialForm | None) -> Iterator[Part]:
    likelihood, roles = model.likelihood, model.spec.roles
    yield Heading(Message("The three parts of the model"))
    own = Message("your own family ({name}), known by its variance function v(μ)", name=likelihood.name)
    response: Text = clip(model.design.response_label)
    if model.outcomes and likelihood.models_events:
        response = Message("1 where {event} and 0 elsewhere", event=event_name(model))
    predictor = Message("η = Xb + offset") if model.design.offsets else "η = Xb"
    yield Pairs(
        [
            (Message("Distribution"), form.distribution if form else own),
            (Message("Linear predictor"), predictor),
            (Message("Link function"), f"η = g(μ) = {likelihood.link.formulas[0]}"),
        ]
    )
    yield Paragraph(
        sentences(
            Message(
                "The response y is {name}, and its mean is μ. X has a row for each of the n = {rows} "
                "observations, "
                "and a column for each of the p = {count} coefficients b.",
                name=response,
                rows=whole(model.nobs),
                count=whole(model.rank),
            ),
            Message("The prior weight w of a row includes {name}.", name=clip(roles.weights))
            if roles.weights
            else Message("The prior weight w is 1 for a single observation."),
        )
    )


def _exponential_form(regression: Regression, form: ExponentialForm) -> Iterator[Part]:
    model = regression.estimates
    yield Heading(Message("The exponential-family form"))
    if form.borrows:
        yield Paragraph(
            Message(
                "A quasi family gives only a mean and a variance, and has no likelihood. It borrows θ and "
                "b(θ) "
                "from the form below, and lets the dispersion φ differ from 1."
            )
        )
    else:
        yield Paragraph(
            Message(
                "The distribution can be written in this form, with the natural parameter θ and the "
                "dispersion φ."
            )
        )
    scale = "φ / w" if model.likelihood.has_dispersion else "1 / w"
    variance = scale if form.variance == "1" else f"{form.variance} × {scale}"
    yield MathLines(
        [
            "f(y) = exp((yθ − b(θ)) / a(φ) + c(y, φ))",
            f"θ = {form.theta}",
            f"b(θ) = {form.cumulant}",
            f"a(φ) = {scale}",
            f"E(y) = b′(θ) = {form.mean} = μ",
            f"Var(y) = b″(θ) a(φ) = v(μ) a(φ) = {variance}",
        ]
    )
    if said := [*_at_the_mean(regression, form), *_canonical(model)]:
        yield Paragraph(sentences(*said))


def _at_the_mean(regression: Regression, form: ExponentialForm) -> Iterator[Message]:
    model, mean = regression.estimates, regression.rows.totals.y_mean
    low, high = model.likelihood.mean_range
    if low < mean < high and not isnan(model.dispersion):
        yield Message(
            "At this data's mean, μ = {mean}, that gives θ = {theta} and, for w = 1, a variance of "
            "{variance}.",
            mean=short(mean),
            theta=short(form.theta_at(mean)),
            variance=short(float(model.likelihood.variance(np.array([mean]))[0]) * model.dispersion),
        )


def _canonical(model: Estimates) -> Iterator[Message]:
    link = model.likelihood.link.name
    if model.likelihood.is_canonical and model.likelihood.link.scale is Scale.OTHER:
        yield Message("The {link} link is canonical: η is θ but for a constant factor.", link=link)
    elif model.likelihood.is_canonical:
        yield Message("The {link} link is canonical: η is θ itself.", link=link)
    elif model.likelihood.link in LINKS.values():  # a user's own link may be canonical without saying so
        yield Message("The {link} link is not canonical: η is not θ.", link=link)


def _likelihood_equations(regression: Regression) -> Iterator[Part]:
    model = regression.estimates
    canonical = model.likelihood.is_canonical
    yield Heading(Message("The likelihood equations"))
    score = "Σ w (y − μ) x" if canonical else "Σ w (y − μ) x / (v(μ) g′(μ))"
    if model.spec.penalty:
        yield Paragraph(
            Message(
                "Firth's method maximizes the log-likelihood ℓ plus a penalty, which keeps the estimates "
                "finite. "
                "That adds a term to the score U of each column x of X."
            )
        )
        yield MathLines(["ℓ* = ℓ + ½ log |X′WX|", f"U = {score} + ½ ∂ log |X′WX| / ∂b = 0"])
        return
    yield Paragraph(
        Message(
            "The estimates make the score U, the slope of the log-likelihood or quasi-likelihood, 0 for "
            "each column x of X."
        )
    )
    yield MathLines([f"U = {score} = 0"])
    if regression.solution.on_boundary:
        yield Paragraph(Message("Here the optimum is on the boundary, where the score need not be 0."))
    elif model.equation.limits:
        yield Paragraph(Message("Under separation they are met only in the limit."))
    elif canonical and model.design.intercept:
        observed, fitted = (short(total, 6) for total in response_totals(regression))
        yield Paragraph(
            Message(
                "For the intercept x is 1, so the fitted values add up to the responses: Σ w y = "
                "{observed} and "
                "Σ w μ = {fitted}.",
                observed=observed,
                fitted=fitted,
            )
        )


def _newton_steps(regression: Regression) -> Iterator[Part]:
    model = regression.estimates
    yield Heading(Message("Newton's method"))
    yield Paragraph(
        Message(
            "The equations have no closed solution in general, so b is improved step by step. The "
            "curvature H is "
            "X′WX or close to it, and a step is shortened if it overshoots."
        )
    )
    yield MathLines(["b ← b + H⁻¹ U", "W = diag(w / (v(μ) g′(μ)²))"])
    measure = Message("Penalized deviance") if model.spec.penalty else Message("Deviance")
    last = Message(
        "k is improved in the same steps, so these values also hold the part of the "
        "likelihood that depends on k alone."
    )
    yield from step_table(regression.solution.history, measure, last if model.held else None)


def step_table(path: Sequence[float], measure: Text, remark: Message | None = None) -> Iterator[Part]:
    """The objective after each step of the search that has computed it."""
    known = {step: value for step, value in enumerate(path) if not isnan(value)}
    if len(known) < min(len(path), 2) or not known:
        return
    texts = numerals.column(list(known.values()), 8)
    rows: list[list[Text]] = [[str(step), text] for step, text in zip(known, texts, strict=True)]
    if len(rows) > _FIRST_STEPS + _LAST_STEPS:
        rows[_FIRST_STEPS:-_LAST_STEPS] = [["…", "…"]]
    yield Tabular([Message("Step"), measure], rows, ">>")
    start = Message(
        "Step 0 is the starting point, which may itself come from a simpler fit or from a sample of the rows."
    )
    yield Paragraph(sentences(start, remark), "aside")


def _information(model: Estimates) -> Iterator[Part]:
    if model.spec.is_robust:
        return
    yield Paragraph(
        Message(
            "The coefficients' covariance V comes from the inverse of X′WX, with the weights W at the "
            "estimates."
        )
    )
    if model.likelihood.has_dispersion:
        pearson = f"{short(model.pearson, 5)} / {whole(model.df_residual)} = {short(model.dispersion, 5)}"
        yield MathLines([f"φ = Σ (w (y − μ)² / v(μ)) / (n − p) = {pearson}", "V = φ (X′WX)⁻¹"])
    else:
        yield MathLines(["V = (X′WX)⁻¹"])


def _deviance(regression: Regression) -> Iterator[Part]:
    model = regression.estimates
    deviance = short(model.deviance, 6)
    yield Heading(Message("The deviance"))
    if isfinite(model.loglik):
        saturated, scale = saturated_model(regression)
        yield Paragraph(
            sentences(
                Message(
                    "The saturated model gives every row its own mean, μ = y. The deviance D is twice the "
                    "distance "
                    "from its log-likelihood down to this model's."
                ),
                Message("It is scaled by φ₀, the dispersion at which both are evaluated.")
                if model.likelihood.has_dispersion
                else None,
            )
        )
        symbol, factor = ("2φ₀", f"2 × {short(scale, 6)}") if model.likelihood.has_dispersion else ("2", "2")
        gap = f"{short(saturated, 6)} − {bracketed(model.loglik, 6)}"
        yield MathLines([f"D = {symbol} (ℓ_sat − ℓ) = {factor} × ({gap}) = {deviance}"])
    else:
        yield Paragraph(
            Message(
                "There is no log-likelihood to quote here. The deviance D adds up each row's distance d "
                "from a perfect fit."
            )
        )
        yield MathLines(["d(y, μ) = 2 ∫ (y − t) / v(t) dt, t: μ → y", f"D = Σ w d(y, μ) = {deviance}"])
    if model.rank > model.design.intercept and not isnan(model.null_deviance):
        yield from _against_the_null(model)


def _against_the_null(model: Estimates) -> Iterator[Part]:
    null, df = short(model.null_deviance, 6), model.rank - model.design.intercept
    opening = Message(
        "The null model has none of the predictors, and its deviance is D₀ = {null}.", null=null
    )
    if (test := null_test(model)) is None:
        other = Message(
            "With Firth's method or robust errors, the fall from D₀ to D is not a valid test. See anova()."
        )
        unusual = model.spec.penalty or model.spec.is_robust
        yield Paragraph(sentences(opening, other if unusual else None))
        return
    fall, result = f"{null} − {short(model.deviance, 6)}", null_test_text(test)
    if model.likelihood.has_dispersion:
        rule = Message(
            "If it were true, the fall in deviance per coefficient, over φ, would follow about an F "
            "distribution."
        )
        line = f"(D₀ − D) / {df:.0f} / φ = ({fall}) / {df:.0f} / {short(model.dispersion, 5)} = {result}"
    else:
        rule = Message(
            "If it were true, the fall in deviance would follow about a χ² distribution. This is the "
            "likelihood-ratio test."
        )
        line = f"D₀ − D = {fall} = {result}"
    held = Message("k is held at its estimate.") if model.held and isfinite(model.theta) else None
    yield Paragraph(sentences(opening, rule, held))
    yield MathLines([line])
    yield null_decision(test)


def _logit_and_probit(regression: Regression) -> Iterator[Part]:
    model = regression.estimates
    if not model.design.terms or not (both := logit_and_probit(regression)):
        return
    yield Heading(Message("Logit and probit"))
    yield Paragraph(
        Message(
            "Here is the same model under both links. The logistic distribution is wider than the standard "
            "normal, so logit coefficients are usually about 1.6 times probit's, and more for rare events."
        )
    )
    pairs = zip(both.logit.equation.estimates.tolist(), both.probit.equation.estimates.tolist(), strict=True)
    rows: list[list[Text]] = [
        [
            clip(name, 30),
            short(logit),
            short(probit),
            numerals.fixed(logit / probit) if abs(probit) > 1e-12 else "",
        ]
        for name, (logit, probit) in zip(model.names, pairs, strict=True)
        if isfinite(logit)
    ]
    rows[MOST_IN_A_MATRIX:] = [["…"]] * (len(rows) > MOST_IN_A_MATRIX)
    links = [Message("Logit"), Message("Probit")]
    yield Tabular(["", *links, Message("Logit / probit")], rows, "<>>>", Message("Coefficients"))
    labels = (Message("Min"), Message("Mean"), Message("Max"))
    shares: list[list[Text]] = [
        [label, *(numerals.fixed(p, 4) for p in own)]
        for label, own in zip(labels, both.probabilities.tolist(), strict=True)
    ]
    yield Tabular(["", *links], shares, "<>>", Message("Fitted probabilities under each link"))
    yield Paragraph(
        Message(
            "In no row do the two probabilities differ by more than {gap} percentage points.",
            gap=numerals.number(100 * both.gap, 2),
        )
    )
