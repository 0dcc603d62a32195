"""The likelihood that a user has asked for, by names or by objects."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from kaiki.errors import KaikiError
from kaiki.likelihoods.binomial import Binomial, QuasiBinomial
from kaiki.likelihoods.continuous import Gamma, Gaussian, InverseGaussian
from kaiki.likelihoods.counts import Poisson, QuasiPoisson
from kaiki.likelihoods.family import Family
from kaiki.likelihoods.glm import GLM
from kaiki.likelihoods.hurdle import Hurdle
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.links import LINKS, Link
from kaiki.likelihoods.multinomial import Multinomial
from kaiki.likelihoods.negative_binomial import NegativeBinomialGLM
from kaiki.likelihoods.ordinal import Ordinal
from kaiki.likelihoods.zero_inflated import ZeroInflated


def _glm(family: Family, link: Link | None) -> GLM:
    return GLM(family, link or _find_link(family.default_link))


#: What each name of `family=` makes, given the link if one was named.
LIKELIHOODS: dict[str, Callable[[Link | None], Likelihood]] = {
    **{f.name: partial(_glm, f()) for f in (Gaussian, Binomial, Poisson, QuasiBinomial, QuasiPoisson)},
    "negbin": lambda link: NegativeBinomialGLM(link or LINKS["log"]),
    **{f.name: partial(_glm, f()) for f in (Gamma, InverseGaussian)},
    **{kind.name: kind for kind in (Ordinal, Multinomial)},
}
#: What each argument that takes a second formula makes of a likelihood.
TWO_PARTS = {kind.option: kind for kind in (ZeroInflated, Hurdle)}
_MEANT = {
    **dict.fromkeys(["logistic", "logit", "probit", "bernoulli", "binary"], "binomial"),
    **dict.fromkeys(["nb", "negative_binomial", "negative.binomial", "negativebinomial"], "negbin"),
    **dict.fromkeys(["polr", "clm", "cumulative", "ordered", "ologit"], "ordinal"),
    **dict.fromkeys(["multinom", "categorical", "mlogit", "mnlogit", "nominal"], "multinomial"),
    **dict.fromkeys(["normal", "linear"], "gaussian"),
}
_FOR_MANY_ZEROS = ("zip", "zinb", "zeroinfl", "zero_inflated", "zero-inflated", "hurdle")
_R_SPELLINGS = {"inverse.gaussian": "inverse_gaussian", "1/mu^2": "inverse_squared"}


def choose_likelihood(family: Any, link: Any = None, **second: Any) -> Likelihood:
    """`family`, `link`, and `zero` or `hurdle` are as `glm` takes them."""
    by_names = isinstance(family, str) and isinstance(link, str | None)
    likelihood = (_choose_by_names if by_names else _choose)(family, link)
    given = [(option, text) for option, text in second.items() if text is not None]
    if len(given) > 1:
        raise KaikiError("Give zero= or hurdle=, but not both.")
    for option, text in given:
        if not isinstance(text, str):
            raise KaikiError('{option}= takes a formula, such as "~ age" or "~ 1".', option=option)
        return TWO_PARTS[option](likelihood, text)
    return likelihood


def _choose(family: object, link: object) -> Likelihood:
    make = _find_maker(family)
    likelihood = make(None if link is None else _find_link(link))
    if likelihood.link.gives_probabilities and likelihood.mean_range == (0, np.inf):
        raise KaikiError(
            "The {link} link is for probabilities, and the {family} family is not. Use the log link.",
            link=likelihood.link.name,
            family=likelihood.name,
        )
    return likelihood


_choose_by_names = cache(_choose)


def _find_maker(family: object) -> Callable[[Link | None], Likelihood]:
    if isinstance(family, Family):
        return partial(_glm, family)
    if (name := family.name if isinstance(family, Likelihood) else _spelling(family, Family)) in LIKELIHOODS:
        return LIKELIHOODS[name]
    if name in _MEANT:
        raise KaikiError('For "{name}", write "{known}".', name=family, known=_MEANT[name])
    if name in _FOR_MANY_ZEROS:
        raise KaikiError(
            'For "{name}", use family="poisson" or "negbin", with zero= or hurdle=.', name=family
        )
    raise KaikiError(
        'There is no family "{name}". Use one of {known}, or an object such as kk.Tweedie(1.5).',
        name=family,
        known=[*LIKELIHOODS],
    )


def _find_link(link: object) -> Link:
    if isinstance(link, Link):
        return link
    if (name := _spelling(link, Link)) in LINKS:
        return LINKS[name]
    raise KaikiError(
        'There is no link "{name}". Use one of {known}, or a kk.Link.', name=link, known=[*LINKS]
    )


def _spelling(choice: object, base: type) -> str:
    if isinstance(choice, type) and issubclass(choice, base):
        raise KaikiError("Pass an instance, such as {name}(...), and not the class.", name=choice.__name__)
    return _R_SPELLINGS.get(choice, choice.lower()) if isinstance(choice, str) else ""
