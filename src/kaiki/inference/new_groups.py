"""Drawing the random effects of groups that a model has not seen: one draw for all the rows of each."""

from hashlib import blake2b

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.design.group_effects import GroupLayout
from kaiki.design.groupings import Grouping, factor_of
from kaiki.design.levels import Levels
from kaiki.formula.evaluate import Learned


def description_width(layout: GroupLayout) -> int:
    """How many values `described` gives for a row."""
    return sum(1 + depth for depth, _ in layout.shapes)


def described(layout: GroupLayout, learned: Learned, frame: Frame) -> list[Array]:
    """For each grouping: a key to the row's group, or -1 if that is known, and each effect's column."""
    values = []
    for grouping, codes, columns in zip(layout.groupings, frame.groups, layout.columns(frame), strict=True):
        keys = np.full(len(frame), -1.0)
        if len(new := np.flatnonzero(codes < 0)):
            keys[new] = _keys(grouping, learned, frame, new)
        values += [keys, *(np.ones(len(frame)) if own is None else own for own in columns)]
    return values


def drawn_offsets(covariances: list[Array], description: Array, random: np.random.Generator) -> Array:
    """z′u in each row, where each new group has u from N(0, G)."""
    total, start = np.zeros(description.shape[1]), 0
    for covariance in covariances:
        keys, *columns = description[start : (start := start + 1 + len(covariance))]
        new = np.flatnonzero(keys >= 0)
        groups, codes = np.unique(keys[new], return_inverse=True)
        values, vectors = np.linalg.eigh(covariance)  # a variance may be 0
        effects = vectors * np.sqrt(np.maximum(values, 0)) @ random.normal(size=(len(values), len(groups)))
        total[new] += (effects[:, codes] * np.array(columns)[:, new]).sum(axis=0)
    return total


def _keys(grouping: Grouping, learned: Learned, frame: Frame, rows: Array) -> Array:
    """53 bits of a hash of the group's name, which is the same in every block of every source."""
    factors = [factor_of(node, frame.table, learned) for node in grouping.factors]
    cells, codes = np.unique([own.codes[rows] for own in factors], axis=1, return_inverse=True)
    names = zip(*(Levels(own.labels[at]).names for own, at in zip(factors, cells, strict=True)), strict=True)
    digests = b"".join(blake2b(ascii(name).encode(), digest_size=8).digest() for name in names)
    return np.asarray((np.frombuffer(digests, "<u8") >> np.uint64(11)).astype(float)[codes.ravel()])
