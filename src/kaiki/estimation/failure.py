"""The ways in which a search finds no estimates."""

from kaiki.errors import KaikiError
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message


class NoOptimum(KaikiError):
    """The model, and not the data's source, is at fault. For a side model that only means a NaN."""

    def __init__(self, problem: Message | str, /) -> None:
        super().__init__("{problem}", problem=problem)


def not_converged(likelihood: Likelihood) -> NoOptimum:
    """The refusal for a search that has found no optimum."""
    return NoOptimum(
        Message(
            "The fit did not converge: the {family} family with the {link} link seems to have no finite "
            "optimum for this data, or has it on the boundary. "
            "Try the family's default link, or fewer terms.",
            family=likelihood.name,
            link=likelihood.link.name,
        )
    )


def no_valid_mean(likelihood: Likelihood) -> NoOptimum:
    """The refusal for a model that cannot even start."""
    if likelihood.link.scale is Scale.LOG_MEAN and not likelihood.is_bounded:
        return NoOptimum(
            Message("The offset is too large for the log link. For an exposure, write offset(log(...)).")
        )
    return NoOptimum(
        Message(
            "No coefficients give every row a valid mean under the {link} link: the model lies outside the "
            "boundary of the {family} family. Check the offset, add an intercept, or use the default link.",
            link=likelihood.link.name,
            family=likelihood.name,
        )
    )


def too_flat(names: list[str]) -> NoOptimum:
    """The refusal for a finite optimum that lies beyond what floating point can find."""
    return NoOptimum(
        Message(
            "The likelihood is too flat to determine {names}: the only rows that bear on it are already "
            "fitted to within rounding error. Merge sparse levels, check for extreme values, "
            'or use method="firth".',
            names=names,
        )
    )
