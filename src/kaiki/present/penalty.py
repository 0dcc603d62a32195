"""What is said of a penalized fit."""

from collections.abc import Iterator
from math import isnan

from kaiki.estimation.records import Estimates
from kaiki.estimation.shrinkage.elastic_net import ElasticNet
from kaiki.inference.shrinkage import chosen_point
from kaiki.messages import Message
from kaiki.present.document import Text, clip
from kaiki.present.numerals import number, short, whole

STRENGTH, COLUMNS_KEPT = Message("Penalty strength"), Message("Columns kept")
HELD_OUT = Message("Held-out mean deviance")
CHOICE_REMARK = Message(
    "The held-out rows also chose the strength, so their error is a little low. validate() allows for that."
)


def penalty_facts(model: Estimates) -> Iterator[tuple[Text, Text]]:
    """The strength and how it was chosen, what it has kept, and how well held-out rows were predicted."""
    penalty = model.spec.penalty
    if not model.path or not isinstance(penalty, ElasticNet):
        return
    point = chosen_point(model.path)
    if 0 < penalty.l1_ratio < 1:
        yield Message("L1 ratio"), short(penalty.l1_ratio)
    yield STRENGTH, Message("{value} ({how})", value=short(point.strength), how=_choice(model, penalty))
    if penalty.keep:
        yield Message("Not penalized"), Message("{items}", items=[clip(name) for name in penalty.keep])
    columns = whole(model.design.width - model.design.intercept)
    yield COLUMNS_KEPT, Message("{kept} of {columns}", kept=whole(point.nonzero), columns=columns)
    if isnan(value := point.cv_deviance):
        return
    label, error = HELD_OUT, point.cv_error
    if model.likelihood.is_least_squares:
        label, value = Message("Held-out RMSE"), value**0.5
        error = error / (2 * value) if value else error
    yield label, Message("{value} (standard error {se})", value=number(value), se=number(error))


def _choice(model: Estimates, penalty: ElasticNet) -> Message:
    assert model.path
    if not penalty.is_tuned:
        return Message("as given")
    folds = model.path.folds
    if penalty.rule == "1se":
        return Message("the strongest within one standard error of the best, in {folds} folds", folds=folds)
    return Message("the best in {folds}-fold cross-validation", folds=folds)


def zeros_remark(count: int) -> Message:
    """For a table or a plot that leaves out what was dropped."""
    return Message(
        "Not shown: {count} {count:coefficient|coefficients} that the penalty set to 0.", count=whole(count)
    )
