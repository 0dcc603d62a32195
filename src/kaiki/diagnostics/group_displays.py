"""The groups' effects in rising order, with their intervals."""

from typing import NamedTuple

import numpy as np

from kaiki.data.table import Array
from kaiki.diagnostics.effect_displays import Curve
from kaiki.estimation.records import Estimates
from kaiki.inference.distributions import critical_value
from kaiki.inference.group_tables import group_effects
from kaiki.inference.quoted import quoted_level

MOST_GROUPS_SHOWN = 200


class RankedEffects(NamedTuple):
    """One effect of one grouping. Of `size` groups, those at the `ranks` are kept, the two ends included."""

    grouping: str
    effect: str
    size: int
    ranks: Array
    names: list[str]
    curve: Curve


def ranked_effects(model: Estimates) -> list[RankedEffects]:
    """The table of `group_effects`, with limits b ± t* SE. A predicted effect has the normal t*."""
    table, found, start = group_effects(model), [], 0
    critical = critical_value(quoted_level(), np.inf if model.is_mixed else model.test_df)
    for grouping in model.design.written_groupings:
        count = len(grouping)
        ranks = np.unique(np.linspace(0, count - 1, MOST_GROUPS_SHOWN).round().astype(np.intp))
        for effect in grouping.effects:
            rows = start + np.argsort(table["estimate"][start : start + count], kind="stable")[ranks]
            values, margins = table["estimate"][rows], critical * table["std_error"][rows]
            names, curve = (
                [table["level"][row] for row in rows],
                Curve(values, values - margins, values + margins),
            )
            found.append(RankedEffects(grouping.label, effect, count, ranks + 1, names, curve))
            start += count
    return found
