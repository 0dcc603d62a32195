"""Notes on what a fit has found of its groups."""

from collections.abc import Iterator

import numpy as np

from kaiki.estimation.groups.solution import AbsorbedSolution
from kaiki.estimation.records import Estimates
from kaiki.messages import Message
from kaiki.notes import Note

_FEW_GROUPS, _FEW_FOR_NORMAL = 5, 20


def of_absorbed(model: Estimates, solution: AbsorbedSolution) -> list[Note]:
    """On the columns that the effects explain, on redundant effects, and on separation within groups."""
    groupings, notes = model.design.written_groupings, []
    groups = [own.label for own in groupings]
    if absorbed := solution.absorbed:
        is_alone = np.count_nonzero(absorbed.vectors[:, 1:], axis=1) == 1
        alone, others = ([model.names[c] for c in absorbed.dependent[own]] for own in (is_alone, ~is_alone))
        if alone:
            message = Message(
                "No estimate for {names}: the effects of {groups} already give {names:it|them}, as they do "
                "whatever is constant within a group.",
                names=alone,
                groups=groups,
            )
            notes.append(Note("aliased", message))
        if others:
            message = Message(
                "No estimate for {names}: the effects of {groups} and the earlier columns already give "
                "{names:it|them}.",
                names=others,
                groups=groups,
            )
            notes.append(Note("aliased", message))
    if redundant := sum(map(len, groupings)) - len(groupings) + 1 - solution.absorbed_rank:
        message = Message(
            "{count} more of the effects of {groups} {count:is|are} redundant, as when the groups fall into "
            "parts that no row connects. The degrees of freedom allow for that, and effects can be compared "
            "only within a part.",
            count=redundant,
            groups=groups,
        )
        notes.append(Note("disconnected_groups", message))
    if solution.separated_rows:
        facts = {"count": solution.separated_rows, "total": model.nobs, "groups": groups}
        message = Message(
            "Separation in {count} of {total} rows: some effects of {groups} together predict them without "
            "error, and have no finite estimate. The coefficients come from the other rows.",
            **facts,
        )
        if names := [model.names[column] for column in solution.runaway.nonzero()[0]]:
            message = Message(
                "Separation in {count} of {total} rows: within the groups of {groups}, "
                "{names} can predict them "
                "without error, and {names:has|have} no finite estimate. "
                "Any other estimates come from the other rows.",
                names=names,
                **facts,
            )
        notes.append(Note("separation", message, warning=True))
    return notes


def of_random(model: Estimates, is_separated: bool) -> list[Note]:
    """On too few groups, on variances that lie on their boundary, and on separation."""
    notes = [*_few_groups(model), *_singular(model)]
    if is_separated:
        message = Message(
            "Separation: with the effects of {groups}, the model predicts every row without error. The "
            "variances and coefficients may have no finite estimate, and those shown should not be trusted.",
            groups=[own.label for own in model.design.written_groupings],
        )
        notes.append(Note("separation", message, warning=True))
    return notes


def _few_groups(model: Estimates) -> Iterator[Note]:
    for grouping in model.design.written_groupings:
        if len(grouping) < _FEW_GROUPS:
            message = Message(
                "{group} has only {count} groups, too few to say much of the variance between them. "
                "Consider it as an ordinary factor.",
                group=grouping.label,
                count=len(grouping),
            )
            yield Note("few_groups", message, warning=True)
        elif len(grouping) < _FEW_FOR_NORMAL and not model.degrees_of_freedom:
            message = Message(
                "With {count} groups of {group}, "
                "the intervals of terms that differ only between those groups "
                "tend to be too narrow, since they take the variances as known.",
                group=grouping.label,
                count=len(grouping),
            )
            yield Note("narrow_intervals", message)


def _singular(model: Estimates) -> Iterator[Note]:
    assert model.groups
    for grouping, ranks in zip(model.design.groupings, model.groups.ranks, strict=True):
        for term, rank in zip(grouping.terms, ranks, strict=True):
            facts = {"group": grouping.label, "names": term.names}
            if not rank:
                message = Message(
                    "The variance of {names} between the groups of {group} is 0: they differ no more than "
                    "chance would make them. The fit is sound, and is the same without that term.",
                    **facts,
                )
                yield Note("variance_at_zero", message)
            elif rank < term.width:
                message = Message(
                    "Between the groups of {group}, the effects of {names} are perfectly correlated: "
                    "the data "
                    "show them varying in only {count} {count:direction|directions}. The fit is sound, but a "
                    "simpler term, with || or fewer slopes, may do as well.",
                    count=rank,
                    **facts,
                )
                yield Note("perfect_correlation", message)
