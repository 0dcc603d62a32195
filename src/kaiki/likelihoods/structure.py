"""How a model's linear predictors make up the distribution of its response."""

from enum import Enum, auto


class Structure(Enum):
    """It decides what a coefficient means, and so how a model is put into words."""

    #: One η gives the mean.
    ONE_MEAN = auto()
    #: One η shifts every cumulative probability against its threshold.
    CUMULATIVE = auto()
    #: Each η is the log odds of a category against the first.
    AGAINST_BASELINE = auto()
    #: The first η gives a count's mean, and the second the chance that a 0 takes the count's place.
    MIXED_WITH_ZERO = auto()
    #: The first η gives the mean of a count before it is truncated, and the second the chance of one above 0.
    SPLIT_AT_ZERO = auto()
