"""Effect displays of a response with categories: each one's probability, and its observed shares."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.diagnostics.category_groups import CategoryGroups
from kaiki.diagnostics.effect_displays import EffectDisplays
from kaiki.estimation.records import Equation, Regression
from kaiki.inference.reference_grid import Covariate

_MOST_BINS = 6
_ROWS_PER_SHARE = 10


class CategoryDisplays(EffectDisplays):
    """A panel has a curve for each of the `groups`. Its `shares` have the x, and then a row for each."""

    def __init__(self, regression: Regression, terms: str | Sequence[str] | None = None) -> None:
        self.groups = CategoryGroups.of(regression)
        self._members = self.groups.members
        super().__init__(regression, terms)

    def _moderator(self, covariate: Covariate) -> None:
        """The colours are taken by the categories."""

    def _moved(self, own: dict[str, Array], held: Any, averaged: Any) -> tuple[Array, Array]:
        """A category cannot be moved, and is not drawn as a point."""
        return self._y, self._fitted

    def _add_shares(self, regression: Regression) -> None:
        """With other covariates, a share is scaled by the curve over its rows' own mean probability."""
        bins = regression.rows.totals.count // (_ROWS_PER_SHARE * len(self.groups.names))
        panels = {i: p for i, p in enumerate(self.panels) if p.covariate.name and not np.isnan(p.x).any()}
        if not panels:
            return
        binned = [
            (p.covariate, self._bin_starts(p, int(np.clip(bins, 2, _MOST_BINS)))) for p in panels.values()
        ]
        sums = regression.rows.sum(partial(_bin_sums, regression.estimates.equation, self.groups, binned))
        for (place, panel), table in zip(panels.items(), sums, strict=True):
            means = table[1:, table[0] > 0] / table[0, table[0] > 0]
            x, (shares, fitted) = (
                means[0].round() if panel.covariate.levels else means[0],
                np.split(means[1:], 2),
            )
            if self.is_adjusted:
                target = np.array([np.interp(x, panel.grid, curve.mean) for curve in panel.curves])
                shares = np.where(shares > 0, shares * target / fitted, 0.0)
                shares /= shares.sum(axis=0)
            self.panels[place] = replace(panel, shares=np.vstack([x, shares]))


def _bin_sums(
    equation: Equation, groups: CategoryGroups, binned: list[tuple[Covariate, Array]], frame: Frame
) -> tuple[Array, ...]:
    """For each covariate, in each of its bins: Σw, Σwx, each group's observed weight and its expected one."""
    weight = np.ones(len(frame)) if frame.weight is None else frame.weight
    expected = groups.members @ np.array(equation.likelihood.predict(equation.etas(frame)[1]))
    weighted, sums = weight * np.vstack([groups.observed(frame.y), expected]), []
    for covariate, starts in binned:
        x = covariate.encode(frame.table.columns[covariate.name])
        # For so few bins, counting is several times as quick as a search.
        bins = (len(starts) - (x < starts[:, None]).sum(axis=0, dtype=np.uint8)).astype(np.intp)
        sums.append(
            np.array([np.bincount(bins, v, len(starts) + 1) for v in (weight, weight * x, *weighted)])
        )
    return tuple(sums)
