"""What every kind of model must say of its response. Other rooms ask what it can do, never which it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.likelihoods.family import ExponentialForm
from kaiki.likelihoods.links import Link
from kaiki.likelihoods.loss import Derivatives, Etas, Loss, Order, Totals
from kaiki.likelihoods.structure import Structure
from kaiki.messages import Message

#: An η that has run off stands here, where exp(-η) is exactly 0.
FAR = 800.0
#: A margin with a smaller gap is suspected of running off.
NEAR_A_LIMIT = 1e-6


class Margin(NamedTuple):
    """A combination Σ cₖηₖ that a row's loss depends on, with the `weights` c by predictor.

    `gap` is the probability that vanishes as it grows without end, and is infinite if it cannot.
    """

    weights: dict[int, Array]
    gap: Array


class Means(NamedTuple):
    """For each of the categories, or for the one mean: the rows' values, and their slope in each η.

    A slope that is 0 in every row may be given as the number 0.
    """

    values: Sequence[Array]
    slopes: Sequence[Sequence[Any]]


class Distribution(ABC):
    """The distribution of the response in some rows."""

    @property
    @abstractmethod
    def variance(self) -> Array: ...

    @abstractmethod
    def cdf(self, y: Array) -> Array:
        """P(Y ≤ y). For a discrete response, y is the count."""

    @abstractmethod
    def draw(self, random: np.random.Generator) -> Array: ...

    @abstractmethod
    def limits(self, critical: float, variance: Array) -> tuple[Array, Array]:
        """The quantiles at Φ(∓critical), once the distribution is widened to `variance`."""


class Likelihood(Loss):
    """A kind of model. One subclass gives it estimation, inference, saving and its name in both languages."""

    name: str
    title: Message
    link: Link
    default_link: str
    #: What the linear predictors describe, by which the model is put into words.
    structure = Structure.ONE_MEAN
    #: What each linear predictor's coefficients are named after, as in `zero~age`; "" for nothing.
    prefixes: tuple[str, ...] = ("",)
    #: The text of each formula after the first.
    side_formulas: tuple[str, ...] = ()
    #: What the first intercept is reported as, if it stands for something else.
    intercept_name: str | None = None
    #: Whether the response is one of several `categories`, and whether those have an order.
    models_categories = is_ordered = False
    categories: tuple[Any, ...] = ()
    #: The open interval of the mean, and whether a response may lie on a finite end of it.
    mean_range = (-np.inf, np.inf)
    reaches_ends = True
    #: Whether the response is a whole number: a count, or a count of successes.
    discrete = False
    #: Whether the response is events among trials, so that the mean is a probability.
    models_events = False
    #: Whether the response is counts with no upper limit, so that the mean is a rate.
    models_counts = False
    #: Whether a part of the model is there for the zeros.
    models_zeros = False
    #: Whether the deviance is a sum of squares in η, which the normal equations minimize.
    is_least_squares = False
    #: Whether the response is normal, so that √φ is its standard deviation.
    is_normal = False
    #: Whether `distribution` knows more than a mean and a variance.
    has_distribution = False
    #: Whether Jeffreys' prior is known for it, as Firth's method needs.
    has_jeffreys_prior = False
    #: What to use in its place when the response varies more than it allows.
    overdispersion_remedy = Message('Use vcov="HC3".')
    #: The shape of a negative binomial response.
    theta = np.nan

    #: Whether a local optimum is known to be the global one. If not, other starts are searched.
    is_convex = False
    #: How many of those starts are drawn at random; and how many go first, to see if the rest are needed.
    random_starts, scouting_starts = 1600, 0
    #: Each response that only an infinite η fits, such as 0 under a log link, with that η's sign.
    asymptotes: Sequence[tuple[float, float]] = ()
    #: Whether it has `margins`, which take the place of asymptotes where there are several predictors.
    has_margins = False
    #: The simpler model that this one becomes as its extra parameters go to their limit.
    edge: "Likelihood | None" = None

    @property
    @abstractmethod
    def options(self) -> dict[str, object]:
        """The arguments of `glm` that ask for this likelihood."""

    @property
    def family(self) -> Any:
        """What users see as the distribution of the response."""
        return self

    @property
    def mean_link(self) -> Link:
        """The scale on which means get their intervals."""
        return self.link

    def __repr__(self) -> str:
        return f"<{self.name} family>"

    def with_categories(self, categories: Sequence[Any]) -> "Likelihood":
        """The likelihood for a response with these values, in this order."""
        return self

    def require(self, totals: Totals, response: str) -> None:
        """Refuse a response that is within `mean_range` and yet cannot be modelled."""

    def listed(self, width: int) -> Array | slice:
        """The parameters that are reported as coefficients, in their order."""
        return slice(None)

    def differs_in(self, other: "Likelihood") -> set[str]:
        """The options in which two likelihoods are not alike."""
        own, theirs = (
            {name: (type(value), getattr(value, "__dict__", value)) for name, value in each.options.items()}
            for each in (self, other)
        )
        return {name for name in own | theirs if own.get(name) != theirs.get(name)}

    @abstractmethod
    def start(self, totals: Totals) -> list[float]:
        """A valid value of each η that suits the mean response; NaN if there is none."""

    @abstractmethod
    def means(self, etas: Etas) -> Means:
        """What the model predicts."""

    @abstractmethod
    def distribution(self, etas: Etas, dispersion: Any, trials: Any) -> Distribution:
        """`dispersion` is φ over each row's weight."""

    def saturated(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Any:
        """Each row's log-likelihood plus its deviance/(2φ). It is 0 where the loss is -2ℓ itself."""
        return np.zeros(len(y))

    def likelihood_dispersion(self, deviance: float, totals: Totals) -> float:
        """The φ at which the log-likelihood is reported."""
        return 1.0

    def deviance_at(self, mean: float, y: Array) -> Array | None:
        """Each row's deviance under one mean for all, if the null model is just that."""
        return None

    def null_deviance(self, totals: Totals) -> float | None:
        """The deviance with intercepts alone, if the totals give it."""
        return None

    def linear_predictors(self, etas: Etas) -> Sequence[Array]:
        """What is predicted on the link scale."""
        return etas[: len(self.formulas)]

    def predict(self, etas: Etas) -> Sequence[Array]:
        """The values of `means` alone."""
        return self.means(etas).values

    def linked_means(self, etas: Etas) -> Means:
        """g(μ), whose slopes are those of μ over dμ/dg."""
        means = self.means(etas)
        values = [self.mean_link.link(mu) for mu in means.values]
        pairs = zip(means.slopes, map(self.mean_link.derivative, values), strict=True)
        return Means(values, [[s / rate if np.ndim(s) else s for s in own] for own, rate in pairs])

    def second_slopes(self, etas: Etas, along: int) -> Sequence[Sequence[Any]]:
        """How the means' slopes change along one linear predictor, by default from a central difference."""
        step = 1e-5
        low, high = (
            self.means([eta + sign * step * (k == along) for k, eta in enumerate(etas)]).slopes
            for sign in (-1, 1)
        )
        return [
            [(b - a) / (2 * step) for a, b in zip(*both, strict=True)] for both in zip(low, high, strict=True)
        ]

    @property
    def form(self) -> ExponentialForm | None:
        """The distribution in the exponential form, for the working."""
        return None

    @property
    def label(self) -> str:
        """The name, with whatever tells it from its like."""
        return self.name

    def variance(self, mu: Array) -> Any:
        """V(μ), where the mean decides the variance."""
        raise NotImplementedError

    def variance_slope(self, mu: Array) -> Any:
        """V′(μ)."""
        raise NotImplementedError

    def fisher_derivatives(self, y: Array, etas: Etas) -> Derivatives:
        """With the expected information, even where fitting has no need of it."""
        return self.derivatives(y, etas, Order.EXPECTED)

    def cumulants_above_zero(self, etas: Etas) -> Sequence[Array]:
        """The first four of a count that is above 0, where the model has a part for the zeros."""
        raise NotImplementedError

    def draw_targets(
        self, y: Array, typical: list[float], count: int, random: np.random.Generator
    ) -> list[Array]:
        """For `count` random starts, the η that are to suit each response. A NaN leaves one as it is."""
        return [eta + random.normal(0, 2, (count, len(y))) for eta in typical[: len(self.formulas)]]

    def given(self, extra: Sequence[float]) -> "Likelihood":
        """One with the same deviance at these extra parameters, which may leave out their derivatives."""
        return self

    def fitted_by_a_step(self, y: Array) -> tuple[int, Array] | None:
        """A predictor that any row can do without, and the rows that it fits exactly as it goes to +∞."""
        return None

    def bears_on(self, formula: int, y: Array) -> Array | None:
        """The rows that say anything of a formula's coefficients; None for all."""
        return None

    def margins(self, y: Array, etas: Etas) -> list[Margin]:
        """Together they settle each row's loss. A row with weights of 0 in one has no part in it."""
        raise NotImplementedError

    def at_limit(self, etas: Etas, moves: Etas, slack: Array) -> list[Any]:
        """Each η after an endless step along a direction. A move within `slack` is rounding error."""
        return [np.where(np.abs(moves[0]) > slack, np.sign(moves[0]) * np.inf, etas[0]), *etas[1:]]

    def is_simpler_at(self, etas: Etas) -> Array:
        """The rows whose limit is no separation, but a part of the model that they do not need."""
        return np.zeros(len(etas[0]), bool)

    def edge_sums(self, y: Array, etas: Etas) -> Sequence[Array]:
        """Each row's part in the sums that `leave_edge` takes, at the `edge` model's own η."""
        raise NotImplementedError

    def leave_edge(self, sums: Array) -> list[float] | None:
        """The extra parameters to go on from, or None if the `edge` model's optimum is one here too."""
        raise NotImplementedError

    def holding(self, extra: Array) -> "Likelihood":
        """The likelihood that inference uses with these extra parameters. At the edge there are none."""
        return self

    def log_information_slope(self, eta: Array) -> Any:
        """d log w/dη of the expected information w, where there is Jeffreys' prior."""
        raise NotImplementedError
