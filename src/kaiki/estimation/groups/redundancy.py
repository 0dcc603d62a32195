"""How many absorbed effects are redundant, which the degrees of freedom must not count."""

import numpy as np

from kaiki.errors import KaikiError
from kaiki.linalg.group_gram import GroupGram

_MOST_PROBES = 1024
# The part of a probe that lies in the null space is of order 1, and the solver's error is far below this.
_NOISE = 1e-4


def absorbed_rank(gram: GroupGram) -> int:
    """The rank of Z. Two factors have one redundant effect for each part that no row connects to another.

    More can have others too, which no count of parts shows. Those are found by probing the null space.
    """
    pattern = gram.pattern
    size, count = pattern.starts[-1], len(pattern.shapes)
    if count == 1:
        return size
    # Each factor after the first has a redundant effect in each part that it forms with some earlier one.
    fixed = []
    for m in range(1, count):
        parts = max((pattern.components(k, m)[pattern.shapes[k][1] :] for k in range(m)), key=np.max)
        fixed.append(pattern.starts[m] + np.unique(parts, return_index=True)[1])
    known = np.concatenate(fixed)
    return size - len(known) - (_nullity(gram.holding(known)) if count > 2 else 0)


def _nullity(gram: GroupGram) -> int:
    """v - H⁻Hv lies in the null space. For random v, those span it once there are more than its dimension."""
    solver, random, size = gram.of_absorbed_effects(), np.random.default_rng(0), gram.pattern.starts[-1]
    start = gram.pattern.starts[1]
    found = np.empty((size - start, 0))
    while found.shape[1] < _MOST_PROBES:
        for _ in range(max(found.shape[1] // 8, 1)):
            probes = random.normal(size=(size, min(max(found.shape[1], 1), 8)))
            found = np.hstack([found, (probes - solver.solve(gram.times(probes)))[start:]])
        if (rank := int((np.linalg.svd(found, compute_uv=False) > _NOISE).sum())) < found.shape[1]:
            return rank
    raise KaikiError(
        "Over {limit} of the absorbed effects repeat what the others give, "
        "which is more than can be counted. "
        "Leave out a factor that the others determine.",
        limit=_MOST_PROBES,
    )
