"""All that decides a fit besides its rows. Every submodel and refit is a changed copy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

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
    #: "model", or "HC0" to "HC3".
    vcov: str = "model"
    reference: Mapping[str, object] = field(default_factory=dict)
    event: object = None
    #: The places of the formula's terms that a submodel lacks.
    omitted: frozenset[int] = frozenset()
    #: Whether factors have sum-to-zero contrasts, and not differences from a baseline.
    sum_coded: bool = False

    @property
    def is_robust(self) -> bool:
        """Whether the standard errors hold whatever the variance is."""
        return self.vcov != "model"

    @property
    def options(self) -> dict[str, object]:
        """The arguments of `glm` that are not at their defaults."""
        given = {
            "event": self.event,
            "method": self.penalty and self.penalty.name,
            "weights": self.roles.weights,
            "frequency": self.roles.frequency,
            "reference": dict(self.reference) or None,
            "vcov": self.vcov if self.is_robust else None,
            "cluster": self.roles.cluster,
        }
        return self.likelihood.options | {name: value for name, value in given.items() if value is not None}

    def without(self, terms: Iterable[int]) -> "Spec":
        """The submodel that lacks these terms too."""
        return replace(self, omitted=self.omitted.union(terms))

    def narrowed(self, design: Design) -> Design:
        """The whole formula's design, less the omitted terms."""
        if not self.omitted:
            return design
        return replace(
            design, terms=tuple(t for place, t in enumerate(design.terms) if place not in self.omitted)
        )
