"""The printed summary. It needs no rows, and imports nothing heavy."""

from collections.abc import Iterator, Sequence
from math import isfinite, isnan

from kaiki.estimation.records import Estimates
from kaiki.inference.overall import NullTest, null_test
from kaiki.inference.reasons import PENALIZED
from kaiki.inference.tables import f_test_p_value
from kaiki.language import choose_language
from kaiki.messages import Message
from kaiki.notes import Note
from kaiki.present import numerals
from kaiki.present.coefficients import coefficient_parts
from kaiki.present.document import Heading, Pairs, Paragraph, Part, Tabular, Text, clip, under_notes
from kaiki.present.groups import group_facts, intraclass_facts, variance_parts
from kaiki.present.naming import level_name, model_title, newey_west, plain_event
from kaiki.present.numerals import fixed, number, p_clause, whole
from kaiki.present.penalty import CHOICE_REMARK, penalty_facts
from kaiki.present.printed import Printed
from kaiki.present.wording import words_for

_DROPPED = ("rows_dropped", "exact_rows")
_IN_THE_HEAD = ("event", "baseline", "categories", "hac", *_DROPPED)
_MOST_NOTES = 20


class ModelSummary(Printed):
    """A model's summary."""


def summarize(estimates: Estimates, lang: str | None = None) -> ModelSummary:
    """What was fitted, the coefficients, the model's numbers, and the notes."""
    parts: list[Part] = [
        Heading(model_title(estimates)),
        Pairs(list(head(estimates))),
        *residual_parts(estimates),
        *coefficient_parts(estimates),
        *number_parts(estimates),
        *warning_parts(estimates),
        *note_parts(estimates),
    ]
    return ModelSummary.of(parts, choose_language(lang))


def head(model: Estimates) -> Iterator[tuple[Text, Text]]:
    """All that a reader must know before the numbers mean anything."""
    likelihood, spec = model.likelihood, model.spec
    yield Message("Formula"), formula_text(model)
    if not likelihood.is_least_squares:
        names = {"family": likelihood.label, "link": likelihood.link.name}
        yield Message("Family"), Message("{family}, with the {link} link", **names)
    yield from words_for(model).head
    if likelihood.models_events:
        yield Message("Event"), _event(model)
    if baselines := _baselines(model):
        yield Message("Baselines"), Message("{items}", items=baselines)
    if model.covariance is None:
        yield Message("Method"), Message("given coefficients, not fitted to data")
        return
    yield Message("Rows used"), _rows(model)
    for note in model.notes:
        if note.code in _DROPPED:
            yield Message("Rows dropped"), note.message
    yield from group_facts(model)
    if spec.roles.weights:
        yield Message("Weights"), clip(spec.roles.weights)
    if spec.penalty:
        yield Message("Method"), spec.penalty.title
    if errors := robust_errors(model):
        yield Message("Standard errors"), errors


def formula_text(model: Estimates) -> str:
    """The formula on one line of bounded length."""
    return clip(" ".join(model.design.formula.splitlines()), 400)


def robust_errors(model: Estimates) -> Message | None:
    """The kind of standard errors, unless they are the model's own."""
    spec, columns = model.spec, [clip(name) for name in model.spec.roles.clusters]
    if spec.roles.time:
        return newey_west(model)
    if model.clusters and model.degrees_of_freedom:
        return Message("clustered by {column} ({kind})", column=columns, kind=spec.vcov)
    if model.clusters and len(columns) > 1:
        return Message(
            "clustered two ways, by {first} and {second} ({kind}), "
            "with t tests on {df} {df:degree|degrees} of freedom",
            first=columns[0],
            second=columns[1],
            kind=spec.vcov,
            df=whole(model.test_df),
        )
    if model.clusters:
        return Message(
            "clustered by {column} ({count} clusters, {kind}), "
            "with t tests on {df} {df:degree|degrees} of freedom",
            column=columns[0],
            count=whole(model.clusters),
            kind=spec.vcov,
            df=whole(model.test_df),
        )
    return Message("robust ({kind})", kind=spec.vcov) if spec.is_robust else None


def residual_parts(model: Estimates) -> list[Part]:
    """A linear model's residual quartiles."""
    if (quartiles := model.lazy["residual_quartiles"]) is None:
        return []
    header = [Message("Min"), Message("1Q"), Message("Median"), Message("3Q"), Message("Max")]
    caption = Message("Weighted residuals") if model.spec.roles.weights else Message("Residuals")
    # A median that is zero but for rounding would otherwise set the digits.
    noise = 1e-9 * max(map(abs, quartiles))
    cells = numerals.column((value if abs(value) > noise else 0.0 for value in quartiles), 3)
    return [Tabular(header, [cells], ">" * len(header), caption)]


def number_parts(model: Estimates) -> list[Part]:
    """The numbers that describe the fit as a whole."""
    if model.path:
        return _penalized_parts(model)
    if words_for(model).probability:
        rows = [*_theta(model), *_likelihood_ratio(model)]
    elif model.is_mixed:
        rows = [*intraclass_facts(model), *_theta(model), *_wald(model)]
    elif isnan(model.deviance):
        rows = list(_spread(model))
    else:
        rows = list(_least_squares(model) if model.likelihood.is_least_squares else _deviances(model))
    if not isnan(model.loglik):
        label = Message("REML log-likelihood") if model.spec.method == "reml" else Message("Log-likelihood")
        rows.append((label, fixed(model.loglik)))
        rows.append(("AIC, BIC", f"{fixed(model.aic)}, {fixed(model.bic)}"))
    return [*variance_parts(model), *([Pairs(rows)] if rows else [])]


