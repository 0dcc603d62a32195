"""Checks of the residuals' spread and shape."""

from functools import partial

import numpy as np
from scipy.special import chdtrc

from kaiki.data.table import Array
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.influence import RowDiagnostics
from kaiki.diagnostics.normality import LEAST_VALUES, Normality, power_sums
from kaiki.diagnostics.registry import CheckList, Summand
from kaiki.diagnostics.regressors import MOST_PREDICTORS, AuxiliaryRegressors
from kaiki.diagnostics.verdict import ALPHA, Verdict, p_text, rounded
from kaiki.likelihoods.family import TINY
from kaiki.messages import Message

CHECKS = CheckList()

_SPREAD_RATIO = 1.4
# Cuts at ±0.6 standard deviations give the three groups that best show a trend in a normal predictor.
_CUT = 0.6
_MOST_LEVELS = 50
_LEAST_GROUP_DF = 4


def _factors(diagnosis: Diagnosis) -> dict[int, int]:
    """The number of levels of each small factor, by its place."""
    sizes = {place: len(v.levels or ()) for place, v in enumerate(diagnosis.model.design.variables)}
    return dict(
        [(place, size) for place, size in sizes.items() if 1 < size <= _MOST_LEVELS][:MOST_PREDICTORS]
    )


def _usual_room(diagnosis: Diagnosis) -> float:
    return diagnosis.df_residual / diagnosis.model.nobs


def _room(values: RowDiagnostics, usual: float) -> Array:
    """1 - h, or its mean where the leverages are not known."""
    return np.where(np.isnan(values.leverage), usual, 1 - values.leverage)


def _spread_summand(diagnosis: Diagnosis) -> Summand | None:
    """A Poisson or binomial variance has no freedom, and is the business of the overdispersion check."""
    is_free = diagnosis.likelihood.has_dispersion or np.isfinite(diagnosis.model.theta)
    if not is_free or diagnosis.likelihood.models_zeros or not diagnosis.has_residuals or diagnosis.is_binary:
        return None
    return partial(
        _spread_sums, diagnosis.regressors, _factors(diagnosis), diagnosis.scale, _usual_room(diagnosis)
    )


def _spread_sums(
    regressors: AuxiliaryRegressors,
    factors: dict[int, int],
    scale: float,
    usual: float,
    values: RowDiagnostics,
) -> tuple[Array, ...]:
    """A table for each regressor and factor, with a column for each group of rows.

    Its rows are the sums of 1 - h, r², r⁴/(1 - h) and (1 - h) Var(r²), with r Pearson's over √φ.
    Var(r²) is about 2 + 1.5φV′²/(wV): exact for the normal and gamma, and a little more for counts.
    """
    likelihood, frame, room = values.likelihood, values.frame, _room(values, usual)
    times, squares = values.repeats * (room > 0), values.pearson**2 / scale
    skew = likelihood.variance_slope(values.fitted) ** 2 / np.maximum(
        likelihood.variance(values.fitted), TINY
    )
    wobble = 2 + np.minimum(1.5 * scale * skew / values.prior, 1e6)
    columns = np.array([room, squares, squares**2 / np.maximum(room, TINY), room * wobble])
    columns = np.where(times > 0, columns * times, 0.0)
    tables, total = [], columns.sum(axis=1)
    for regressor in range(len(regressors)):
        scores = regressors.standardized(regressor, frame, values.eta)
        low, high = np.dot(columns, scores < -_CUT), np.dot(columns, scores > _CUT)
        tables.append(np.array([low, total - low - high, high]).T)
    for place, size in factors.items():
        codes = frame.values[place].astype(np.intp)
        tables.append(np.array([np.bincount(codes, column, size) for column in columns]))
    return tuple(tables)


def _compare_groups(table: Array, design_effect: float) -> tuple[float, float, int, int] | None:
    """Bartlett's test allowing for kurtosis: p, the ratio of spreads, the widest group and the narrowest."""
    groups = np.flatnonzero(table[0] >= _LEAST_GROUP_DF - 1e-6)
    df, squares, fourths, wobble = table[:, groups]
    if len(groups) < 2 or not squares.sum() > 0:
        return None
    variances = np.maximum(squares / df, 1e-12)
    kurtosis = (fourths / variances**2).sum() / df.sum()
    weights = df / np.maximum(wobble / df, kurtosis - 1) / design_effect
    statistic = -2 * weights @ np.log(variances * weights.sum() / (weights @ variances))
    p = float(chdtrc(len(groups) - 1, max(statistic, 0) / (1 + np.mean(1 / df) / 3)))
    # The groups are ranked with a standard error to spare, so that a small one cannot set the size alone.
    logs, errors = np.log(variances), weights**-0.5
    wide, narrow = (logs - errors).argmax(), (logs + errors).argmin()
    if wide == narrow:
        wide, narrow = logs.argmax(), logs.argmin()
    return p, float(np.sqrt(variances[wide] / variances[narrow])), groups[wide], groups[narrow]


