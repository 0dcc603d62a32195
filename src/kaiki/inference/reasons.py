"""Why a test or an error is NaN."""

from collections.abc import Callable, Iterator

import numpy as np

from kaiki.data.table import Array
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.estimation.shrinkage.elastic_net import no_tests
from kaiki.linalg.covariance import MAX_MATRIX_ROWS
from kaiki.linalg.null_space import NullSpace
from kaiki.messages import Message
from kaiki.notes import Note, warn

PENALIZED = Message(
    "A penalized fit has no standard errors, p-values or intervals: "
    "the penalty pulls its estimates toward 0, by an amount that is not known."
)


def aliased_spaces(regression: Regression) -> list[NullSpace]:
    """What the columns, and any absorbed effects, leave open whatever the response."""
    return [own for own in regression.solution.null_spaces if own is not regression.solution.unbounded]


def by_reason(lead: Message, reasons: dict[str, Message]) -> Iterator[Message]:
    """A sentence for each reason, which names all that it holds for."""
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name, own in reasons.items() if own == reason]
        yield Message("{lead} for {names}: {reason}.", lead=lead, names=names, reason=reason)


def warn_of_missing_tests(reasons: dict[str, Message]) -> None:
    """`reasons` is keyed by what was to be tested."""
    warn(Note("no_test", message, warning=True) for message in by_reason(Message("No test"), reasons))


def require_tests(model: Estimates) -> None:
    """Refuse a penalized fit."""
    if not model.spec.has_tests:
        raise no_tests()


def missing_estimates(
    model: Estimates, lead: Message, table: Columns, explain: Callable[[int], tuple[str, Message]]
) -> Iterator[Message]:
    """Why a table's estimates or errors are NaN. `explain` gives a row's name and the reason."""
    lost = np.isnan(table["estimate"])
    untested = np.isnan(table["std_error"]) & ~lost & model.spec.has_tests
    if not model.spec.has_tests:
        yield PENALIZED
    for own, rows in ((lead, lost), (Message("No standard error"), untested)):
        yield from by_reason(own, dict(map(explain, rows.nonzero()[0].tolist())))


def is_separated(model: Estimates) -> bool:
    """Whether the fit is a limit. With absorbed effects, only its note tells."""
    return bool(model.equation.limits) or any(note.code == "separation" for note in model.notes)


def why_no_estimate(model: Estimates, estimate: float) -> Message:
    """For a function of the coefficients that is NaN, or has no standard error."""
    if is_separated(model):
        return Message("separation leaves a coefficient without a finite estimate")
    if estimate == 0 and model.dispersion > 0:
        return Message("the formula makes it 0 whatever the coefficients")
    if not np.isnan(estimate):
        return why_no_variance(model)
    if model.equation.undetermined and model.design.absorbs:
        return Message("it needs a coefficient that is aliased, or that the absorbed effects already give")
    if model.equation.undetermined:
        return Message("it needs a coefficient that is aliased, or a combination of levels that no row has")
    return Message("the model gives some row no valid mean there")


def why_no_wald_test(model: Estimates, columns: Array) -> Message:
    """For a joint test of these coefficients."""
    assert model.covariance
    if not np.isfinite(model.equation.estimates[columns]).all():
        return Message("separation leaves a coefficient without a finite estimate")
    if model.clusters and len(columns) >= model.clusters:
        return Message(
            "{count} clusters can test only {most} {most:coefficient|coefficients} together",
            count=model.clusters,
            most=model.clusters - 1,
        )
    if len(columns) > MAX_MATRIX_ROWS:
        return Message("over {limit} coefficients would have to be tested together", limit=MAX_MATRIX_ROWS)
    return why_no_variance(model)


def why_no_variance(model: Estimates) -> Message:
    """For a combination of coefficients that all have estimates."""
    assert model.covariance
    if not model.dispersion > 0 or (model.spec.is_robust and not model.df_residual):
        return Message("the fit leaves no residual variation")
    if model.covariance.partial:
        return Message(
            "under cluster=, the covariances between the levels of a very large factor are not kept"
        )
    if model.spec.roles.second_cluster:
        return Message("too few clusters bear on it, so its two-way covariance is singular or negative")
    if model.clusters:
        return Message("too few clusters bear on it, so its clustered covariance is singular")
    return Message("too few rows bear on it, so its covariance is singular")
