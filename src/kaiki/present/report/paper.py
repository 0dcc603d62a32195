"""Methods and results as a paper words them. Their Japanese is in である体."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from importlib.metadata import version
from itertools import islice
from math import isfinite, isinf, isnan

import numpy as np

from kaiki.diagnostics.checks import Checks
from kaiki.estimation.records import Estimates
from kaiki.formula.syntax import label
from kaiki.inference.overall import NullTest
from kaiki.inference.penalized_tests import has_penalized_tests
from kaiki.inference.reasons import is_separated
from kaiki.messages import LONGEST_LIST, Message
from kaiki.present import numerals
from kaiki.present.confidence import percent
from kaiki.present.document import Heading, Paragraph, Part, Text, clip, sentences
from kaiki.present.groups import mixed_method
from kaiki.present.naming import event_name, level_name
from kaiki.present.report.assessment import overall_test, tests_by_deviance
from kaiki.present.report.estimates import CoefficientRows, Coefficients
from kaiki.present.report.names import analysis_name, family_and_link, link_name
from kaiki.present.summary import null_test_text, robust_errors
from kaiki.present.wording import words_for

# The first in the formula's order, and never the most significant.
_MOST_RESULTS = 6


def paper_parts(coefficients: Coefficients, terms: Mapping[str, NullTest], checks: Checks) -> list[Part]:
    """What puts the results in doubt is in the paragraph, so that it is pasted with them."""
    model, level = coefficients.model, coefficients.level
    methods = [*_model(model), *_terms(model), *_rows(model), *_estimation(model, level, bool(terms))]
    parts: list[Part] = [Heading(Message("Methods")), Paragraph(sentences(*methods))]
    if results := [*_overall(model, level), *_effects(coefficients, terms), *_doubts(model, checks)]:
        parts += [Heading(Message("Results")), Paragraph(sentences(*results))]
    return parts


def listed(items: Sequence[Text]) -> Text:
    """With the language's own comma."""
    shown = reduce(lambda a, b: Message("{earlier}, {later}", earlier=a, later=b), items[:LONGEST_LIST])
    rest = len(items) - LONGEST_LIST
    return Message("{items} and {count} more", items=shown, count=rest) if rest > 0 else shown


def _model(model: Estimates) -> Iterator[Message]:
    design, likelihood = model.design, model.likelihood
    facts = {
        "analysis": analysis_name(model),
        "response": clip(design.response_label),
        "n": numerals.whole(model.nobs),
    }
    if terms := [clip(design.term_label(term), 40) for term in design.terms]:
        yield Message(
            "{analysis}: {response} was regressed on {terms} (n = {n}).", terms=listed(terms), **facts
        )
    else:
        yield Message("{analysis}: {response} was modelled with no predictors (n = {n}).", **facts)
    if not design.intercept:
        yield Message("The model had no intercept.")
    if likelihood.models_zeros or likelihood.models_categories:
        yield Message("The model used the {link}.", link=link_name(likelihood.link.name))
    elif not likelihood.is_least_squares:
        yield Message("The family was {family}.", family=family_and_link(model))
    if likelihood.models_events:
        yield Message("The probability of {event} was modelled.", event=event_name(model))
    for own in (own for own in words_for(model).predictors if own.at.formula):
        yield Message(
            "{part}: {quantity} was modelled with the logit link.", part=own.title, quantity=own.value
        )
        if terms := [clip(own.at.design.term_label(term), 40) for term in own.at.design.terms]:
            yield Message("Its predictors were {terms}.", terms=listed(terms))


def _terms(model: Estimates) -> Iterator[Message]:
    design = model.design
    contrasted = sorted({place for own in model.equation.terms for place in own.term.contrasted})
    factors = (design.variables[place] for place in contrasted)
    if baselines := [
        level_name(v.label, v.levels.names[0]) for v in factors if v.levels and not v.levels.open_baseline
    ]:
        yield Message("Categorical predictors were coded against {baselines}.", baselines=listed(baselines))
    if design.offsets:
        yield Message(
            "The offset was {offsets}.", offsets=listed([clip(label(own)) for own in design.offsets])
        )
    if groups := [clip(own.label) for own in design.written_groupings]:
        if design.absorbs:
            yield Message("Fixed effects of {groups} were included.", groups=listed(groups))
        else:
            for own in design.written_groupings[:_MOST_RESULTS]:
                effects = listed([clip(name) for name in own.effects])
                yield Message(
                    "Random effects of {group} were included for {effects}.",
                    group=clip(own.label),
                    effects=effects,
                )


