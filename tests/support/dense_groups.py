"""Mixed models with every matrix in full. They share no code with Kaiki."""

import numpy as np
from scipy import linalg, special, stats

MEANS = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "cauchit": lambda eta: 0.5 + np.arctan(eta) / np.pi,
    "log": np.exp,
}


def column(data, name):
    """That of a coefficient such as x:f[q]."""
    total = np.ones(len(data))
    for part in name.split(":") if name != "(Intercept)" else ():
        variable, _, level = part.rstrip("]").partition("[")
        total = total * (np.asarray(data[variable]) == level if level else np.asarray(data[variable]))
    return total


def columns(data, names):
    return np.transpose([column(data, name) for name in names])


def dummies(data, label):
    """Those of a grouping such as a:b, in the order of its levels."""
    codes = np.unique(np.transpose([data[name] for name in label.split(":")]), axis=0, return_inverse=True)[1]
    return np.eye(codes.max() + 1)[codes.ravel()]


class RandomPart:
    """ZΛ for the rows of `fit.variances()`, with the effects by grouping, then term, then group.

    It can be moved along each entry of a triangular root whose column is not zero.
    """

    def __init__(self, data, variances, is_correlated=True):
        self.parts, self.moves, blocks = [], [], []
        for group in dict.fromkeys(row["group"] for row in variances if row["group"] != "Residual"):
            rows, members = [row for row in variances if row["group"] == group], dummies(data, group)
            lower = np.nan_to_num([[row.get(f"corr_{other['term']}", 0) for other in rows] for row in rows])
            deviations = np.array([row["std_dev"] for row in rows])
            covariance = (lower + lower.T + np.eye(len(rows))) * np.outer(deviations, deviations)
            values, vectors = np.linalg.eigh(covariance)
            sizes = np.sqrt(values * (values > 1e-13 * values[-1]))
            for b in np.flatnonzero(sizes):
                for a in range(b + 1) if is_correlated else [b]:
                    move = np.outer(vectors[:, a], np.eye(len(rows))[b]) * (sizes[a] + 0.3)
                    self.moves.append((len(self.parts), move))
            self.parts.append((vectors * sizes, members.shape[1]))
            blocks += [members * column(data, row["term"])[:, None] for row in rows]
        self.z = np.hstack(blocks)

    def root(self, steps=()):
        roots = [root.copy() for root, _ in self.parts]
        for step, (k, move) in zip(steps, self.moves, strict=False):
            roots[k] += step * move
        counts = (count for _, count in self.parts)
        return linalg.block_diag(*map(np.kron, roots, map(np.eye, counts)))

    def loaded(self, steps=()):
        return self.z @ self.root(steps)


def sampling_covariance(loglik, count, h=2e-3):
    """The inverse of the information in `count` parameters, which are 0 at the maximum."""
    steps, information = h * np.eye(count), np.empty((count, count))
    for i, j in zip(*np.triu_indices(count), strict=True):
        s, t = steps[i], steps[j]
        information[i, j] = information[j, i] = loglik(s - t) + loglik(t - s) - loglik(s + t) - loglik(-s - t)
    return np.linalg.inv(information / (4 * h * h))


def satterthwaite(x, y, random, noise, restricted, h=1e-4):
    """Each coefficient's 2v²/Var(v), by the delta method in log σ² and the moves of the `random` part."""

    def at(steps):
        return marginal(x, y, random.loaded(steps[1:]), noise * np.exp(steps[0]), restricted)

    count = len(random.moves) + 1
    slopes = np.array([(at(step)[2] - at(-step)[2]).diagonal() / (2 * h) for step in h * np.eye(count)])
    spread = sampling_covariance(lambda steps: at(steps)[0], count)
    return 2 * at(np.zeros(count))[2].diagonal() ** 2 / (spread @ slopes * slopes).sum(axis=0)


def marginal(x, y, loaded, noise, restricted):
    """ℓ, β and its covariance, where y has the covariance V = AA′ + diag(noise) and A is `loaded`."""
    upper = np.linalg.qr(np.vstack([loaded.T, np.diag(np.sqrt(noise))]), mode="r")
    x, y = (linalg.solve_triangular(upper, own, trans="T") for own in (x, y))
    beta, information = np.linalg.lstsq(x, y, rcond=None)[0], x.T @ x
    value = 2 * np.log(np.abs(upper.diagonal())).sum() + np.square(y - x @ beta).sum()
    value += (len(y) - restricted * len(beta)) * np.log(2 * np.pi)
    value += restricted * np.linalg.slogdet(information)[1]
    return -value / 2, beta, np.linalg.inv(information)


def log_density(family, link, y, trials=1, theta=np.inf):
    """Each row's, as a function of η."""

    def at(eta):
        mean = MEANS[link](eta)
        if family == "binomial":
            rest = np.exp(-np.exp(eta)) if link == "cloglog" else MEANS[link](-eta)
            return np.log(special.binom(trials, y)) + special.xlogy(y, mean) + special.xlogy(trials - y, rest)
        if theta == np.inf:
            return stats.poisson.logpmf(y, mean)
        return stats.nbinom.logpmf(y, theta, theta / (theta + mean))

    return at


def laplace_errors(density_of, x, eta, random, theta):
    """Of the coefficients, from the information of all parameters. `density_of` takes θ."""
    width, extra = x.shape[1], int(theta < np.inf)

    def at(steps):
        density = density_of(theta * np.exp(steps[width : width + extra].sum()))
        return laplace(density, eta + x @ steps[:width], random.loaded(steps[width + extra :]))[0]

    return np.sqrt(sampling_covariance(at, width + extra + len(random.moves)).diagonal()[:width])


def laplace(density, eta, loaded):
    """Laplace's ℓ for η + Au with u ~ N(0, I), and the best u. Derivatives are five-point differences."""
    u, unit, h = np.zeros(loaded.shape[1]), np.eye(loaded.shape[1]), 1e-2

    def joint(u):
        return density(eta + loaded @ u).sum() - u @ u / 2

    for _ in range(200):
        near = density(eta + loaded @ u + h * np.arange(-2, 3)[:, None])
        slope, weight = np.array([[1, -8, 0, 8, -1], [1, -16, 30, -16, 1]]) @ near / [[12 * h], [12 * h * h]]
        hessian = loaded.T * weight @ loaded + unit
        values, vectors = np.linalg.eigh(hessian)
        step = vectors / np.abs(values) @ vectors.T @ (loaded.T @ slope - u)
        if np.abs(step).max() < 1e-9:
            break
        while not joint(u + step) >= joint(u) - 1e-9:
            step /= 2
        u = u + step
    return joint(u) - np.log(values).sum() / 2, u
