"""The data that was fitted: means and SDs, counts, and correlations."""

from collections.abc import Iterator
from math import isnan

from kaiki.estimation.records import Estimates, Regression
from kaiki.inference.fitted_variables import Counted, FittedVariables, Measured, fitted_variables
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Paragraph, Part, Tabular, Text, clip, sentences

MOST_CORRELATED = 10
_MOST_LEVELS = 8


def variable_parts(regression: Regression) -> list[Part]:
    """Each table that the variables allow, and what to know in reading them."""
    found, parts = fitted_variables(regression), list[Part]()
    if measured := [own for own in found.variables if isinstance(own, Measured) and not own.is_date]:
        header = [Message("Variable"), Message("Mean"), Message("SD"), Message("Min"), Message("Max")]
        parts.append(
            Tabular(header, list(map(_measures, measured)), "<>>>>", Message("Descriptive statistics"))
        )
    if counted := [(clip(own.name), _counts(own)) for own in found.variables if isinstance(own, Counted)]:
        parts.append(
            Tabular(
                [Message("Variable"), Message("Count (%)")],
                counted,
                "<<",
                Message("Categories and their counts"),
            )
        )
    if len(found.correlated) > 1:
        parts.append(_correlations(found))
    return [*parts, Paragraph(sentences(*_remarks(found, regression.estimates)), "aside")]


def _measures(own: Measured) -> list[Text]:
    centre = numerals.to_spread([own.mean, own.sd], own.sd / 10)
    return [clip(own.name), *centre, *(numerals.short(end, 5) for end in (own.low, own.high))]


def _counts(own: Counted) -> Message:
    if len(own.levels) > _MOST_LEVELS:
        return Message("{count} levels", count=numerals.whole(len(own.levels)))
    cells = [
        Message(
            '"{level}": {count} ({percent}%)',
            level=clip(level, 40),
            count=numerals.whole(count),
            percent=numerals.fixed(100 * count / own.counts.sum(), 1),
        )
        for level, count in zip(own.levels, own.counts, strict=True)
    ]
    return Message("{items}", items=cells)


def _correlations(found: FittedVariables) -> Tabular:
    """The lower triangle. Columns go by number, so that long names cannot widen it."""
    names = found.correlated[:MOST_CORRELATED]
    rows = []
    for row, name in enumerate(names):
        cells = ["NA" if isnan(r) else numerals.fixed(r, 3) for r in found.correlations[row, : row + 1]]
        rows.append([f"({row + 1}) {clip(name)}", *cells, *[""] * (len(names) - row - 1)])
    header = ["", *(f"({row + 1})" for row in range(len(names)))]
    return Tabular(header, rows, "<".ljust(len(header), ">"), Message("Correlations (Pearson's r)"))


def _remarks(found: FittedVariables, model: Estimates) -> Iterator[Message]:
    yield Message("These describe the rows that were fitted.")
    if any(isinstance(own, Measured) for own in found.variables):
        yield Message("SDs have the divisor n − 1.")
    if found.is_weighted and model.likelihood.models_events and not model.outcomes:
        yield Message(
            "{name} is described as the proportion of events.", name=clip(model.design.response_label)
        )
    if found.is_weighted:
        yield Message("Means, SDs and correlations are weighted as the fit is. Counts are not.")
    if len(found.correlated) > 1 and any(
        isinstance(own, Counted) and len(own.levels) == 2 for own in found.variables
    ):
        yield Message(
            "In the correlations, a variable with two levels is 1 at the level in brackets and 0 at the "
            "other."
        )
    if len(found.correlated) > MOST_CORRELATED:
        yield Message("The correlations are those of the first {count} variables.", count=MOST_CORRELATED)
    if found.left_out:
        yield Message(
            "{count} more {count:variable is|variables are} not shown. See describe().",
            count=numerals.whole(found.left_out),
        )
