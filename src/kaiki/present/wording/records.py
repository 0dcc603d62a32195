"""What a kind of model must say of itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from kaiki.design.design import Design
from kaiki.estimation.records import Estimates
from kaiki.inference.linear_predictors import LinearPredictor
from kaiki.messages import Message
from kaiki.present.document import Text
from kaiki.present.naming import MeasureName, mean_name
from kaiki.present.wording.units import response_unit


class ReadAs(Enum):
    """A change is told as it is, or its exp() is told as a multiple of a quantity or of odds."""

    DIFFERENCE = auto()
    MULTIPLE = auto()
    ODDS = auto()


class ChangeReading(NamedTuple):
    """What a change is a change in, once it is multiplied by `factor`."""

    quantity: Message
    form: ReadAs
    factor: float = 1.0
    unit: Text | None = None


@dataclass(frozen=True)
class PredictorWords:
    """A linear predictor, with what its coefficients mean."""

    at: LinearPredictor
    #: The left side of its equation.
    left: Text
    reading: ChangeReading
    #: What exp(coefficient) is, if it is anything.
    ratio: MeasureName | None
    #: Its heading, where a model has several.
    title: Message | None = None
    #: What the inverse of its link gives, where that is a number of its own.
    value: Message | None = None
    #: What it describes and how to read its signs: as a footnote, and at length.
    remark: Message | None = None
    guide: Message | None = None
    #: Why an estimate is not finite, if separation is not the reason.
    boundary: Message | None = None


@dataclass(frozen=True)
class ModelWords:
    """A model's predictors, and what is said of them together."""

    predictors: Sequence[PredictorWords]
    #: Each mean that it predicts.
    means: Sequence[ChangeReading]
    #: What a reader must know besides the formula and the family: in a summary, and briefly in a table.
    head: Sequence[tuple[Text, Text]] = ()
    facts: Sequence[tuple[Text, Text]] = ()
    #: The lines from the predictors' equations to the prediction, and the key to their symbols.
    prediction: Sequence[Text] = ()
    key: Sequence[Message] = ()
    #: What keeps a reader from taking the comparisons wrongly.
    cautions: Sequence[Message] = ()
    #: The lines that give P(y), for a model whose working starts there and not from a mean and a variance.
    probability: Sequence[Text] = ()
    probability_key: Sequence[Message] = ()


ODDS_CAUTION = Message(
    "The odds are p / (1 − p) for a probability p, so a ratio of odds is not a ratio of probabilities."
)


def in_points(probability: Message) -> ChangeReading:
    """A change in a probability."""
    return ChangeReading(probability, ReadAs.DIFFERENCE, 100.0, Message("percentage points"))


def in_own_unit(model: Estimates) -> ChangeReading:
    """A change in the response's mean."""
    unit = response_unit(model)
    return ChangeReading(mean_name(model), ReadAs.DIFFERENCE, unit=unit and unit.many)


def with_offset(design: Design, line: str) -> Text:
    """A linear predictor in symbols."""
    return Message("{line} + offset", line=line) if design.offsets else line
