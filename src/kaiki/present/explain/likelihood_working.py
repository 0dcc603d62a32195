"""The working of a model that is given by each response's probability, not by a mean and a variance."""

from collections.abc import Iterator
from math import isnan

from kaiki.estimation.records import Estimates, Regression
from kaiki.inference.overall import null_test
from kaiki.messages import Message
from kaiki.present.document import Heading, MathLines, Paragraph, Part, clip, sentences
from kaiki.present.explain.errors_working import error_steps, null_decision
from kaiki.present.explain.glm_working import step_table
from kaiki.present.numerals import short, whole
from kaiki.present.summary import null_test_text
from kaiki.present.wording import words_for


def steps(regression: Regression) -> Iterator[Part]:
    """From the probabilities to the estimates, their errors and the test against the null model."""
    model, words = regression.estimates, words_for(regression.estimates)
    yield Heading(Message("The probability of each response"))
    response = Message("Let y be {name}.", name=clip(model.design.response_label))
    yield Paragraph(sentences(response, *words.probability_key))
    yield MathLines(words.probability)
    yield from _likelihood(model)
    yield from _search(regression)
    yield from error_steps(model, "J", _information(model))
    if model.rank > model.null_rank and not isnan(model.null_deviance):
        yield from _against_the_null(model)


def _likelihood(model: Estimates) -> Iterator[Part]:
    roles = model.spec.roles
    columns = [clip(name) for name in (roles.weights, roles.frequency) if name]
    yield Heading(Message("The likelihood"))
    yield Paragraph(
        sentences(
            Message(
                "The log-likelihood ℓ adds up the log of the probability that the model gives to each of "
                "the n = {rows} observed responses. The p = {count} {count:parameter is|parameters are} "
                "chosen to make it greatest.",
                rows=whole(model.nobs),
                count=whole(model.parameters),
            ),
            Message("A row's weight w is {columns}.", columns=" × ".join(columns)) if columns else None,
        )
    )
    yield MathLines([f"ℓ = Σ {'w ' if columns else ''}log P(y) = {short(model.deviance / -2, 6)}"])


def _search(regression: Regression) -> Iterator[Part]:
    model, likelihood = regression.estimates, regression.estimates.likelihood
    yield Heading(Message("Newton's method"))
    method = Message(
        "At the maximum the score U, the slope of ℓ in each parameter, is 0. That has no closed solution in "
        "general, so all the parameters β are improved together, step by step. H is the curvature of −ℓ or "
        "close to it, and a step is shortened if it overshoots."
    )
    peaks = Message("This likelihood can have several peaks, so other starting points are tried too.")
    limit = Message("Here some estimates are not finite, and ℓ reaches its greatest value only in the limit.")
    has_peaks = not likelihood.is_convex and likelihood.random_starts
    yield Paragraph(sentences(method, peaks if has_peaks else None, limit if model.equation.limits else None))
    yield MathLines(["β ← β + H⁻¹ U"])
    yield from step_table(regression.solution.history, "−2ℓ")


def _information(model: Estimates) -> Iterator[Part]:
    observed = Message(
        "The observed information J is the curvature of −ℓ at the estimates, in all the parameters together."
    )
    inverse = Message("Its inverse is their covariance V.")
    theta = Message("θ is among them as log θ, and its own standard error is θ times that of log θ.")
    is_robust = model.spec.is_robust
    yield Paragraph(
        sentences(observed, None if is_robust else inverse, theta if model.theta_se > 0 else None)
    )
    yield MathLines(["J = −∂²ℓ / ∂β ∂β′", *([] if is_robust else ["V = J⁻¹"])])


def _against_the_null(model: Estimates) -> Iterator[Part]:
    null = short(model.null_deviance / -2, 6)
    yield Heading(Message("Against the null model"))
    opening = Message(
        "The null model has none of the predictors, and its log-likelihood is ℓ₀ = {null}.", null=null
    )
    if (test := null_test(model)) is None:
        robust = Message("With robust errors, the rise from ℓ₀ to ℓ is not a valid test. See anova().")
        yield Paragraph(sentences(opening, robust if model.spec.is_robust else None))
        return
    rule = Message(
        "If it were true, twice the rise in the log-likelihood would follow about a χ² distribution. This "
        "is the likelihood-ratio test."
    )
    yield Paragraph(sentences(opening, rule))
    rise = f"{short(model.deviance / -2, 6)} − ({null})"
    yield MathLines([f"2 (ℓ − ℓ₀) = 2 × ({rise}) = {null_test_text(test)}"])
    yield null_decision(test)
