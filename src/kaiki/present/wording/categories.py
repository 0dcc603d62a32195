"""The words for a response that is one of several categories, with an order or without."""

from kaiki.data.table import label_text
from kaiki.estimation.records import Estimates
from kaiki.inference.linear_predictors import linear_predictors, thresholds
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message
from kaiki.present.document import clip
from kaiki.present.naming import ODDS_RATIO, level_name, ratio_name
from kaiki.present.numerals import short
from kaiki.present.wording.records import (
    ODDS_CAUTION,
    ChangeReading,
    ModelWords,
    PredictorWords,
    ReadAs,
    in_points,
    with_offset,
)

_MOST_WRITTEN = 12


def cumulative(model: Estimates) -> ModelWords:
    """Ordinal models."""
    name, names, link = clip(model.design.response_label), category_names(model), model.likelihood.link
    (at,), (reading, caution) = linear_predictors(model), _on_the_scale(link.scale, name)
    order = " < ".join(_ends(names))
    cuts = model.equation.estimates[thresholds(model)].tolist()
    lines = ["P(y ≤ k) = F(θ_k − η)", f"F(t) = {link.formulas[1].replace('η', 't')}"]
    is_logit = link.scale is Scale.LOG_ODDS
    remark = Message(
        '{sign} goes with higher categories of {name}, toward "{top}".',
        sign=Message("A positive coefficient, or an odds ratio above 1,")
        if is_logit
        else Message("A positive coefficient"),
        name=name,
        top=names[-1],
    )
    key = Message(
        "Here y is {name}, in the order {order}. The threshold θ_k is the cut between the kth category and "
        "the next, on the scale of the linear predictor η. The thresholds take the place of an intercept, "
        "and a larger η makes the higher categories likelier.",
        name=name,
        order=order,
    )
    normal = [Message("Φ is the standard normal distribution function.")] * (link.scale is Scale.LATENT)
    shared = Message(
        "Higher and lower mean the two sides of any one cut between categories. The model takes each "
        "comparison to be the same at every cut ({assumption}), and check() tests that.",
        assumption=Message("proportional odds") if is_logit else Message("parallel slopes"),
    )
    return ModelWords(
        [PredictorWords(at, "η", reading, ratio_name(model), remark=remark)],
        _probabilities(name, names),
        head=[(Message("Order of categories"), order)],
        prediction=[*lines, ", ".join(_ends([f"θ_{k} = {short(cut)}" for k, cut in enumerate(cuts, 1)]))],
        key=[key, *normal],
        cautions=[shared, caution] if len(names) > 2 else [caution],
        probability=[with_offset(model.design, "η = x′b"), *lines, "P(y = k) = F(θ_k − η) − F(θ_(k−1) − η)"],
        probability_key=[
            Message(
                "The categories are numbered k = 1 to {count}, and each has the probability that lies "
                "between two thresholds, with θ_0 = −∞ and θ_{count} = ∞. All share the coefficients b of a "
                "row's terms x.",
                count=len(names),
            ),
            *normal,
        ],
    )


def against_baseline(model: Estimates) -> ModelWords:
    """Multinomial models."""
    name, names = clip(model.design.response_label), category_names(model)
    baseline, predictors = names[0], []
    for at, category in zip(linear_predictors(model), names[1:], strict=True):
        pair = {"category": category, "baseline": baseline}
        odds = Message('the odds that {name} is "{category}" rather than "{baseline}"', name=name, **pair)
        left = f'log(P("{category}") / P("{baseline}"))'
        title = Message('"{category}" against "{baseline}"', **pair)
        predictors.append(PredictorWords(at, left, ChangeReading(odds, ReadAs.ODDS), ODDS_RATIO, title))
    key = Message(
        'Here P is the probability of a category of {name}. Each category is compared with "{baseline}", '
        "and the probabilities add up to 1.",
        name=name,
        baseline=baseline,
    )
    caution = Message(
        'The odds here are the probability of one category over that of "{baseline}", and their ratio is '
        "also called a relative risk ratio. They can rise while the category's own probability falls.",
        baseline=baseline,
    )
    facts = [(Message("Baseline category"), baseline)]
    return ModelWords(
        predictors,
        _probabilities(name, names),
        head=facts,
        facts=facts,
        key=[key],
        cautions=[caution if len(names) > 2 else ODDS_CAUTION],
        probability=[
            "η_1 = 0",
            with_offset(model.design, "η_k = x′b_k"),
            "P(y = k) = exp(η_k) / Σ_j exp(η_j)",
        ],
        probability_key=[
            Message(
                'The categories are numbered k = 1 to {count}. The first is the baseline, "{baseline}", and '
                "each of the others has coefficients b_k of its own for a row's terms x.",
                count=len(names),
                baseline=baseline,
            )
        ],
    )


def category_names(model: Estimates) -> list[str]:
    """Short enough for a sentence."""
    return [clip(label_text(category), 40) for category in model.likelihood.categories]


def _on_the_scale(scale: Scale, name: str) -> tuple[ChangeReading, Message]:
    """What a change in an ordinal model's η is under its link, and how to take that."""
    if scale is Scale.LOG_ODDS:
        odds = Message("the odds of a higher category of {name}", name=name)
        return ChangeReading(odds, ReadAs.ODDS), ODDS_CAUTION
    if scale is Scale.LATENT:
        score = Message("the latent score behind {name}", name=name)
        return ChangeReading(score, ReadAs.DIFFERENCE, unit=Message("standard deviations")), Message(
            "In an ordinal probit model the category tells where an unseen score, η plus standard normal "
            "noise, falls among the thresholds. The coefficients are in standard deviations of that noise."
        )
    # -log P(y > k) = exp(θₖ - η), so the hazard moves against η.
    hazard = Message("the hazard of stopping at a lower category of {name}", name=name)
    return ChangeReading(hazard, ReadAs.MULTIPLE, -1.0), Message(
        "The hazard is −log P(y > k), and its ratio is exp(−coefficient). A ratio below 1 goes with higher "
        "categories."
    )


def _probabilities(name: str, categories: list[str]) -> list[ChangeReading]:
    events = (level_name(name, category) for category in categories)
    return [in_points(Message("the probability of {event}", event=event)) for event in events]


def _ends(items: list[str]) -> list[str]:
    """A long list loses its middle."""
    return items if len(items) <= _MOST_WRITTEN else [*items[:3], "…", *items[-3:]]
