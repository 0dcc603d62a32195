"""All that decides a fit besides its rows. Every submodel and refit is a changed copy."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from kaiki.design.design import Design
from kaiki.design.frames import Roles
from kaiki.estimation.penalties import Penalty
from kaiki.likelihoods.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class Spec:
    """A call of `lm` or `glm`, less its data."""

    formula: str
    likelihood: Likelihood
    penalty: Penalty | None = None
    roles: Roles = field(default_factory=Roles)
    #: "model", "HC0" to "HC3", or "HAC".
    vcov: str = "model"
    reference: Mapping[str, object] = field(default_factory=dict)
    event: object = None
    #: The declared order of some columns' values.
    levels: Mapping[str, Sequence[object]] = field(default_factory=dict)
    #: The condition that chooses the rows.
    where: str | None = None
    #: Under "HAC", how far apart rows can be and still depend on one another; None for the usual rule.
    lags: int | None = None
    #: "reml" or "ml" for a linear mixed model, and None for any other.
    method: str | None = None
    #: Whether a submodel lacks the groups' effects.
    is_ungrouped: bool = False
    #: The places of the terms that a submodel lacks, counted on through all its formulas.
    omitted: frozenset[int] = frozenset()
    #: Whether factors have sum-to-zero contrasts, and not differences from a baseline.
    sum_coded: bool = False

    @property
    def is_robust(self) -> bool:
        """Whether the standard errors hold whatever the variance is."""
        return self.vcov != "model"

    @property
    def has_tests(self) -> bool:
        """Whether the estimates have standard errors at all."""
        return self.penalty is None or self.penalty.has_tests

    @property
    def options(self) -> dict[str, object]:
        """The arguments of `glm` that are not at their defaults."""
        given = {
            "event": self.event,
            "method": self.method,
            **(self.penalty.options if self.penalty else {}),
            "weights": self.roles.weights,
            "frequency": self.roles.frequency,
            "reference": dict(self.reference) or None,
            "levels": dict(self.levels) or None,
            "vcov": self.vcov if self.is_robust else None,
            "cluster": self.roles.clusters if self.roles.second_cluster else self.roles.cluster,
            "time": self.roles.time,
            "lags": self.lags,
            "where": self.where,
        }
        return self.likelihood.options | {name: value for name, value in given.items() if value is not None}

    def refitted(self, fitted: Likelihood) -> Likelihood:
        """What a submodel is fitted with. As in R, a GLM's θ stays what it is, and any other is estimated."""
        return self.likelihood if fitted.has_margins else fitted

    def without(self, terms: Iterable[int]) -> "Spec":
        """The submodel that lacks these terms too."""
        return replace(self, omitted=self.omitted.union(terms))

    def narrowed(self, designs: Sequence[Design]) -> Sequence[Design]:
        """The whole formulas' designs, less the omitted terms."""
        if not self.omitted:
            return designs
        places = count()
        return [
            replace(d, terms=tuple(t for t in d.terms if next(places) not in self.omitted)) for d in designs
        ]
