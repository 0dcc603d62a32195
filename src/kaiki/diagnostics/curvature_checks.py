"""Whether the response bends away from the model along a predictor or along the fitted values.

Each regressor, as standard scores u, gives two columns that the model might lack: a bowl √(1 + u²) and
a step u/√(1 + u²). They act like u² and u³ near the middle, without handing the test to a few
far-off rows. Each column z gets a score test of adding it.
"""

from functools import partial
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.design.frames import Frame
from kaiki.diagnostics.beside_groups import fitted_on_groups, grouped_sums, weights_of
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.influence import RowDiagnostics
from kaiki.diagnostics.registry import CheckList, Summand
from kaiki.diagnostics.regressors import AuxiliaryRegressors
from kaiki.diagnostics.score_tests import Addition, ScoreTest, score_sums, score_tests
from kaiki.diagnostics.verdict import ALPHA, Verdict, p_text, rounded
from kaiki.formula.syntax import Name
from kaiki.inference.dependence import are_dependent, row_sums, series_df
from kaiki.inference.distributions import two_sided_p
from kaiki.likelihoods.links import Scale
from kaiki.messages import Message

CHECKS = CheckList()

_SHARE_OF_RESIDUALS = 0.02
# Rare events are so noisy that no bend is a large share, so a typical miss of a tenth in η counts too.
_BEND_IN_ETA = 0.1
# The work grows with the square of the linear predictors.
_MOST_PREDICTORS_TO_BEND = 20
# Up to this many whole values, each in a few rows, may be codes.
_MOST_CODES, _ROWS_TO_A_CODE = 7, 3


def _shapes(scores: Array) -> tuple[Array, Array]:
    bowl = scores * scores
    bowl += 1
    np.sqrt(bowl, out=bowl)
    return bowl, scores / bowl


def _summand(diagnosis: Diagnosis) -> Summand | None:
    applies = (
        diagnosis.has_residuals
        and not diagnosis.regression.solution.on_boundary
        and not diagnosis.likelihood.has_margins
        and len(diagnosis.regressors)
    )
    return partial(_score_sums, diagnosis.regressors) if applies else None


def _score_sums(regressors: AuxiliaryRegressors, values: RowDiagnostics) -> tuple[Any, ...]:
    """X′Wz for each z and then X′s; z′Wz; z′s; Σw; and the sums of any groups."""
    (block, score, information), grouped = values.working, values.influence.grouped
    information = weights_of(grouped, values.frame) if grouped else information
    weighted = np.empty((2 * len(regressors) + 1, len(block)))
    weighted[-1] = score
    squares, scores = np.empty((2, 2 * len(regressors)))
    for regressor in range(len(regressors)):
        for row, z in enumerate(
            _shapes(regressors.standardized(regressor, values.frame, values.eta)), 2 * regressor
        ):
            np.multiply(z, information, out=weighted[row])
            squares[row], scores[row] = np.dot(weighted[row], z), np.dot(z, score)
    by_group = grouped and grouped_sums(grouped, values.frame, information, score, weighted[:-1])
    return block.transpose_times_each(weighted), squares, scores, information.sum(), by_group


