"""The one home of what differs in words between kinds of model. Layouts ask here, and never which kind."""

from weakref import WeakKeyDictionary

from kaiki.estimation.records import Estimates
from kaiki.likelihoods.structure import Structure
from kaiki.present.wording import categories, one_mean, two_parts
from kaiki.present.wording.records import ModelWords

_WORDINGS = {
    Structure.ONE_MEAN: one_mean.words,
    Structure.CUMULATIVE: categories.cumulative,
    Structure.AGAINST_BASELINE: categories.against_baseline,
    Structure.MIXED_WITH_ZERO: two_parts.mixed_with_zero,
    Structure.SPLIT_AT_ZERO: two_parts.split_at_zero,
}
_known: WeakKeyDictionary[Estimates, ModelWords] = WeakKeyDictionary()


def words_for(model: Estimates) -> ModelWords:
    """It needs no rows."""
    if (words := _known.get(model)) is None:
        words = _known[model] = _WORDINGS[model.likelihood.structure](model)
    return words
