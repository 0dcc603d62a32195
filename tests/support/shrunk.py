"""Random penalized problems, and their optimality conditions on a dense matrix. No code is Kaiki's."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import interpolate, optimize, special

import kaiki as kk

#: μ and μ′ for each η.
LINKS = {
    "identity": lambda eta: (eta, np.ones_like(eta)),
    "log": lambda eta: (np.exp(eta), np.exp(eta)),
    "sqrt": lambda eta: (eta**2, 2 * eta),
    "inverse": lambda eta: (1 / eta, -(eta**-2)),
    "inverse_squared": lambda eta: (eta**-0.5, -0.5 * eta**-1.5),
    "logit": lambda eta: (special.expit(eta), special.expit(eta) * special.expit(-eta)),
    "probit": lambda eta: (special.ndtr(eta), np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)),
    "cloglog": lambda eta: (-np.expm1(-np.exp(eta)), np.exp(eta - np.exp(eta))),
    "cauchit": lambda eta: (0.5 + np.arctan(eta) / np.pi, 1 / np.pi / (1 + eta**2)),
}
POWERS = {"gaussian": 0, "poisson": 1, "quasipoisson": 1, "tweedie": 1.5, "gamma": 2, "inverse_gaussian": 3}
USUAL = [("gaussian", "identity"), ("binomial", "logit"), ("poisson", "log"), ("multinomial", "logit")]
UNBOUNDED = [
    *USUAL,
    *(("binomial", link) for link in ("probit", "cloglog", "cauchit")),
    ("quasibinomial", "logit"),
    *(
        (name, "log")
        for name in ("gaussian", "quasipoisson", "negbin", "tweedie", "gamma", "inverse_gaussian")
    ),
]
BOUNDED = [
    ("gamma", "inverse"),
    ("gamma", "identity"),
    ("inverse_gaussian", "inverse_squared"),
    ("poisson", "identity"),
    ("poisson", "sqrt"),
    ("binomial", "log"),
    ("binomial", "identity"),
]
TROUBLES = ["duplicated", "constant", "collinear", "separating", "wide", "rare"]
FEATURES = ["weights", "frequency", "offset", "trials", "factor", "spline", "no intercept", "keep"]


@dataclass
class Case:
    """`x` has the model's columns, and `w` all that weighs a row."""

    family: str
    link: str
    formula: str
    data: pd.DataFrame
    options: dict
    keep: tuple
    x: np.ndarray
    y: np.ndarray
    w: np.ndarray
    offset: np.ndarray
    is_free: np.ndarray

    def fit(self, l1_ratio, strength=None, data=None, **choices):
        family = kk.Tweedie(1.5) if self.family == "tweedie" else self.family
        penalty = kk.ElasticNet(l1_ratio, strength, keep=self.keep, **choices)
        data = self.data if data is None else data
        return kk.glm(self.formula, data, family, link=self.link, penalty=penalty, **self.options)

    def rows(self, which):
        arrays = {name: getattr(self, name)[which] for name in ("data", "x", "y", "w", "offset")}
        return replace(self, **arrays)

    def coefficients(self, fit):
        """By [linear predictor, column]."""
        return np.array(list(fit.coef.values())).reshape(-1, self.x.shape[1])

    def scales(self):
        x = self.x - self.x[0]
        variances = np.average((x - np.average(x, 0, self.w)) ** 2, 0, self.w)
        return np.sqrt(variances) * ~self.is_free

    def chances(self, beta):
        return special.softmax(np.vstack([np.zeros(len(self.y)), beta @ self.x.T]), axis=0)

    def deviances(self, beta, theta=np.nan):
        """Each row's, times its weight."""
        y = self.y
        if self.family == "multinomial":
            return -2 * self.w * np.log(self.chances(beta)[y.astype(int), np.arange(len(y))])
        mu, power = LINKS[self.link](self.x @ beta[0] + self.offset)[0], POWERS.get(self.family, 1)
        if "binomial" in self.family:
            half = special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu)
        elif theta < np.inf:
            half = special.rel_entr(y, mu) - special.rel_entr(y + theta, mu + theta)
        elif power == 1:
            half = special.kl_div(y, mu)
        elif power == 2:
            half = y / mu - np.log(y / mu) - 1
        else:
            first, second = 1 - power, 2 - power
            half = y**second / first / second - y * mu**first / first + mu**second / second
        return 2 * self.w * half

    def objective(self, beta, l1_ratio, strength):
        sizes = self._sizes(beta, l1_ratio)
        return self.deviances(beta).sum() / 2 / self.w.sum() + strength * _penalty(sizes, l1_ratio)

    def violation(self, fit, l1_ratio):
        """The worst miss of a condition, for a column whose standard deviation is 1.

        The slope of a coefficient at 0 must be within ±λα, and that of any other must cancel the penalty's.
        A row on the edge of a bounded link may push back with any force.
        """
        beta, scales = self.coefficients(fit), self.scales()
        units = np.where(scales > 0, scales, np.sqrt(np.mean(self.x**2, axis=0)) + 1e-300)
        sizes, bound = self._sizes(beta, l1_ratio), fit.strength * l1_ratio * (scales > 0)
        slope = self._scores(beta, fit.theta) * self.w @ self.x / self.w.sum() / units
        is_zero = np.abs(sizes) <= 1e-13 * np.abs(sizes).max(axis=0)
        slope -= fit.strength * (1 - l1_ratio) * sizes + bound * np.sign(sizes) * ~is_zero
        is_edge = np.abs(self.x @ beta[0] + self.offset) < 1e-5
        is_top = (np.abs(self.x @ beta[0] + self.offset - 1) < 1e-5) & (self.family == "binomial")
        if (self.family, self.link) in BOUNDED and (is_edge | is_top).any():
            inward = -1 if self.link == "log" else 1
            pushes = np.vstack([inward * self.x[is_edge], -self.x[is_top]]) / units
            room = np.diag(bound * is_zero[0])
            low, high = (np.repeat(ends, [len(pushes), len(room)]) for ends in ([0, -1], [np.inf, 1]))
            best = optimize.lsq_linear(np.vstack([pushes, room]).T, -slope[0], (low, high), "bvls", 1e-15)
            return np.abs(best.fun).max()
        return (np.abs(slope) - bound * is_zero).max()

    def _scores(self, beta, theta):
        if self.family == "multinomial":
            return (np.arange(len(beta) + 1)[:, None] == self.y) - self.chances(beta)
        mu, slope = LINKS[self.link](self.x @ beta[0] + self.offset)
        variance = mu ** POWERS.get(self.family, 1)
        variance *= 1 - mu if "binomial" in self.family else 1 + mu / theta if self.family == "negbin" else 1
        return (np.divide(self.y - mu, variance, where=variance > 0, out=np.zeros(len(mu))) * slope)[None]

    def _sizes(self, beta, l1_ratio):
        """sβ. A multinomial model's are for every category, and shifted to where the penalty is least."""
        sizes = beta * self.scales()
        if self.family != "multinomial":
            return sizes
        sizes = np.vstack([np.zeros(sizes.shape[1]), sizes])
        for own in sizes.T:
            leans = np.arange(-len(own), len(own) + 1) * l1_ratio / len(own) / max(1 - l1_ratio, 1e-9)
            own -= min([*own, *(own.mean() + leans)], key=lambda shift: _penalty(own - shift, l1_ratio))
        return sizes


