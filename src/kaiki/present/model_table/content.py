"""What a table of models holds, and the facts and footnotes that each layout of it shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates
from kaiki.inference.reasons import PENALIZED
from kaiki.inference.shrinkage import dropped
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Tabular, Text
from kaiki.present.groups import mixed_method
from kaiki.present.model_table.choice import TermChoice
from kaiki.present.model_table.labels import TermLabels
from kaiki.present.model_table.style import NumberStyle
from kaiki.present.naming import MeasureName, newey_west, plain_event, predicts_risk, ratio_name
from kaiki.present.wording import words_for

INCLUDED = Message("Yes")
_FOOTNOTED = ("aliased", "exact_rows", "overdispersion", "pooled", "selected", "unlogged_offset")


@dataclass(frozen=True)
class TableContent:
    """A table with its notes, and the same numbers unrounded: each record has a value for each field.

    The last `footer` rows of the table describe whole models.
    """

    table: Tabular
    notes: Sequence[Message]
    fields: Sequence[Text]
    records: Sequence[Sequence[Text | float]]
    footer: int = 0


@dataclass(frozen=True)
class ModelOptions:
    """What the user has asked of a table of models, in either layout."""

    level: float
    ci: str
    labels: TermLabels
    choice: TermChoice
    style: NumberStyle


def required_ratio(model: Estimates) -> MeasureName:
    """What exp(coefficient) is, for a user who has asked for it."""
    if (ratio := ratio_name(model)) is None:
        raise KaikiError(
            "exponentiate=True needs a logit or log link, and {formula} has the {link} link.",
            formula=model.design.formula,
            link=model.likelihood.link.name,
        )
    return ratio


def response_name(model: Estimates, labels: TermLabels) -> Text:
    """The response, or the event if there is one. A label does not hide which outcome the event is."""
    name = model.design.response_label
    event, label = plain_event(model) if predicts_risk(model) else None, labels.get(name)
    return (
        Message("{label} ({event})", label=label, event=event) if label and event else label or event or name
    )


def settings(model: Estimates) -> Iterator[tuple[Text, Text]]:
    """How a model was fitted, where that is not the usual way."""
    spec = model.spec
    predictors = {own.at.formula: own for own in words_for(model).predictors}
    for formula, own in predictors.items():
        if offsets := own.at.design.offsets:
            label = Message("Offset")
            yield within(own.title, label) if formula else label, " + ".join(node.text for node in offsets)
    if spec.roles.weights:
        yield Message("Weights"), spec.roles.weights
    if spec.penalty:
        yield Message("Method"), spec.penalty.title if model.path else spec.penalty.label
    if model.is_mixed:
        yield Message("Method"), mixed_method(model)
    if spec.is_robust:
        yield Message("Standard errors"), newey_west(model) if spec.roles.time else spec.vcov
    if spec.roles.second_cluster:
        yield Message("Clusters"), Message("{items} (two-way)", items=spec.roles.clusters)
    elif spec.roles.cluster:
        yield Message("Clusters"), f"{spec.roles.cluster} ({numerals.whole(model.clusters or 0)})"


def within(part: Message | None, text: Text) -> Text:
    """Text that concerns one part of a model."""
    return Message("{label}: {value}", label=part, value=text) if part else text


def remarks(model: Estimates) -> list[Message]:
    """How to read the signs, where the family and link do not tell, and a penalty's gaps."""
    said = [own.remark for own in words_for(model).predictors if own.remark and own.at.columns]
    if not model.spec.has_tests:
        said.append(PENALIZED)
    if dropped(model).any():
        said.append(Message("A coefficient that the penalty set to 0 is left blank, or has no row."))
    return said


def doubts(model: Estimates) -> list[Message]:
    """The notes that explain a missing or infinite estimate, or put the others in doubt."""
    return [note.message for note in model.notes if note.warning or note.code in _FOOTNOTED]


def interval_notes(ci: str) -> list[Message]:
    """A remark if the intervals and the p-values come from different methods."""
    note = Message(
        "Intervals are from the profile likelihood and p-values from Wald tests, so they can disagree."
    )
    return [note] if ci == "profile" else []