def _rows(model: Estimates) -> Iterator[Message]:
    spec = model.spec
    if spec.where:
        yield Message("Only rows with {condition} were analysed.", condition=clip(spec.where, 200))
    if model.rows < model.input_rows:
        counts = {
            "total": numerals.whole(model.input_rows),
            "count": numerals.whole(model.input_rows - model.rows),
        }
        yield Message("Of {total} rows, {count} {count:was|were} excluded.", **counts)
    if spec.roles.weights:
        yield Message("Observations were weighted by {name}.", name=clip(spec.roles.weights))
    if spec.roles.frequency:
        yield Message("The frequency of each row was given by {name}.", name=clip(spec.roles.frequency))


def _estimation(model: Estimates, level: float, has_term_tests: bool) -> Iterator[Message]:
    spec = model.spec
    if model.path and spec.penalty:
        facts = {"penalty": spec.penalty.title, "strength": numerals.short(model.path.strength)}
        yield Message("The coefficients were shrunk ({penalty}, λ = {strength}).", **facts)
        if np.isfinite(model.path.cv_deviance).any():
            yield Message("λ was chosen by {folds}-fold cross-validation.", folds=model.path.folds)
    else:
        yield Message("Estimation was by {method}.", method=_method(model))
    for note in model.notes:
        if note.code == "selected":
            yield Message(
                "The predictors were chosen stepwise by {criterion}.",
                criterion=note.message.values["criterion"],
            )
    if errors := robust_errors(model):
        yield Message("Standard errors were of this kind: {errors}.", errors=errors)
    elif model.is_mixed and model.degrees_of_freedom:
        yield Message("Degrees of freedom were approximated by Satterthwaite's method.")
    if spec.has_tests:
        if has_penalized_tests(model):
            yield Message("Coefficients had penalized likelihood ratio tests and profile intervals.")
        elif model.test_df == np.inf:
            yield Message("Coefficients had Wald tests and intervals.")
        if has_term_tests and tests_by_deviance(model):
            yield Message("Tests of whole terms compared the models with and without them.")
        yield Message("The significance level was {alpha}% (two-sided).", alpha=percent(1 - level))
    yield Message("The analysis used Kaiki {version}.", version=version("kaiki"))


def _method(model: Estimates) -> Text:
    if model.spec.penalty:
        return model.spec.penalty.title
    if model.is_mixed:
        return (
            Message("restricted maximum likelihood (REML)")
            if model.spec.method == "reml"
            else mixed_method(model)
        )
    if model.likelihood.is_least_squares:
        return Message("least squares")
    return Message("quasi-likelihood") if isnan(model.loglik) else Message("maximum likelihood")


def _overall(model: Estimates, level: float) -> Iterator[Message]:
    if test := overall_test(model):
        if test.p < 1 - level:
            yield Message("The predictors were jointly significant ({test}).", test=null_test_text(test))
        else:
            yield Message("The predictors were not jointly significant ({test}).", test=null_test_text(test))
    if not (model.design.terms and model.spec.has_tests and isfinite(model.adj_r_squared)):
        return
    value, adjusted = (numerals.fixed(own, 3) for own in (model.r_squared, model.adj_r_squared))
    if model.design.absorbs:
        yield Message("The within R² was {value}.", value=numerals.fixed(model.within_r_squared, 3))
    elif model.design.intercept:
        yield Message("R² was {value}, and adjusted R² was {adjusted}.", value=value, adjusted=adjusted)