@CHECKS.add("curvature", Message("Curvature"), Message("No curvature found"), _summand)
def curvature(diagnosis: Diagnosis, sums: tuple[Any, ...]) -> Verdict | None:
    """With z̃ the part of z that X and any groups leave, adding z gains (z̃′s)²/z̃′Wz.

    The best z is judged, by Bonferroni.
    """
    (crossed, squares, scores, weight, by_group), grouped = sums, diagnosis.influence.grouped
    if grouped:
        (fits, effects, taken), own = fitted_on_groups(grouped, by_group, crossed[:-1]), by_group.score
    else:
        fits = np.array([diagnosis.regression.solution.factorization.solve(row) for row in crossed[:-1]])
        effects, taken, own = np.empty((0, len(fits))), np.zeros(len(fits)), crossed[-1]
    information = squares - taken - np.einsum("ij,ij->i", fits, crossed[:-1])
    scores = scores - fits @ own
    usable = information > 1e-6 * squares
    if not usable.any():
        return None
    gains = np.where(usable, scores**2 / information, 0.0)
    # A predictor's name is of more use than the fitted values, so it wins a near tie.
    best = int(
        np.argmax(gains * np.repeat([0.8 if p is None else 1 for p in diagnosis.regressors.places], 2))
    )
    gain, df = gains[best], diagnosis.df_residual
    share = min(gain / (diagnosis.scale * df), 1.0)
    scale = (
        max(diagnosis.scale * df - gain, 0) / (df - 1)
        if diagnosis.likelihood.has_dispersion
        else diagnosis.scale
    )
    model, rows = diagnosis.model, diagnosis.regression.rows
    test_df = min(model.test_df - (not model.clusters), series_df(model.spec, rows))

    def p_value(variance: float) -> float:
        return min(float(usable.sum() * two_sided_p(scores[best] / np.sqrt(variance), test_df)), 1.0)

    p = p_value(scale * information[best])
    link = diagnosis.likelihood.link
    relative = (link.gives_probabilities or link.scale is Scale.LOG_MEAN) and gain > _BEND_IN_ETA**2 * weight
    is_large = share > _SHARE_OF_RESIDUALS or relative
    if p < ALPHA and is_large and not diagnosis.has_certain_variance:
        robust = _robust_variance(
            diagnosis, best, fits[best], effects[:, best], scores[best], information[best]
        )
        p = max(p, p_value(robust))
    place = diagnosis.regressors.places[best // 2]
    evidence = _evidence(diagnosis, place, share, p_text(p, int(usable.sum())))
    remedy = _remedy(diagnosis, place) if p < ALPHA and is_large else None
    return Verdict.tested(evidence, remedy, {"curvature_share": share, "curvature_p": p}, p)


def _robust_variance(
    diagnosis: Diagnosis, probe: int, fit: Array, effects: Array, score: float, information: float
) -> float:
    """The variance of z̃′s as HC3, clusters or a series give it once z is added.

    This keeps uneven variance, one outlier or correlated rows from passing for a curve.
    """
    regressors, influence, spec = diagnosis.regressors, diagnosis.influence, diagnosis.model.spec

    def summands(frame: Frame) -> list[Array]:
        values = influence(frame)
        block, scores, weights = values.working
        z = _shapes(regressors.standardized(probe // 2, frame, values.eta))[probe % 2] - block.times(fit)
        if influence.grouped:
            z -= influence.grouped.effects.layout.times(frame, effects)
            weights = weights_of(influence.grouped, frame)
        parts, squares = z * (scores - weights * z * score / information), weights * z * z
        if not are_dependent(spec):
            own = squares / information / (1.0 if frame.frequency is None else frame.frequency)
            parts /= np.maximum(1 - np.nan_to_num(values.leverage) - own, 1e-8)
        return [parts[None], squares[None]]

    scores, squares = row_sums(spec, diagnosis.regression.rows, summands)
    # What the rows do not hold of the information lies in the random effects.
    return float(scores.covariance[0, 0] + diagnosis.scale * max(information - squares.total[0], 0))


def _formula_regressors(diagnosis: Diagnosis, formula: int) -> list[int]:
    terms = diagnosis.model.equation.designs[formula].terms
    used = {None, *(place for term in terms for place in term.variables)}
    return [regressor for regressor, place in enumerate(diagnosis.regressors.places) if place in used]


def _bends(regressors: AuxiliaryRegressors, chosen: list[int], values: RowDiagnostics) -> Array:
    shapes = [z for own in chosen for z in _shapes(regressors.standardized(own, values.frame, values.eta))]
    return np.array(shapes).reshape(-1, len(values.frame))


def _additions(diagnosis: Diagnosis) -> list[Addition]:
    """One for each formula, to all of whose linear predictors a column is added at once."""
    formulas, additions = diagnosis.likelihood.formulas, []
    units = np.eye(len(formulas), len(formulas) + len(diagnosis.likelihood.extra))
    for formula in range(max(formulas) + 1):
        chosen = _formula_regressors(diagnosis, formula)
        groups = [slice(column, column + 1) for column in range(2 * len(chosen))]
        columns = partial(_bends, diagnosis.regressors, chosen)
        additions.append(Addition(units[np.equal(formulas, formula)], columns, groups))
    return additions


def _joint_summand(diagnosis: Diagnosis) -> Summand | None:
    applies = (
        diagnosis.likelihood.has_margins
        and len(diagnosis.likelihood.formulas) <= _MOST_PREDICTORS_TO_BEND
        and diagnosis.has_residuals
        and len(diagnosis.regressors)
    )
    return partial(score_sums, _additions(diagnosis)) if applies else None


@CHECKS.add("curvature", Message("Curvature"), Message("No curvature found"), _joint_summand)
def joint_curvature(diagnosis: Diagnosis, sums: tuple[Any, ...]) -> Verdict | None:
    """The same where there are several linear predictors or thresholds."""

    def share(test: ScoreTest) -> float:
        return min(test.statistic / (test.df * diagnosis.scale * diagnosis.model.df_residual), 1.0)

    def is_large(test: ScoreTest) -> bool:
        return share(test) > _SHARE_OF_RESIDUALS or test.gain > _BEND_IN_ETA**2 * test.information

    def place(test: ScoreTest) -> int | None:
        return diagnosis.regressors.places[_formula_regressors(diagnosis, test.addition)[test.group // 2]]

    is_certain = diagnosis.has_certain_variance
    tests = score_tests(
        diagnosis, _additions(diagnosis), sums, lambda test: is_large(test) and not is_certain
    )
    if not tests:
        return None
    faults = [test for test in tests if test.p < ALPHA and is_large(test)]
    best = max(faults or tests, key=lambda test: test.statistic * (0.8 if place(test) is None else 1))
    likelihood = diagnosis.likelihood
    part = f"{likelihood.prefixes[likelihood.formulas.index(best.addition)]}~" if best.addition else ""
    evidence = _evidence(diagnosis, place(best), share(best), p_text(best.p, len(tests)), part)
    measures = {"curvature_share": share(best), "curvature_p": best.p}
    return Verdict.tested(
        evidence, _remedy(diagnosis, place(best), part) if faults else None, measures, best.p
    )


def _evidence(
    diagnosis: Diagnosis, place: int | None, share: float, p: Message | str, part: str = ""
) -> Message:
    name: object = Message("the fitted values")
    if place is not None:
        name = part + diagnosis.model.design.variables[place].label
    elif diagnosis.regressors.echoing:
        name = Message("the fitted values of a typical group")
    return Message(
        "A curve along {name} would explain {share}% of the residual variation ({p}).",
        name=name,
        share=rounded(100 * round(share, 5), 2),
        p=p,
    )


def _remedy(diagnosis: Diagnosis, place: int | None, part: str = "") -> Message:
    if place is None:
        return Message(
            "Add an interaction, let a numeric predictor curve with ns(), or change the scale with another "
            "link or a logarithm."
        )
    variable = diagnosis.model.design.variables[place]
    names = {"name": part + variable.label, "code": variable.node.text}
    if isinstance(variable.node, Name) and (codes := _codes(diagnosis, place)):
        return Message(
            "{name} takes only the values {values}, which fit better as categories. Write factor({code}).",
            values=codes,
            **names,
        )
    return Message(
        "Let {name} curve, as with poly({code}, 2) or ns({code}, 3), or take its logarithm.", **names
    )


def _codes(diagnosis: Diagnosis, place: int) -> list[float]:
    """A predictor's values, if they are few and whole. A factor of them can take any curve's place."""
    values = np.unique(diagnosis.rows.sum(partial(_first_values, place)))
    most = min(_MOST_CODES, diagnosis.model.nobs / _ROWS_TO_A_CODE)
    return values.tolist() if len(values) <= most and not (values % 1).any() else []


def _first_values(place: int, frame: Frame) -> list[float]:
    return list(np.unique(frame.values[place][0])[: _MOST_CODES + 1].astype(float))
