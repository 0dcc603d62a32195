"""What can be asked of a fit: from the flags to the library's calls, and to a table with its caption."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kaiki.api.fit import Fit
from kaiki.api.frames import as_frame
from kaiki.api.model import Model
from kaiki.cli.assignments import contrast_reference, held_values
from kaiki.cli.options import chosen_folds, data_to_fit, needs
from kaiki.cli.results import Result
from kaiki.cli.spelling import flag_of
from kaiki.data.inputs import open_source
from kaiki.data.threads import Arithmetic
from kaiki.messages import Message
from kaiki.present.numerals import short

_TESTS = "std_error", "statistic", "p_value", "conf_low", "conf_high", "interaction_p_value"
_ADJUSTMENTS = {
    "tukey": Message("Tukey's method"),
    "dunnett": Message("Dunnett's method"),
    "holm": Message("Holm's method (Bonferroni's for the intervals)"),
    "bonferroni": Message("Bonferroni's method"),
}


def asked(arguments: Namespace, plot_kind: str | None = None) -> list[str]:
    """The keys of the tables that the flags ask for. A flag that only one table would use asks for it too."""
    given = {
        name for name, value in vars(arguments).items() if value is not False and value not in (None, [])
    }
    users = {*given, plot_kind}
    spare = given & {"ratio", "terms", "at", "by"}
    if users & {"means", "contrasts"}:
        spare -= {"at", "by"}
    if plot_kind in ("means", "contrasts", "groups"):
        spare -= {"terms"}
    if spare:
        given.add("effects")
    if "group" in given or (given & {"folds", "seed"} and not given & {"penalty", "l1_ratio"}):
        given.add("validate")
    for flag, other in (("adjust", "contrasts"), ("unseen", "score"), ("no_groups", "score")):
        if flag in given and other not in users:
            raise needs(flag_of(flag), flag_of(other))
    return [key for key in _QUESTIONS if key in given]


def answers(keys: list[str], fit: Model, data: Any, arguments: Namespace) -> list[Result]:
    """The tables of those keys. `data` is what was fitted."""
    results = [_QUESTIONS[key](fit, Namespace(**vars(arguments), fitted_data=data)) for key in keys]
    return [_without_intervals(own, fit, arguments) for own in results]


def _without_intervals(result: Result, model: Model, arguments: Namespace) -> Result:
    """The caption and notes of a penalized fit's table must not speak of them."""
    if model.estimates.spec.has_tests or "conf_low" not in result.frame.columns:
        return result
    as_ratios = arguments.exponentiate
    captions = {
        "coefficients": Message("exp(coefficient)") if as_ratios else Message("Coefficients"),
        "standardize": Message("Standardized coefficients"),
        "effects": Message("Ratios of average predictions")
        if arguments.ratio
        else Message("Average marginal effects"),
        "means": Message("Adjusted means"),
        "contrasts": Message("Contrasts as ratios")
        if as_ratios
        else Message("Contrasts on the {link} scale", link=model.link.name),
    }
    return replace(
        result,
        caption=captions[result.key],
        notes=(),
        frame=result.frame if arguments.json else result.frame.drop(_TESTS, strict=False),
    )


def coefficients(model: Model, arguments: Namespace) -> Result:
    """With the intervals that were asked for."""
    frame = model.tidy(arguments.level, arguments.exponentiate, arguments.ci)
    values = {
        "level": _percent(arguments),
        "kind": Message("profile likelihood") if arguments.ci == "profile" else "Wald",
    }
    if arguments.exponentiate:
        caption = Message(
            "exp(coefficient), with {level}% {kind} intervals (errors and tests are the coefficient's)",
            **values,
        )
    else:
        caption = Message("Coefficients, with {level}% {kind} intervals", **values)
    return _without_intervals(Result("coefficients", caption, frame), model, arguments)


def score(model: Model, path: str, arguments: Namespace) -> Result:
    """On the rows of a file."""
    data = data_to_fit(arguments, path)
    row = model.score(data, unseen=arguments.unseen or "refuse", groups=not arguments.no_groups)
    return Result("score", Message("Scores on {file}", file=path), row)


def _percent(arguments: Namespace) -> str:
    return f"{100 * arguments.level:g}"


def _standardized(fit: Fit, arguments: Namespace) -> Result:
    frame = fit.tidy(arguments.level, ci=arguments.ci, standardize=True)
    caption = Message("Standardized coefficients, with {level}% intervals", level=_percent(arguments))
    return Result("standardize", caption, frame)


def _anova(fit: Fit, arguments: Namespace) -> Result:
    caption = Message("Tests of terms (type {type})", type=arguments.anova)
    return Result("anova", caption, fit.anova(int(arguments.anova)))


def _test(model: Model, arguments: Namespace) -> Result:
    caption = Message("Wald test of {hypotheses}", hypotheses=arguments.test)
    return Result("test", caption, model.test(*arguments.test))


