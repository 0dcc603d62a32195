"""Whether the response bends away from the model along a predictor or along the fitted values.

Each axis, as standard scores u, gives two columns that the model might lack: a bowl √(1 + u²) and
a step u/√(1 + u²). They act like u² and u³ near the middle, without handing the test to a few
far-off rows. Each column z gets a score test of adding it.
"""

from functools import partial
from typing import Any

import numpy as np

from kaiki.data.sums import ByKey, product
from kaiki.data.table import Array
from kaiki.design.block import Block
from kaiki.design.frames import Frame
from kaiki.diagnostics.axes import Axes
from kaiki.diagnostics.case import ALPHA, Case, CheckList, Tally, Verdict, p_text, rounded
from kaiki.diagnostics.influence import RowValues
from kaiki.formula.values import as_factor
from kaiki.inference.distributions import two_sided_p
from kaiki.messages import Message

CHECKS = CheckList()

_SHARE_OF_RESIDUALS = 0.02
# Rare events are so noisy that no bend is a large share, so a typical miss of a tenth in η counts too.
_BEND_IN_ETA = 0.1
_RELATIVE_LINKS = ("log", "logit", "probit", "cloglog", "cauchit")


def _shapes(scores: Array) -> tuple[Array, Array]:
    bowl = scores * scores
    bowl += 1
    np.sqrt(bowl, out=bowl)
    return bowl, scores / bowl


def _tally(case: Case) -> Tally | None:
    applies = case.has_residuals and not case.study.solution.on_boundary and len(case.axes)
    return partial(_score_sums, case.axes) if applies else None


def _score_sums(axes: Axes, values: RowValues) -> tuple[Array, Array, Array, float]:
    """X′Wz for each z and then X′s; z′Wz; z′s; and Σw."""
    block, _, working = values.inspector.problem.working(values.frame, values.inspector.working)
    weighted = np.empty((2 * len(axes) + 1, len(block)))
    weighted[-1] = working.score
    squares, scores = np.empty((2, 2 * len(axes)))
    for axis in range(len(axes)):
        for row, z in enumerate(_shapes(axes.standardized(axis, values.frame, values.eta)), 2 * axis):
            np.multiply(z, working.information, out=weighted[row])
            squares[row], scores[row] = np.dot(weighted[row], z), np.dot(z, working.score)
    return _transpose_times_each(block, weighted), squares, scores, working.information.sum()


def _transpose_times_each(block: Block, vectors: Array) -> Array:
    """X′v for each row v, with one matrix product for the dense columns."""
    result = np.empty((len(vectors), block.shape.width))
    result[:, block.shape.dense_columns] = np.dot(vectors, block.dense.T)
    for strip, codes, multiplier in block.strips():
        for row, vector in zip(result, vectors, strict=True):
            row[strip.columns] = strip.by_column(np.bincount(codes, product(vector, multiplier), strip.size))
    return result


@CHECKS.add("curvature", Message("Curvature"), Message("No curvature found"), _tally)
def curvature(case: Case, sums: tuple[Array, Array, Array, float]) -> Verdict | None:
    """With z̃ the part of z that X leaves, adding z gains (z̃′s)²/z̃′Wz̃.

    The best z is judged, by Bonferroni.
    """
    crossed, squares, scores, weight = sums
    fits = np.array([case.study.solution.inverse.solve(row) for row in crossed[:-1]])
    information = squares - np.einsum("ij,ij->i", fits, crossed[:-1])
    scores = scores - fits @ crossed[-1]
    usable = information > 1e-6 * squares
    if not usable.any():
        return None
    gains = np.where(usable, scores**2 / information, 0.0)
    # A predictor's name is of more use than the fitted values, so it wins a near tie.
    best = int(np.argmax(gains * np.repeat([0.8 if p is None else 1 for p in case.axes.places], 2)))
    gain, df = gains[best], case.model.df_residual
    share = min(gain / (case.scale * df), 1.0)
    scale = max(case.scale * df - gain, 0) / (df - 1) if case.family.has_dispersion else case.scale
    test_df = case.model.test_df - (not case.model.setup.clusters)

    def p_value(variance: float) -> float:
        return min(float(usable.sum() * two_sided_p(scores[best] / np.sqrt(variance), test_df)), 1.0)

    p = p_value(scale * information[best])
    relative = case.pairing.link.name in _RELATIVE_LINKS and gain > _BEND_IN_ETA**2 * weight
    is_large = share > _SHARE_OF_RESIDUALS or relative
    # Independent 0/1 outcomes can have no other variance than the model's.
    roles = case.model.setup.roles
    is_certain = case.pairing.is_binomial and case.is_binary and not (roles.weights or roles.cluster)
    if p < ALPHA and is_large and not is_certain:
        p = max(p, p_value(_robust_variance(case, best, fits[best], scores[best], information[best])))
    evidence, remedy = _words(case, case.axes.places[best // 2], share, p_text(p, int(usable.sum())))
    return Verdict.tested(
        evidence, remedy if p < ALPHA and is_large else None, {"curvature_share": share, "curvature_p": p}, p
    )


def _robust_variance(case: Case, probe: int, fit: Array, score: float, information: float) -> float:
    """The variance of z̃′s as HC3 or clusters give it once z is added.

    This keeps uneven variance, one outlier or correlated rows from passing for a curve.
    """
    axes, inspect = case.axes, case.inspector
    clusters, column = case.facts.clusters, case.model.setup.roles.cluster

    def task(frame: Frame) -> Any:
        values = inspect(frame)
        block, _, working = inspect.problem.working(frame, inspect.working)
        z = _shapes(axes.standardized(probe // 2, frame, values.eta))[probe % 2] - block.times(fit)
        parts = z * (working.score - working.information * z * score / information)
        if clusters and column:
            return ByKey(clusters.encode(as_factor(frame.table.columns[column])).astype(np.intp), parts[None])
        times = 1.0 if frame.frequency is None else frame.frequency
        room = np.maximum(1 - values.leverage - working.information / times * z * z / information, 1e-8)
        return np.sum((parts / room) ** 2 / times)

    total = case.study.rows.sum(task)
    return float(np.square(total.totals()[1]).sum() if isinstance(total, ByKey) else total)


def _words(case: Case, place: int | None, share: float, p: Message | str) -> tuple[Message, Message]:
    if place is None:
        name: object = Message("the fitted values")
        remedy = Message(
            "Add an interaction, let a numeric predictor curve with ns(), or change the scale with another "
            "link or a logarithm."
        )
    else:
        variable = case.model.design.variables[place]
        name = variable.label
        remedy = Message(
            "Let {name} curve, as with poly({code}, 2) or ns({code}, 3), or take its logarithm.",
            name=name,
            code=variable.node.text,
        )
    evidence = Message(
        "A curve along {name} would explain {share}% of the residual variation ({p}).",
        name=name,
        share=rounded(100 * round(share, 5), 2),
        p=p,
    )
    return evidence, remedy