@CHECKS.add(
    "non_constant_variance",
    Message("Non-constant variance"),
    Message("No uneven variance found"),
    _spread_summand,
)
def non_constant_variance(diagnosis: Diagnosis, tables: tuple[Array, ...]) -> Verdict | None:
    """Compares the spread among each regressor's low, middle and high parts, and among factors' levels."""
    places = [*diagnosis.regressors.places, *_factors(diagnosis)]
    compared = (_compare_groups(table, diagnosis.design_effects.squares) for table in tables)
    results = [(*r, place) for place, r in zip(places, compared, strict=True) if r]
    if not results:
        return None
    serious = [r for r in results if r[0] * len(results) < ALPHA and r[1] > _SPREAD_RATIO]
    # A predictor's name is of more use than the fitted values, so it wins a near tie.
    p, ratio, wide, narrow, place = min(
        serious or results, key=lambda r: (r[0] ** (0.8 if r[4] is None else 1), r[4] is None, -r[1])
    )
    p = min(p * len(results), 1.0)
    evidence = Message(
        "The residuals spread {ratio} times as widely where {wide} as where {narrow} ({p}).",
        ratio=rounded(ratio, 2),
        wide=_group_name(diagnosis, place, wide),
        narrow=_group_name(diagnosis, place, narrow),
        p=p_text(p, len(results)),
    )
    return Verdict.tested(
        evidence, _spread_remedy(diagnosis) if serious else None, {"spread_ratio": ratio, "spread_p": p}, p
    )


def _group_name(diagnosis: Diagnosis, place: int | None, group: int) -> Message:
    if place is None:
        name: object = Message("the fitted value")
        if diagnosis.regressors.echoing:
            name = Message("the fitted value of a typical group")
        if diagnosis.likelihood.link.derivative(diagnosis.regressors.means[-1:])[0] < 0:
            group = 2 - group
    else:
        variable = diagnosis.model.design.variables[place]
        name = variable.label
        if variable.levels:
            return Message("{name} is {level}", name=name, level=variable.levels.names[group])
    return (
        Message("{name} is low", name=name),
        Message("{name} is near its mean", name=name),
        Message("{name} is high", name=name),
    )[group]


def _spread_remedy(diagnosis: Diagnosis) -> Message:
    if diagnosis.is_robust:
        return Message("The robust standard errors allow for this, but AIC and prediction intervals do not.")
    if diagnosis.model.is_mixed:
        return Message(
            "The standard errors are in doubt. "
            "Add a random slope for a predictor whose effect differs between "
            "groups, transform the response, or give weights= if you know each row's precision."
        )
    if groupings := diagnosis.model.design.written_groupings:
        return Message(
            'The standard errors are in doubt. Use vcov="HC1", or cluster= if {group} has many groups.',
            group=groupings[0].label,
        )
    if diagnosis.likelihood.is_normal and diagnosis.totals.y_range[0] > 0:
        return Message(
            'The standard errors are in doubt. Use vcov="HC3". If the spread grows with the mean, take the '
            'logarithm of the response or use family="gamma" with link="log".'
        )
    return Message(
        'The standard errors are in doubt. Use vcov="HC3", or weights= if you know each row\'s precision.'
    )


def _shape_summand(diagnosis: Diagnosis) -> Summand | None:
    continuous = not diagnosis.likelihood.discrete and diagnosis.likelihood.has_distribution
    if (
        not continuous
        or diagnosis.df_residual + 1 < LEAST_VALUES
        or not diagnosis.has_residuals
        or diagnosis.is_binary
    ):
        return None
    return partial(_power_sums, _usual_room(diagnosis))


def _power_sums(usual: float, values: RowDiagnostics) -> Array:
    """Σ 1, r, r², r³, r⁴ for standardized residuals: quantile residuals unless the family is normal."""
    if values.likelihood.is_normal:
        scores = values.pearson / np.sqrt(values.influence.dispersion)
    else:
        scores = values.quantile()
    room = _room(values, usual)
    times = values.repeats * (room > 0)
    return power_sums(np.where(times > 0, scores / np.sqrt(room), 0.0), times)


@CHECKS.add(
    "non_normal_residuals",
    Message("Non-normal residuals"),
    Message("No skew or heavy tails found"),
    _shape_summand,
)
def non_normal_residuals(diagnosis: Diagnosis, sums: Array) -> Verdict | None:
    """Skewness and heavy tails."""
    size = max((diagnosis.df_residual + 1) / diagnosis.design_effects.squares, LEAST_VALUES)
    if not (found := Normality.of(sums, size)):
        return None
    evidence = Message(
        "The residuals have skewness {skewness} and excess kurtosis {kurtosis}, where a normal distribution "
        "has 0 for both ({p}).",
        p=p_text(found.p, 2),
        **found.shown,
    )
    remedy = Message(
        "Prediction intervals are in doubt, and with few rows so are the tests. Look for mistaken values "
        "with augment(), transform the response, or choose another family."
    )
    measures = {"skewness": found.skewness, "excess_kurtosis": found.kurtosis, "normality_p": found.p}
    return Verdict.tested(evidence, remedy if found.is_faulty else None, measures, found.p)
