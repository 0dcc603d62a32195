"""A family with a link, and finding both by name."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.families.binomial import Binomial, QuasiBinomial
from kaiki.families.continuous import Gamma, Gaussian, InverseGaussian
from kaiki.families.counts import NegativeBinomial, Poisson, QuasiPoisson
from kaiki.families.family import Family, Working
from kaiki.families.links import LINKS, Link

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Gaussian(),
        Binomial(),
        Poisson(),
        QuasiBinomial(),
        QuasiPoisson(),
        NegativeBinomial(np.inf),  # where the search for theta starts
        Gamma(),
        InverseGaussian(),
    )
}
_MEANT = {
    **dict.fromkeys(["logistic", "logit", "probit", "bernoulli", "binary"], "binomial"),
    **dict.fromkeys(["nb", "negative_binomial", "negative.binomial", "negativebinomial"], "negbin"),
    **dict.fromkeys(["normal", "linear"], "gaussian"),
}
_R_SPELLINGS = {"inverse.gaussian": "inverse_gaussian", "1/mu^2": "inverse_squared"}
_PROBABILITY_LINKS = ("logit", "probit", "cloglog", "cauchit")


@dataclass(frozen=True, eq=False)
class Pairing:
    """The distribution and the link of a GLM."""

    family: Family
    link: Link

    @property
    def is_linear(self) -> bool:
        """Whether this is least squares."""
        return type(self.family) is Gaussian and self.link.name == "identity"

    @property
    def is_binomial(self) -> bool:
        """Whether the response is a proportion of successes."""
        return isinstance(self.family, QuasiBinomial)

    @property
    def is_canonical(self) -> bool:
        """Whether the observed information is the expected one."""
        return self.link.name == self.family.canonical_link

    @property
    def has_firth(self) -> bool:
        """Whether Firth's method applies."""
        return self.family.name in ("binomial", "poisson") and not self.is_bounded

    @property
    def is_convex(self) -> bool:
        """Whether the deviance is known to be convex in η, so that a local optimum is the global one."""
        name, family = self.link.name, self.family
        if self.is_binomial:
            return name in ("logit", "probit", "cloglog", "log", "identity")
        if family.canonical_link == "log" and name in ("identity", "sqrt"):
            return True
        return self.is_canonical or (name == "log" and (family.discrete or getattr(family, "power", 3) <= 2))

    @cached_property
    def ends(self) -> tuple[float, float]:
        """η at the lower and the upper end of the mean's range. NaN where the link does not get there."""
        with np.errstate(all="ignore"):
            low, high = np.asarray(self.link.link(np.array(self.family.mean_range)), dtype=float).tolist()
        return low, high

    @cached_property
    def eta_range(self) -> tuple[float, float]:
        """The open interval of η in which the mean is valid."""
        low, high = self.link.domain
        first, second = self.ends
        if np.isnan(first) or np.isnan(second) or first == second:
            return low, high
        return max(low, min(first, second)), min(high, max(first, second))

    @cached_property
    def is_bounded(self) -> bool:
        """Whether some values of η give no valid mean."""
        return self.eta_range != (-np.inf, np.inf)

    @cached_property
    def escapes(self) -> list[tuple[float, float]]:
        """Each response that only an infinite η can fit, such as 0 under a log link, with that η's sign."""
        ends = zip(self.family.mean_range, self.ends, strict=True)
        reached = [(y, float(np.sign(eta))) for y, eta in ends if np.isfinite(y) and np.isinf(eta)]
        return reached if self.family.reaches_ends else []

    def eta_at(self, mu: float) -> float:
        """The link of one mean."""
        return float(self.link.link(np.array([mu]))[0])

    def working(self, eta: Array, y: Array) -> Working:
        """Each row's deviance, score and expected information."""
        return self.family.working(self.link, eta, y)

    def observed_information(self, eta: Array, working: Working) -> Any:
        """-ds/dη = w - s(μ″/μ′ - μ′V′/V), with a trace more of w so that it never cancels to nothing."""
        change = self.link.bend(eta) - self.family.log_variance_slope(self.link, eta)
        return (1 + 1e-9) * working.information - np.where(working.score != 0, working.score * change, 0.0)

    def log_information_slope(self, eta: Array) -> Any:
        """d log w/dη = 2μ″/μ′ - μ′V′/V."""
        if self.is_canonical:
            return self.link.bend(eta)
        return 2 * self.link.bend(eta) - self.family.log_variance_slope(self.link, eta)


def pair(family: str | Family, link: str | Link | None = None) -> Pairing:
    """The pairing that a user has asked for, by names or by objects."""
    if isinstance(family, str) and (link is None or isinstance(link, str)):
        return _pair_by_names(family, link)
    return _pair(family, link)


def _pair(family: object, link: object) -> Pairing:
    chosen: Family = _find(family, Family, FAMILIES)
    pairing = Pairing(chosen, _find(chosen.default_link if link is None else link, Link, LINKS))
    if pairing.link.name in _PROBABILITY_LINKS and chosen.mean_range == (0, np.inf):
        raise KaikiError(
            "The {link} link is for probabilities, and the {family} family is not. Use the log link.",
            link=pairing.link.name,
            family=chosen.name,
        )
    return pairing


_pair_by_names = lru_cache(maxsize=None)(_pair)


def _find(choice: object, base: type, known: dict[str, Any]) -> Any:
    if isinstance(choice, type) and issubclass(choice, base):
        raise KaikiError("Pass an instance, such as {name}(...), and not the class.", name=choice.__name__)
    if isinstance(choice, base):
        return choice
    if isinstance(choice, str) and (name := _R_SPELLINGS.get(choice, choice.lower())) in known:
        return known[name]
    if isinstance(choice, str) and (close := _MEANT.get(choice.lower())) in known:
        raise KaikiError('For "{name}", write "{known}".', name=choice, known=close)
    if base is Link:
        raise KaikiError(
            'There is no link "{name}". Use one of {known}, or a kk.Link.', name=choice, known=[*known]
        )
    raise KaikiError(
        'There is no family "{name}". Use one of {known}, or an object such as kk.Tweedie(1.5).',
        name=choice,
        known=[*known],
    )