def _effects(fit: Fit, arguments: Namespace) -> Result:
    options = {name: getattr(arguments, name) for name in ("by", "terms", "ratio", "level")}
    caption = (
        Message("Ratios of average predictions, with {level}% intervals", level=_percent(arguments))
        if arguments.ratio
        else Message("Average marginal effects, with {level}% intervals", level=_percent(arguments))
    )
    return Result("effects", caption, fit.effects(held_values(arguments.at), **options))


def _means(fit: Fit, arguments: Namespace) -> Result:
    frame = fit.means(arguments.means, arguments.by, held_values(arguments.at), level=arguments.level)
    return Result(
        "means", Message("Adjusted means, with {level}% intervals", level=_percent(arguments)), frame
    )


def _contrasts(fit: Fit, arguments: Namespace) -> Result:
    from kaiki.present.naming import ratio_name

    at, reference = held_values(arguments.at), contrast_reference(arguments.reference, arguments.contrasts)
    adjust = arguments.adjust or _usual_adjustment(fit, arguments.contrasts, at, reference is not None)
    options = {"adjust": adjust, "exponentiate": arguments.exponentiate, "level": arguments.level}
    frame = fit.contrasts(arguments.contrasts, arguments.by, at, reference=reference, **options)
    level, headings = _percent(arguments), {}
    if arguments.exponentiate:
        caption = Message(
            "Contrasts as ratios, with {level}% intervals (errors and tests are the logarithm's)", level=level
        )
        ratio = ratio_name(fit.estimates)
        headings["estimate"] = ratio.heading if ratio else Message("Ratio")
    elif fit.link.name == "identity":
        caption = Message("Differences of adjusted means, with {level}% intervals", level=level)
    else:
        caption = Message(
            "Contrasts on the {link} scale, with {level}% intervals", link=fit.link.name, level=level
        )
    if adjust in _ADJUSTMENTS:
        note = Message("P-values and intervals are adjusted by {method}.", method=_ADJUSTMENTS[adjust])
    else:
        note = Message("P-values and intervals are not adjusted for multiple comparisons.")
    return Result("contrasts", caption, frame, [note], headings)


@Arithmetic()
def _usual_adjustment(fit: Fit, terms: list[str], at: dict[str, list[str]], has_reference: bool) -> str:
    """It is chosen here so that the table can name it. A number is only ever contrasted at given values."""
    from kaiki.inference.balanced_grid import balanced_grid
    from kaiki.inference.grid import chosen_columns
    from kaiki.inference.means import terms_and_groups

    design = fit.estimates.design
    terms, chosen = terms_and_groups(design, terms, None)[0], chosen_columns(design, at)
    if chosen.keys() >= set(terms) and balanced_grid(fit.regression, chosen).continuous.issuperset(terms):
        return "none"
    return "dunnett" if has_reference else "tukey"


def _vif(fit: Fit, _: Namespace) -> Result:
    return Result("vif", Message("Variance inflation factors"), fit.vif())


def _path(fit: Fit, _: Namespace) -> Result:
    note = Message("The strength that was used is {strength}.", strength=short(fit.strength))
    return Result("path", Message("The penalty's strengths"), fit.path(), [note])


def _variances(fit: Fit, _: Namespace) -> Result:
    return Result("variances", Message("Standard deviations of the random effects"), fit.variances())


def _group_effects(fit: Fit, _: Namespace) -> Result:
    headings = {"level": Message("Level")}
    return Result("group_effects", Message("Each group's effect"), fit.group_effects(), (), headings, True)


def _validate(fit: Fit, arguments: Namespace) -> Result:
    folds = chosen_folds(arguments)
    frame = fit.validate(folds, arguments.group, arguments.seed or 0)
    return Result("validate", Message("Scores by cross-validation (folds: {folds})", folds=folds), frame)


def _augment(fit: Fit, _: Namespace) -> Result:
    caption = Message("Each row's fitted value, residual and influence")
    return Result("augment", caption, fit.augment(), is_listing=True)


@Arithmetic()
def _design(fit: Fit, arguments: Namespace) -> Result:
    """Of the rows that were used. The others may have levels that the model lacks."""
    from kaiki.inference.model_matrix import model_matrix
    from kaiki.inference.new_rows import Matcher, NewRows

    model = fit.estimates.without_groups
    matcher = Matcher(model.design)
    rows = NewRows(open_source(arguments.fitted_data, matcher, matcher.text), matcher.names, (), "nan")
    used = np.concatenate(fit.regression.rows.sum(lambda frame: [np.asarray(frame.table.positions)]))
    columns = {name: values[used] for name, values in model_matrix(model, rows).items()}
    return Result("design", Message("The model matrix"), as_frame(columns, False), is_listing=True)


# Each key is that of a flag, of a method of the library, and of the table in JSON.
_QUESTIONS: dict[str, Callable[[Any, Namespace], Result]] = {
    "standardize": _standardized,
    "anova": _anova,
    "test": _test,
    "effects": _effects,
    "means": _means,
    "contrasts": _contrasts,
    "path": _path,
    "variances": _variances,
    "group_effects": _group_effects,
    "vif": _vif,
    "score": lambda fit, arguments: score(fit, arguments.score, arguments),
    "validate": _validate,
    "augment": _augment,
    "design": _design,
}
