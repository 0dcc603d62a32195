"""Textbook deviances and separation, written apart from Kaiki so that they can judge it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special
from scipy.optimize import linprog

MEANS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "cauchit": lambda eta: 0.5 + np.arctan(eta) / np.pi,
    "inverse": lambda eta: 1 / eta,
    "inverse_squared": lambda eta: eta**-0.5,
    "sqrt": lambda eta: np.where(eta > -1e-9, eta**2, np.nan),
}
SLOPES = {
    "identity": np.ones_like,
    "log": np.exp,
    "logit": lambda eta: special.expit(eta) * special.expit(-eta),
    "probit": lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
    "cloglog": lambda eta: np.exp(eta - np.exp(eta)),
    "cauchit": lambda eta: 1 / (np.pi * (1 + eta**2)),
    "inverse": lambda eta: -(eta**-2.0),
    "inverse_squared": lambda eta: -0.5 * eta**-1.5,
    "sqrt": lambda eta: 2 * eta,
}
_VARIANCE_POWERS = {"lm": 0, "gaussian": 0, "tweedie": 1.5, "gamma": 2, "inverse_gaussian": 3}


def variance(family: str, mu: np.ndarray, theta: float = np.inf) -> np.ndarray:
    """V(μ)."""
    if family in _VARIANCE_POWERS:
        return mu ** _VARIANCE_POWERS[family]
    return mu * (1 - mu) if "binomial" in family else mu + mu**2 / theta


def unit_deviance(family: str, y: np.ndarray, mu: np.ndarray, theta: float = np.inf) -> np.ndarray:
    """Each row's deviance, NaN or infinite where the mean is not valid. Tweedie's power is 1.5."""
    if family in ("lm", "gaussian"):
        return (y - mu) ** 2
    mu = np.where((mu < 0) & (mu > -1e-9), 0, mu)  # a boundary, to rounding
    if "binomial" in family:
        return 2 * (
            special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - np.where(mu < 1 + 1e-9, mu.clip(max=1), mu))
        )
    if family == "gamma":
        return 2 * ((y - mu) / mu - np.log(y / mu))
    if family == "inverse_gaussian":
        return np.where(mu > 0, (y / mu - 1) ** 2 / y, np.nan)
    if family == "tweedie":
        return 4 * (np.sqrt(y) - np.sqrt(mu)) ** 2 / np.sqrt(mu)
    if np.isinf(theta):
        return 2 * special.kl_div(y, mu)
    change = (y - mu) / (mu + theta)
    growth = np.where(change > -0.5, np.log1p(change), np.log((y + theta) / (mu + theta)))
    return 2 * (special.rel_entr(y, mu) - (y + theta) * growth)


@dataclass(frozen=True)
class Problem:
    """A GLM as numbers. `x` may be sparse."""

    family: str
    link: str
    x: Any
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    def means(self, coef: np.ndarray) -> np.ndarray:
        """The fitted means, with aliased (NaN) coefficients as zero."""
        with np.errstate(all="ignore"):
            return MEANS[self.link](self.x @ np.where(np.isnan(coef), 0, coef) + self.offset)

    def loss(self, mu: np.ndarray, theta: float = np.inf) -> float:
        """The deviance; or, where θ is estimated, -2 log-likelihood less Poisson's saturated one."""
        with np.errstate(all="ignore"):
            rows = unit_deviance(self.family, self.y, mu, theta)
            if self.family == "negbin" and np.isfinite(theta):
                y = self.y
                rising = np.where(y > 0, special.gammaln(y) - special.betaln(y, theta), 0)
                rows = rows - 2 * (rising - y * np.log(y + theta) - theta * np.log1p(y / theta) + y)
            total = float(self.weights @ rows)
        return np.inf if np.isnan(total) else total

    def weighted(self, coef: np.ndarray, theta: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """√W X, and the Pearson residuals signed so that their product is the score."""
        x = self.x.toarray() if sparse.issparse(self.x) else self.x
        x, mu = np.where(np.isnan(coef), 0, x), self.means(coef)
        root = np.sqrt(self.weights / np.maximum(variance(self.family, mu, theta), 1e-300))
        slope = SLOPES[self.link](x @ np.nan_to_num(coef) + self.offset)
        return x * (root * slope)[:, None], root * (self.y - mu)

    def newton_step(self, coef: np.ndarray, theta: float = np.inf) -> tuple[np.ndarray, float]:
        """Fisher scoring's step H⁻¹g, and the fall g′H⁻¹g in deviance that it promises."""
        x, residuals = self.weighted(coef, theta)
        step = np.linalg.lstsq(x, residuals)[0]
        return step, float(np.square(x @ step).sum())

    def has_valid_means(self) -> bool:
        """Whether some coefficients put every η strictly inside its range: maximize the margin."""
        binomial = "binomial" in self.family
        positive = self.link in ("identity", "sqrt", "inverse", "inverse_squared")
        if self.link.startswith("inverse") and not (abs(self.x).sum(axis=1) + abs(self.offset)).all():
            return False  # a row whose η is 0 whatever the coefficients
        sides = [(-1, 0)] * (positive and self.family not in ("lm", "gaussian"))
        sides += [(1, int(positive))] * (binomial and self.link in ("identity", "log"))
        if not sides:
            return True
        count, width = self.x.shape
        result = linprog(
            np.r_[np.zeros(width), -1],
            sparse.vstack([sparse.hstack([sign * self.x, np.ones((count, 1))]) for sign, _ in sides]),
            np.concatenate([limit - sign * self.offset for sign, limit in sides]),
            bounds=[(None, None)] * width + [(None, 1)],
        )
        return bool(-result.fun > 1e-9)

    def separated_rows(self) -> np.ndarray:
        """The rows that some direction d fits ever better while it harms no other.

        Maximize Σ tᵢ subject to 0 ≤ tᵢ ≤ 1, sᵢ xᵢ′d ≥ tᵢ for rows at an end of the mean's range, with sᵢ the
        sign of η there, and xᵢ′d = 0 for the rest.
        """
        sign = np.zeros(len(self.y))
        if self.link not in ("identity", "sqrt") and self.family not in ("lm", "gaussian"):
            sign -= self.y == 0
            sign += (self.y == 1) * ("binomial" in self.family and self.link != "log")
        ends, x = sign != 0, sparse.csr_array(self.x)
        count, width = int(ends.sum()), x.shape[1]
        if count:
            result = linprog(
                np.r_[np.zeros(width), -np.ones(count)],
                sparse.hstack([sparse.diags_array(-sign[ends]) @ x[ends], sparse.eye_array(count)]),
                np.zeros(count),
                sparse.hstack([x[~ends], sparse.csr_array((len(sign) - count, count))]),
                np.zeros(len(sign) - count),
                [(None, None)] * width + [(0, 1)] * count,
            )
            if not result.success:
                raise ArithmeticError(result.message)
            ends[ends] = result.x[width:] > 0.5
        return ends