def _effects(coefficients: Coefficients, terms: Mapping[str, NullTest]) -> Iterator[Message]:
    model, alpha = coefficients.model, 1 - coefficients.level
    if not model.spec.has_tests:
        slopes = [p for own in words_for(model).predictors for p in own.at.parameters[own.at.has_intercept :]]
        kept = int(np.count_nonzero(np.nan_to_num(model.equation.estimates[slopes])))
        if kept < len(slopes):
            counts = {"total": numerals.whole(len(slopes)), "count": numerals.whole(kept)}
            yield Message("Of {total} coefficients, {count} {count:was|were} not 0.", **counts)
        yield Message("The table gives the shrunken estimates, which were not tested.")
        return
    wide = (
        own.label
        for own in model.equation.terms
        if len(own.columns) > 1 and own.label in terms and not _is_exact(model)
    )
    for name in islice(wide, _MOST_RESULTS // 2):
        facts = {"term": clip(name, 40), "test": null_test_text(terms[name])}
        if terms[name].p < alpha:
            yield Message("As a whole, {term} was significant ({test}).", **facts)
        else:
            yield Message("As a whole, {term} was not significant ({test}).", **facts)
    rows = [
        (own, row)
        for own in coefficients.predictors
        for row, is_effect in enumerate(own.is_effect)
        if is_effect
    ]
    yield from (_coefficient(coefficients, own, row) for own, row in rows[:_MOST_RESULTS])
    if len(rows) > _MOST_RESULTS:
        yield Message("The table gives the other coefficients.")
    if any(len(own.term.variables) > 1 for own in model.equation.terms):
        yield Message(
            "The coefficient of a variable in an interaction holds only where the variables that it "
            "interacts with are 0 or at their baselines."
        )


def _coefficient(coefficients: Coefficients, own: CoefficientRows, row: int) -> Message:
    cells = {name: values[row] for name, values in own.table.items()}
    name: Text = clip(str(cells["term"]), 40)
    if own.words.title:
        column = clip(own.words.at.design.names[own.columns[row]], 40)
        name = Message("{column} ({part})", column=column, part=own.words.title)
    if isinf(cells["estimate"]):
        return Message("The coefficient of {name} had no finite estimate.", name=name)
    if isnan(cells["estimate"]):
        return Message("The coefficient of {name} could not be estimated.", name=name)
    value, low, high = numerals.with_limits([cells[key] for key in ("estimate", "conf_low", "conf_high")])
    if isnan(cells["p_value"]) or _is_exact(coefficients.model):
        return Message(
            "The coefficient of {name} was {value}, and could not be tested.", name=name, value=value
        )
    facts: list[Text] = [f"b = {value}", f"SE = {numerals.number(cells['std_error'], 3)}"]
    if own.words.ratio:
        value, low, high = own.ratios[row]
        facts.append(Message("{name} = {value}", name=own.words.ratio.within_phrase, value=value))
    facts.append(f"{percent(coefficients.level)}% CI [{low}, {high}]")
    if coefficients.model.likelihood.is_least_squares:
        facts.append(f"β = {numerals.fixed(cells['beta'], 3)}")
    df = f"({numerals.degrees(cells['df'])})" if isfinite(cells["df"]) else ""
    facts += [
        f"{coefficients.letter}{df} = {numerals.fixed(cells['statistic'])}",
        numerals.p_clause(cells["p_value"]),
    ]
    # Statistics keep their commas in Japanese too, which a list would not.
    said = reduce(lambda a, b: Message("{statistic}, {next}", statistic=a, next=b), facts)
    if cells["p_value"] >= 1 - coefficients.level:
        return Message("The coefficient of {name} was not significant ({facts}).", name=name, facts=said)
    if cells["estimate"] > 0:
        return Message(
            "The coefficient of {name} was positive and significant ({facts}).", name=name, facts=said
        )
    return Message("The coefficient of {name} was negative and significant ({facts}).", name=name, facts=said)


def _is_exact(model: Estimates) -> bool:
    """The errors of an exact fit are only rounding."""
    return any(note.code == "perfect_fit" for note in model.notes)


def _doubts(model: Estimates, checks: Checks) -> Iterator[Message]:
    if any(note.code == "selected" for note in model.notes):
        yield Message(
            "As the same data chose the predictors, the p-values are too small and the intervals too narrow."
        )
    if is_separated(model):
        yield Message("The data showed separation, so some coefficients have no finite estimate.")
    elif any(note.warning for note in model.notes):
        yield Message("The fit gave warnings, so the estimates must be read with care.")
    if titles := [own.title for own in checks if own.code != "separation"]:
        yield Message(
            "The diagnostics call for care in reading these results ({titles}).", titles=listed(titles)
        )