def _penalized_parts(model: Estimates) -> list[Part]:
    """No degrees of freedom, nor what rests on them: they do not count the choice of the strength."""
    rows = [*penalty_facts(model), *_theta(model)]
    if model.likelihood.is_least_squares and model.design.intercept and not isnan(model.r_squared):
        rows.append((Message("R-squared on the fitted rows"), fixed(model.r_squared, 4)))
    remarks = [PENALIZED, CHOICE_REMARK] if model.path and len(model.path.strengths) > 1 else [PENALIZED]
    return [Pairs(rows), *(Paragraph(remark, "aside") for remark in remarks)]


def null_test_text(test: NullTest) -> str:
    """The statistic with its degrees of freedom, and the p-value."""
    is_f = isfinite(test.denominator_df)
    symbol = f"F({test.df:.0f}, {numerals.degrees(test.denominator_df)})" if is_f else f"χ²({test.df:.0f})"
    return f"{symbol} = {number(test.statistic)}, {p_clause(test.p)}"


def warning_parts(model: Estimates) -> list[Part]:
    """What puts the result in doubt."""
    return [Paragraph(text, "warning") for text in _bounded([note for note in model.notes if note.warning])]


def note_parts(model: Estimates) -> list[Part]:
    """The notes that are neither warnings nor in the head."""
    notes = [note for note in model.notes if not note.warning and note.code not in _IN_THE_HEAD]
    return under_notes(_bounded(notes))


def _bounded(notes: Sequence[Note]) -> list[Message]:
    """Where there are too many, the first of each kind is kept before any second."""
    if len(notes) <= _MOST_NOTES:
        return [note.message for note in notes]
    firsts = {note.code: note for note in reversed(notes)}
    kept = sorted(notes, key=lambda note: note is not firsts[note.code])[:_MOST_NOTES]
    rest = Message("... and {count} more. See notes.", count=whole(len(notes) - len(kept)))
    return [*(note.message for note in kept), rest]


def _event(model: Estimates) -> Text:
    if (event := plain_event(model)) is None:
        name = clip(model.design.response_label)
        return Message("{name} = 1 (a value between 0 and 1 is the share of events)", name=name)
    if outcomes := model.outcomes:
        return Message('{event}, against "{other}"', event=event, other=clip(outcomes[0]))
    return event


def _baselines(model: Estimates) -> list[Message]:
    contrasted = {place for own in model.equation.terms for place in own.term.contrasted}
    return [
        level_name(variable.label, variable.levels.names[0])
        for place, variable in enumerate(model.design.variables)
        if variable.levels and place in contrasted and not variable.levels.open_baseline
    ]


def _rows(model: Estimates) -> Text:
    if not (column := model.spec.roles.frequency):
        return whole(model.nobs)
    return Message(
        "{count} ({rows} {rows:row|rows}, each repeated {column} times)",
        count=whole(model.nobs),
        rows=whole(model.rows),
        column=clip(column),
    )


def _on(value: str, df: float) -> Message:
    return Message("{value} on {df} {df:degree|degrees} of freedom", value=value, df=whole(df))


def _least_squares(model: Estimates) -> Iterator[tuple[Text, Text]]:
    yield Message("Residual standard error"), _on(number(model.sigma), model.df_residual)
    if model.rank == model.design.intercept:
        return
    explained: Text = fixed(model.r_squared, 4)
    if not model.design.intercept:
        explained = Message("{value} (about zero, as there is no intercept)", value=explained)
    yield Message("Multiple R-squared"), explained
    yield Message("Adjusted R-squared"), fixed(model.adj_r_squared, 4)
    if model.design.absorbs and model.df_model:
        yield Message("Within R-squared"), fixed(model.within_r_squared, 4)
    if not isnan(model.f_statistic):
        test = Message(
            "{value} on {first} and {second} DF, p-value: {p}",
            value=number(model.f_statistic),
            first=whole(model.df_model),
            second=whole(model.test_df),
            p=numerals.p_value(f_test_p_value(model)),
        )
        yield Message("F-statistic") if not model.spec.is_robust else Message("Robust F-statistic"), test


def _deviances(model: Estimates) -> Iterator[tuple[Text, Text]]:
    yield from _spread(model)
    yield Message("Null deviance"), _on(number(model.null_deviance, 5), model.df_null)
    yield Message("Residual deviance"), _on(number(model.deviance, 5), model.df_residual)
    if model.design.absorbs:
        yield from _wald(model)


def _wald(model: Estimates) -> Iterator[tuple[Text, Text]]:
    if test := null_test(model):
        yield Message("Wald test of the terms"), null_test_text(test)


def _likelihood_ratio(model: Estimates) -> Iterator[tuple[Text, Text]]:
    if model.rank > model.null_rank and (test := null_test(model)):
        yield Message("Likelihood-ratio test"), null_test_text(test)


def _theta(model: Estimates) -> Iterator[tuple[Text, Text]]:
    if not isnan(model.theta_se) and model.spec.has_tests:
        theta = Message("{value} (standard error {se})", value=number(model.theta), se=number(model.theta_se))
        yield Message("Theta"), theta
    elif not isnan(model.theta):
        theta = Message("{value} (fixed)", value=numerals.short(model.theta))
        yield Message("Theta"), number(model.theta) if model.spec.likelihood.extra else theta


def _spread(model: Estimates) -> Iterator[tuple[Text, Text]]:
    if not isnan(model.theta):
        yield from _theta(model)
    elif not model.likelihood.has_dispersion:
        yield Message("Dispersion"), Message("{value} (fixed)", value=1)
    elif not isnan(model.dispersion):
        yield Message("Dispersion"), number(model.dispersion)
