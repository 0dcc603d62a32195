"""What the intercepts say: the prediction where every term is 0."""

from collections.abc import Iterator

from kaiki.estimation.records import Estimates
from kaiki.inference.interpretation import MOST_LEVELS, constant_predictor, means_at_intercept
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import clip, sentences
from kaiki.present.explain.phrases import measured, with_interval
from kaiki.present.naming import exposure, mean_name, predicts_risk, rate_name
from kaiki.present.numerals import number
from kaiki.present.wording.categories import category_names
from kaiki.present.wording.records import PredictorWords, ReadAs
from kaiki.present.wording.units import response_unit


def lone_intercept(model: Estimates) -> Iterator[Message]:
    """For a model with one predictor and one mean."""
    design = model.design
    for mean in means_at_intercept(model):
        shown = numerals.with_limits([mean], null=1)[0] if predicts_risk(model) else number(mean)
        unit = None if predicts_risk(model) else response_unit(model)
        values = {"quantity": rate_name(model), "value": measured(shown, unit and unit.value)}
        if model.is_mixed:
            values["quantity"] = Message("{quantity} in a typical group", quantity=rate_name(model))
        if not design.terms and (not design.offsets or exposure(model)):
            yield Message("With no predictors, {quantity} is {value}.", **values)
        elif all(v.levels for v in design.variables) and (not design.offsets or exposure(model)):
            yield Message(
                "With every factor at its baseline, {quantity} is {value}, from the intercept.", **values
            )
        elif design.width == 2 and not design.offsets:
            yield Message(
                "Where {name} is 0, {quantity} is {value}, from the intercept. That point may lie far "
                "outside the data.",
                name=clip(design.names[1]),
                **values,
            )
        else:
            yield Message(
                "Where every other term of the equation is 0, {quantity} is {value}, from the intercept. "
                "That point may lie far outside the data.",
                **values,
            )


def joint_intercepts(model: Estimates) -> Iterator[Message]:
    """For a model whose intercepts or thresholds make a prediction only together."""
    means, designs = means_at_intercept(model), model.equation.designs
    if not 0 < len(means) <= MOST_LEVELS:
        return
    if names := category_names(model):
        shares = [
            Message('{percent}% for "{category}"', percent=numerals.fixed(100 * mean, 1), category=name)
            for name, mean in zip(names, means, strict=True)
        ]
        result = Message("the probabilities are {shares}", shares=shares)
    else:
        result = Message("{quantity} is {value}", quantity=mean_name(model), value=number(means[0]))
    doubt = None
    if not any(design.terms or design.offsets for design in designs):
        where = Message("With no predictors")
    elif all(v.levels for v in model.design.variables) and not any(design.offsets for design in designs):
        where = Message("With every factor at its baseline")
    else:
        where = Message("Where every variable's term is 0")
        doubt = Message("That point may lie far outside the data.")
    yield sentences(Message("{where}, {result}.", where=where, result=result), doubt)


def constant_part(model: Estimates, predictor: PredictorWords) -> Iterator[Message]:
    """For a part of a model that has an intercept and nothing else."""
    if not predictor.value or (eta := constant_predictor(model, predictor.at)) is None:
        return
    is_chance = predictor.reading.form is ReadAs.ODDS
    value, low, high = numerals.with_limits(eta.probability() if is_chance else eta.exp())
    result = Message("{quantity} is {value}", quantity=predictor.value, value=value)
    yield Message(
        "{where}, {result}.", where=Message("In every row"), result=with_interval(result, low, high)
    )
