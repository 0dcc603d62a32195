"""The binomial family as a user would write it."""

from scipy import special

import kaiki as kk


class Bernoulli(kk.Family):
    name, default_link, mean_range = "bernoulli", "logit", (0, 1)
    has_dispersion, discrete = False, True

    def variance(self, mu):
        return mu * (1 - mu)

    def unit_deviance(self, y, mu):
        return -2 * (special.xlogy(y, mu) + special.xlogy(1 - y, 1 - mu))
