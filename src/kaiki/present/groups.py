"""What a summary says of a model's groups."""

from collections.abc import Iterator
from math import isfinite

from kaiki.estimation.groups.records import Satterthwaite
from kaiki.estimation.records import Estimates
from kaiki.inference.group_tables import intraclass_correlations, random_effects
from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Part, Tabular, Text, clip


def group_sizes(model: Estimates) -> Iterator[tuple[Text, Text]]:
    """The groupings, each with its number of groups."""
    if groupings := model.design.written_groupings:
        sizes = [
            Message(
                "{name} ({count} {count:group|groups})", name=clip(own.label), count=numerals.whole(len(own))
            )
            for own in groupings
        ]
        label = Message("Absorbed") if model.design.absorbs else Message("Groups")
        yield label, Message("{items}", items=sizes)


def group_facts(model: Estimates) -> Iterator[tuple[Text, Text]]:
    """The groups, and how random effects were fitted."""
    yield from group_sizes(model)
    if model.is_mixed:
        method = mixed_method(model)
        if isinstance(model.degrees_of_freedom, Satterthwaite):
            method = Message("{method}, with Satterthwaite's degrees of freedom", method=method)
        yield Message("Method"), method


def mixed_method(model: Estimates) -> Text:
    """What a mixed model maximizes."""
    if not model.likelihood.is_least_squares:
        return Message("maximum likelihood (Laplace)")
    return "REML" if model.spec.method == "reml" else Message("maximum likelihood")


def variance_parts(model: Estimates) -> list[Part]:
    """A mixed model's variances. Each correlation is with an earlier effect of the same term."""
    if not (effects := random_effects(model)):
        return []
    names: list[list[Text]] = [[clip(own.group), clip(own.term)] for own in effects]
    deviations = [own.std_dev for own in effects]
    correlations = [" ".join(numerals.fixed(r, 2) for r in own.correlations.values()) for own in effects]
    if model.likelihood.has_dispersion:
        names.append([Message("Residual"), ""])
        deviations, correlations = [*deviations, model.sigma], [*correlations, ""]
    header: list[Text] = [Message("Group"), Message("Term"), Message("Variance"), Message("Std. Dev.")]
    columns = [numerals.column(own * own for own in deviations), numerals.column(deviations)]
    if any(correlations):
        header, columns = [*header, Message("Correlation")], [*columns, correlations]
    rows = [[*own, *cells] for own, *cells in zip(names, *columns, strict=True)]
    return [Tabular(header, rows, "<<>><"[: len(header)], Message("Random effects"))]


def intraclass_facts(model: Estimates) -> Iterator[tuple[Text, Text]]:
    """Each grouping's share of the variance that the coefficients leave."""
    shares = {name: own for name, own in intraclass_correlations(model).items() if isfinite(own)}
    if not shares:
        return
    items = [numerals.fixed(own, 3) + f" ({clip(name)})" * (len(shares) > 1) for name, own in shares.items()]
    text = Message("{items}", items=items)
    if not model.likelihood.is_least_squares:
        text = Message("{value}, on the scale of the link", value=text)
    yield Message("Intraclass correlation"), text
