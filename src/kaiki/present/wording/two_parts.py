"""The words for counts with a second formula for their zeros."""

from math import isinf

from kaiki.estimation.records import Estimates
from kaiki.inference.linear_predictors import linear_predictors
from kaiki.messages import Message
from kaiki.present.document import Text, clip
from kaiki.present.naming import ODDS_RATIO, ratio_name
from kaiki.present.wording.records import (
    ODDS_CAUTION,
    ChangeReading,
    ModelWords,
    PredictorWords,
    ReadAs,
    in_own_unit,
    with_offset,
)


def mixed_with_zero(model: Estimates) -> ModelWords:
    """Zero-inflated models."""
    name, title = clip(model.design.response_label), Message("Zero part")
    count = _count_part(
        model,
        Message("the mean of {name} apart from structural zeros", name=name),
        Message("The count part describes the rows that are not structural zeros."),
        Message("This part describes the rows that are not structural zeros. Their counts can still be 0."),
    )
    is_unneeded = any(note.code == "zero_part_unneeded" for note in model.notes)
    boundary = Message("the probability of a structural zero is at its boundary, 0, in some or all rows")
    zero = PredictorWords(
        linear_predictors(model)[1],
        "log(π / (1 − π))",
        ChangeReading(Message("the odds of a structural zero"), ReadAs.ODDS),
        ODDS_RATIO,
        title,
        Message("the probability of a structural zero"),
        remark=Message(
            "The zero part is the log odds of a structural zero, a row that can only be 0. A positive "
            "coefficient there, or an odds ratio above 1, means more zeros."
        ),
        guide=Message(
            "A structural zero is a row that could only have been 0, as a person who never fishes catches "
            "no fish. The data do not say which zeros those are, so the model gives each row a probability. "
            "An odds ratio above 1 means more zeros, and so lower counts: the opposite way from the count "
            "part, and from the second part of a hurdle model."
        ),
        boundary=boundary if is_unneeded else None,
    )
    key = Message(
        "Here y is {name}, π is the probability of a structural zero, and μ is the mean of the other rows.",
        name=name,
    )
    lines = ["P(y = 0) = π + (1 − π) f(0)", "P(y = k) = (1 − π) f(k), k = 1, 2, …"]
    story = Message("A 0 is either structural or a count that happens to be 0, so it has two terms.")
    return _together(model, count, zero, "E(y) = (1 − π) μ", key, lines, story)


def split_at_zero(model: Estimates) -> ModelWords:
    """Hurdle models."""
    name = clip(model.design.response_label)
    count = _count_part(
        model,
        Message("the underlying mean μ of {name}", name=name),
        Message(
            "The count part is fitted to the counts above 0. It describes the mean of their distribution "
            "before 0 is cut off."
        ),
        Message(
            "This part is fitted to the counts above 0. μ is the mean of their distribution before 0 is cut "
            "off. Their own mean is larger than μ, and moves the same way by a ratio nearer to 1."
        ),
    )
    hurdle = PredictorWords(
        linear_predictors(model)[1],
        "log(q / (1 − q))",
        ChangeReading(Message("the odds that {name} is above 0", name=name), ReadAs.ODDS),
        ODDS_RATIO,
        Message("Hurdle part"),
        Message("the probability that {name} is above 0", name=name),
        remark=Message(
            "The hurdle part is the log odds of a count above 0. A positive coefficient there, or an odds "
            "ratio above 1, means fewer zeros."
        ),
        guide=Message(
            "This part is a logistic regression of whether the count is above 0, and it accounts for every "
            "zero. An odds ratio above 1 means fewer zeros, and so higher counts: the same way as the count "
            "part, and the opposite way from the zero part of a zero-inflated model."
        ),
    )
    key = Message(
        "Here y is {name}, and q is the probability that it is above 0. Above 0 it follows a distribution "
        "with mean μ, less the probability f(0) which that gives to 0.",
        name=name,
    )
    lines = ["P(y = 0) = 1 − q", "P(y = k) = q f(k) / (1 − f(0)), k = 1, 2, …"]
    story = Message("Dividing by 1 − f(0) cuts 0 off, so that the counts above 0 share the probability q.")
    return _together(model, count, hurdle, "E(y) = q μ / (1 − f(0))", key, lines, story)


def _count_part(model: Estimates, mean: Message, remark: Message, guide: Message) -> PredictorWords:
    at, reading = linear_predictors(model)[0], ChangeReading(mean, ReadAs.MULTIPLE)
    ratio = ratio_name(model)
    return PredictorWords(at, "log(μ)", reading, ratio, Message("Count part"), mean, remark, guide)


def _together(
    model: Estimates,
    count: PredictorWords,
    second: PredictorWords,
    mean: str,
    key: Message,
    lines: list[str],
    story: Message,
) -> ModelWords:
    assert second.title
    formula = clip(" ".join(model.likelihood.side_formulas[0].splitlines()), 400)
    density, distribution = _count_distribution(model)
    predictors: list[Text] = [
        with_offset(count.at.design, "log(μ) = x′b"),
        with_offset(second.at.design, f"{second.left} = z′c"),
    ]
    columns = Message("x holds a row's terms in the count part, and z those in the other part.")
    return ModelWords(
        [count, second],
        [in_own_unit(model)],
        head=[(second.title, Message("{formula}, with the logit link", formula=formula))],
        facts=[(Message("{label}: {value}", label=second.title, value=Message("Link function")), "logit")],
        prediction=[mean],
        key=[key],
        cautions=[ODDS_CAUTION] if second.at.design.terms else [],
        probability=[*predictors, *lines, density],
        probability_key=[columns, distribution, story],
    )


def _count_distribution(model: Estimates) -> tuple[str, Message]:
    poisson = "f(k) = exp(−μ) μ^k / k!"
    if isinf(model.theta):
        return poisson, Message("θ is infinite, where the negative binomial f is the Poisson distribution.")
    if model.theta >= 0:
        return "f(k) = Γ(k + θ) / (Γ(θ) k!) × (θ / (θ + μ))^θ × (μ / (θ + μ))^k", Message(
            "f is the negative binomial distribution with mean μ and variance μ + μ²/θ."
        )
    return poisson, Message("f is the Poisson distribution with mean μ.")
