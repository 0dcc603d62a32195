"""The words for a model with one linear predictor, which gives the mean."""

from collections.abc import Iterator
from math import log

from kaiki.estimation.records import Estimates
from kaiki.formula.syntax import label
from kaiki.inference.group_tables import slope_columns
from kaiki.inference.interpretation import log_base
from kaiki.inference.linear_predictors import linear_predictors
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message
from kaiki.present.document import Text, clip
from kaiki.present.naming import event_name, mean_name, predicts_risk, rate_name, ratio_name
from kaiki.present.wording.records import (
    ODDS_CAUTION,
    ChangeReading,
    ModelWords,
    PredictorWords,
    ReadAs,
    in_own_unit,
    in_points,
)


def words(model: Estimates) -> ModelWords:
    """Linear and generalized linear models."""
    likelihood, name = model.likelihood, mean_name(model)
    mean = in_points(name) if predicts_risk(model) else in_own_unit(model)
    (at,), (link, inverse) = linear_predictors(model), likelihood.link.formulas
    predicted = Message("predicted {name}", name=clip(model.design.response_label))
    left: Text = predicted if likelihood.is_least_squares else f"η = {link}"
    return ModelWords(
        [PredictorWords(at, left, _reading(model, mean), ratio_name(model))],
        [mean],
        prediction=[] if link == "μ" else [f"μ = {inverse}"],
        key=list(_key(model)),
        cautions=list(_cautions(model)),
    )


def _reading(model: Estimates, mean: ChangeReading) -> ChangeReading:
    """What a change in η means under the model's link."""
    scale, binomial = model.likelihood.link.scale, model.likelihood.models_events
    if model.likelihood.is_least_squares and (logarithm := log_base(model.design.response)):
        inner, base = logarithm
        geometric = Message("the geometric mean of {name}", name=clip(label(inner)))
        return ChangeReading(geometric, ReadAs.MULTIPLE, log(base))
    if scale is Scale.MEAN:
        return mean
    if scale is Scale.LOG_MEAN:
        return ChangeReading(rate_name(model), ReadAs.MULTIPLE)
    if binomial and scale is Scale.LOG_ODDS:
        return ChangeReading(Message("the odds of {event}", event=event_name(model)), ReadAs.ODDS)
    if binomial and scale is Scale.LOG_HAZARD:
        hazard = Message("the hazard −log(1 − p) of {event}", event=event_name(model))
        return ChangeReading(hazard, ReadAs.MULTIPLE)
    if binomial and scale is Scale.LATENT:
        propensity = Message("the latent propensity toward {event}", event=event_name(model))
        return ChangeReading(propensity, ReadAs.DIFFERENCE, unit=Message("standard deviations"))
    return ChangeReading(Message("the linear predictor η"), ReadAs.DIFFERENCE)


def _key(model: Estimates) -> Iterator[Message]:
    if not model.likelihood.is_least_squares:
        yield Message("Here μ is {mean}, and η is the linear predictor.", mean=mean_name(model))
    if model.likelihood.link.scale is Scale.LATENT:
        yield Message("Φ is the standard normal distribution function.")


def _given_groups(model: Estimates) -> Iterator[Message]:
    """Only under the identity and the log link do random intercepts leave a comparison the same overall."""
    names, scale = [clip(own.label) for own in model.design.written_groupings], model.likelihood.link.scale
    if model.design.absorbs:
        yield Message(
            "Rows are compared within the same {names}, so whatever is constant within a group cannot be the "
            "reason for a difference.",
            names=names,
        )
    if model.is_mixed:
        yield Message(
            "The comparisons are for groups of {names} that have the same random effects. They draw on the "
            "differences between groups too, and assume that those effects are unrelated to the predictors.",
            names=names,
        )
    if slopes := list(dict.fromkeys(map(clip, slope_columns(model.design)))):
        yield Message("For {names}, the comparison is that of a typical group.", names=slopes)
    if model.groups and model.likelihood.models_events and scale is Scale.LOG_ODDS:
        yield Message(
            "So the odds ratios are conditional on the group. Those for all the groups together tend to be "
            "nearer to 1."
        )


def _cautions(model: Estimates) -> Iterator[Message]:
    yield from _given_groups(model)
    if model.likelihood.models_events and model.likelihood.link.scale is Scale.LOG_ODDS:
        yield ODDS_CAUTION
    if model.likelihood.models_events and model.likelihood.link.scale is Scale.LATENT:
        yield Message(
            "In a probit model the event occurs when an unseen propensity, η plus standard normal noise, is "
            "above 0. The coefficients are in standard deviations of that noise."
        )
