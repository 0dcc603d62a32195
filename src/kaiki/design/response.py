"""The response: what it may hold under each family, and which of two values is the event."""

import numpy as np

from kaiki.data.table import Array, Coded, Table, kind_of, label_text
from kaiki.design.complete_cases import as_finite_numbers, not_negative, undefined
from kaiki.design.event import first_is_event
from kaiki.design.levels import Frequencies, Levels
from kaiki.errors import KaikiError
from kaiki.formula.evaluate import Learned, evaluate, operand
from kaiki.formula.names import fold
from kaiki.formula.syntax import Call, Node, Sum, is_call, label
from kaiki.formula.values import as_factor
from kaiki.likelihoods.likelihood import Likelihood


def trials_node(response: Node) -> Sum | None:
    """successes + failures, if the response is cbind() of the two."""
    return (
        Sum(response.arguments, (False, False))
        if isinstance(response, Call) and is_call(response, "cbind")
        else None
    )


def raw_response(
    response: Node, table: Table, learned: Learned, as_categories: bool
) -> tuple[Array | Coded, Array | None]:
    """The response as numbers or as categories, and the trials behind it if it is cbind()."""
    if counts := trials_node(response):
        successes, failures = (not_negative(node, table, learned) for node in counts.arguments)
        trials = successes + failures
        return successes / trials, trials
    value = (evaluate if as_categories else operand)(response, table.columns, learned)
    if isinstance(value, Coded) and (value.codes < 0).any():
        raise undefined(response, table, value.codes < 0)
    if isinstance(value, Coded) and (as_categories or kind_of(value) == "text"):
        return value, None
    numbers = as_finite_numbers(response, value, table)
    return as_factor(value) if as_categories else numbers, None


def check_range(
    y: Array, low: float, high: float, response: Node, table: Table, likelihood: Likelihood
) -> None:
    """Refuse a response, here from `low` to `high`, that the family cannot have."""
    least, most = likelihood.mean_range
    too_low = low < least or (low == least and not likelihood.reaches_ends)
    if not (too_low or high > most or (high == most and not likelihood.reaches_ends)):
        return
    row = int(y.argmin() if too_low else y.argmax())
    facts = {"name": label(response), "value": y[row], "row": table.locate(row), "family": likelihood.name}
    if likelihood.models_events:
        raise KaikiError(
            "The response {name} is {value} in {row}, but the {family} family needs 0 to 1. For two other "
            "values, say which counts as 1 with event=. For counts, write cbind(successes, failures).",
            **facts,
        )
    if too_low and not likelihood.reaches_ends:
        raise KaikiError(
            "The response {name} is {value} in {row}, but the {family} family needs values above {least}.",
            least=least,
            **facts,
        )
    if most == np.inf:
        raise KaikiError(
            "The response {name} is {value} in {row}, but the {family} family needs values of "
            "{least} or more.",
            least=least,
            **facts,
        )
    raise KaikiError(
        "The response {name} is {value} in {row}, but the {family} family needs values from "
        "{least} to {most}.",
        least=least,
        most=most,
        **facts,
    )


def has_fractions(counts: Array) -> bool:
    """Whether any value is clearly not a whole number."""
    return bool(np.maximum.reduce(np.abs(counts - np.rint(counts))) > 1e-3)


def require_variation(values: Levels, response: Node) -> None:
    """Refuse a response that has one category."""
    if len(values) < 2:
        raise KaikiError(
            "The response {name} is {values} in every row, so there is nothing to explain.",
            name=label(response),
            values=values.names,
        )


def choose_outcomes(seen: Frequencies, response: Node, event: object) -> Levels:
    """The response's two values, with the event second."""
    values = Levels(seen.labels if seen.labels.dtype == bool else seen.present().labels)
    facts = {"name": label(response), "values": values.names}
    if len(values) > 2 >= len(set(map(fold, values.names))):
        raise KaikiError(
            "The response {name} has values that differ only in case, width or spaces: {values}. "
            "Spell them alike.",
            **facts,
        )
    if len(values) > 2:
        raise KaikiError(
            "The response {name} has {count} different values ({values}), and a binomial one needs two. "
            'Use family="ordinal" or "multinomial", or compare it with one of them: '
            'I({name} == "{first}") ~ ...',
            count=len(values),
            first=values.names[0],
            **facts,
        )
    require_variation(values, response)
    if event is None:
        numeric = values.labels.dtype.kind in "iuf" and values.labels.min() != 0
        return values.with_baseline(int(first_is_event(*values.names) and not numeric))
    if isinstance(event, bool | int) and values.labels.dtype != object:
        event = values.labels.dtype.type(event) if event in (0, 1) else event
    if (place := values.find(event)) is None:
        raise KaikiError(
            'The event "{event}" is not a value of {name}, which has: {values}.',
            event=label_text(event),
            **facts,
        )
    return values.with_baseline(1 - place)