def _penalty(sizes, l1_ratio):
    return np.sum(l1_ratio * np.abs(sizes) + (1 - l1_ratio) * sizes**2 / 2)


def make_case(family, link, traits=(), seed=0, rows=80, columns=5):
    """With any of the `TROUBLES` and `FEATURES` that the family can have, and a column of folds."""
    random, is_bounded = np.random.default_rng(seed), (family, link) in BOUNDED
    rows, columns = (30, 45) if "wide" in traits else (rows, columns)
    x = random.normal(size=(rows, columns)) + 0.6 * random.normal(size=(rows, 1))
    eta, trials = x[:, :3] @ [0.7, -0.5, 0.3], random.integers(1, 6, rows) ** ("trials" in traits)
    y = _response(family, eta, trials, random)
    if "duplicated" in traits:
        x = np.column_stack([x, x[:, 0], -x[:, 0], x[:, 1] + x[:, 2]])
    if "collinear" in traits:
        x = np.column_stack([x, x[:, 1] + 1e-3 * random.normal(size=rows), x[:, 2] + 1e-8 * x[:, 3] ** 2])
    if "separating" in traits:
        x = np.column_stack([x, y > np.median(y), (y == y.min()) * random.uniform(size=rows)])
    if "rare" in traits:
        x = np.column_stack([x, np.arange(rows) == 3])
    x = (x + random.normal(size=x.shape[1]).round()) * 10.0 ** random.integers(-2, 3, x.shape[1])
    if "constant" in traits:
        x = np.column_stack([x, np.zeros(rows), np.full(rows, 0.3)])
    terms = [f"x{place}" for place in range(x.shape[1])]
    data = pd.DataFrame(x, columns=terms).assign(y=y, fold=random.permutation(rows) % 4)
    has_intercept, keep = is_bounded or "no intercept" not in traits, ("x1",) * ("keep" in traits)
    if "factor" in traits:
        data["g"] = codes = random.permutation(rows) % 4
        x = np.column_stack([x, np.eye(4)[codes][:, int(has_intercept) :]])
        terms.append("factor(g)")
    if "spline" in traits:
        data["t"] = t = random.uniform(size=rows)
        basis = interpolate.BSpline.design_matrix(t, [0] * 4 + [0.5] + [1] * 4, 3).toarray()
        x = np.column_stack([x, basis[:, 1:]])
        terms.append("bs(t, knots = 0.5, Boundary.knots = c(0, 1))")
    is_free = np.arange(x.shape[1]) == (1 if keep else -1)
    if has_intercept:
        x, is_free = np.column_stack([np.ones(rows), x]), np.append(True, is_free)
    w, offset, options, response = np.ones(rows), np.zeros(rows), {}, "y"
    if "offset" in traits and family != "multinomial":
        data["o"] = offset = random.uniform(0, 0.05 if is_bounded else 1, rows)
        terms.append("offset(o)")
    if "trials" in traits and "binomial" in family:
        data["yes"], data["no"] = np.rint(y * trials), np.rint((1 - y) * trials)
        w, response = w * trials, "cbind(yes, no)"
    for role in {"weights", "frequency"}.intersection(traits):
        own = np.random.default_rng([seed, len(role)]).integers(1, 5, rows)
        data[role], options[role], w = own, role, w * own
    formula = f"{response} ~ {' + '.join(terms)}{'' if has_intercept else ' - 1'}"
    return Case(family, link, formula, data, options, keep, x, y, w, offset, is_free)


def _response(family, eta, trials, random):
    if family == "multinomial":
        ranks = (eta + random.logistic(size=len(eta))).argsort().argsort()
        return ranks * random.integers(3, 5) // len(eta)
    if "binomial" in family:
        return random.binomial(trials, special.expit(eta - 0.3)) / trials
    if family == "gaussian":
        return 3 + eta + random.normal(size=len(eta))
    amounts = random.gamma(3, np.exp(eta / 2) / 2)
    return amounts if POWERS.get(family, 1) >= 2 else random.poisson(amounts * 1.5).astype(float)
