"""The ways in which a search finds no estimates."""

from kaiki.errors import KaikiError
from kaiki.families.pairing import Pairing
from kaiki.messages import Message


class NoOptimum(KaikiError):
    """The model, and not the data's source, is at fault. For a side model that only means a NaN."""

    def __init__(self, problem: Message | str, /) -> None:
        super().__init__("{problem}", problem=problem)


def not_converged(pairing: Pairing) -> NoOptimum:
    """The refusal for a search that has found no optimum."""
    return NoOptimum(
        Message(
            "The fit did not converge: the {family} family with the {link} link seems to have no finite "
            "optimum for this data, or has it on the boundary. "
            "Try the family's default link, or fewer terms.",
            family=pairing.family.name,
            link=pairing.link.name,
        )
    )


def no_valid_mean(pairing: Pairing) -> NoOptimum:
    """The refusal for a model that cannot even start."""
    if pairing.link.name == "log" and not pairing.is_bounded:
        return NoOptimum(
            Message("The offset is too large for the log link. For an exposure, write offset(log(...)).")
        )
    return NoOptimum(
        Message(
            "No coefficients give every row a valid mean under the {link} link: the model lies outside the "
            "boundary of the {family} family. Check the offset, add an intercept, or use the default link.",
            link=pairing.link.name,
            family=pairing.family.name,
        )
    )
