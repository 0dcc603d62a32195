"""Checks of the residuals' spread and shape."""

from functools import partial

import numpy as np
from scipy.special import chdtr, chdtrc

from kaiki.data.table import Array
from kaiki.diagnostics.diagnosis import Diagnosis
from kaiki.diagnostics.influence import RowDiagnostics
from kaiki.diagnostics.registry import CheckList, Summand
from kaiki.diagnostics.regressors import MOST_PREDICTORS, AuxiliaryRegressors
from kaiki.diagnostics.verdict import ALPHA, Verdict, p_text, rounded
from kaiki.inference.distributions import two_sided_p
from kaiki.likelihoods.family import TINY
from kaiki.messages import Message

CHECKS = CheckList()

_SPREAD_RATIO = 1.4
_SKEWNESS = 0.9
_EXCESS_KURTOSIS = 2.0
# Cuts at ±0.6 standard deviations give the three groups that best show a trend in a normal predictor.
_CUT = 0.6
_MOST_LEVELS = 50
_LEAST_GROUP_DF = 4
_LEAST_SHAPE_DF = 10


def _factors(diagnosis: Diagnosis) -> dict[int, int]:
    """The number of levels of each small factor, by its place."""
    sizes = {place: len(v.levels or ()) for place, v in enumerate(diagnosis.model.design.variables)}
    return dict(
        [(place, size) for place, size in sizes.items() if 1 < size <= _MOST_LEVELS][:MOST_PREDICTORS]
    )


def _spread_summand(diagnosis: Diagnosis) -> Summand | None:
    """A Poisson or binomial variance has no freedom, and is the business of the overdispersion check."""
    is_free = diagnosis.likelihood.has_dispersion or np.isfinite(diagnosis.model.theta)
    if not is_free or diagnosis.likelihood.models_zeros or not diagnosis.has_residuals or diagnosis.is_binary:
        return None
    return partial(_spread_sums, diagnosis.regressors, _factors(diagnosis), diagnosis.scale)


def _spread_sums(
    regressors: AuxiliaryRegressors, factors: dict[int, int], scale: float, values: RowDiagnostics
) -> tuple[Array, ...]:
    """A table for each regressor and factor, with a column for each group of rows.

    Its rows are the sums of 1 - h, r², r⁴/(1 - h) and (1 - h) Var(r²), with r Pearson's over √φ.
    Var(r²) is about 2 + 1.5φV′²/(wV): exact for the normal and gamma, and a little more for counts.
    """
    likelihood, frame, room = values.likelihood, values.frame, 1 - values.leverage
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


def _compare_groups(table: Array) -> tuple[float, float, int, int] | None:
    """Bartlett's test allowing for kurtosis: p, the ratio of spreads, the widest group and the narrowest."""
    groups = np.flatnonzero(table[0] >= _LEAST_GROUP_DF - 1e-6)
    df, squares, fourths, wobble = table[:, groups]
    if len(groups) < 2 or not squares.sum() > 0:
        return None
    variances = np.maximum(squares / df, 1e-12)
    kurtosis = (fourths / variances**2).sum() / df.sum()
    weights = df / np.maximum(wobble / df, kurtosis - 1)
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
    results = [(*r, place) for place, t in zip(places, tables, strict=True) if (r := _compare_groups(t))]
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
        or diagnosis.model.df_residual < _LEAST_SHAPE_DF
        or not diagnosis.has_residuals
        or diagnosis.is_binary
    ):
        return None
    return _power_sums


def _power_sums(values: RowDiagnostics) -> Array:
    """Σ 1, r, r², r³, r⁴ for standardized residuals: quantile residuals unless the family is normal."""
    if values.likelihood.is_normal:
        scores = values.pearson / np.sqrt(values.influence.dispersion)
    else:
        scores = values.quantile()
    times = values.repeats * (values.leverage < 1)
    scores = np.where(times > 0, scores / np.sqrt(1 - values.leverage), 0.0)
    squares, weighted = scores * scores, times * scores
    return np.array(
        [times.sum(), weighted.sum(), times @ squares, weighted @ squares, (times * squares) @ squares]
    )


@CHECKS.add(
    "non_normal_residuals",
    Message("Non-normal residuals"),
    Message("No skew or heavy tails found"),
    _shape_summand,
)
def non_normal_residuals(diagnosis: Diagnosis, sums: Array) -> Verdict | None:
    """Skewness and heavy tails. Light tails do no harm."""
    mean, second, third, fourth = sums[1:] / sums[0]
    variance = second - mean**2
    if not variance > 0:
        return None
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    size = diagnosis.model.df_residual + 1.0
    skew_p, tail_p = (min(2 * p, 1.0) for p in (_skewness_p(skewness, size), _kurtosis_p(kurtosis, size)))
    p = min(skew_p, tail_p)
    evidence = Message(
        "The residuals have skewness {skewness} and excess kurtosis {kurtosis}, where a normal distribution "
        "has 0 for both ({p}).",
        skewness=round(skewness, 2) + 0.0,
        kurtosis=round(kurtosis, 2) + 0.0,
        p=p_text(p, 2),
    )
    remedy = None
    if (abs(skewness) > _SKEWNESS and skew_p < ALPHA) or (kurtosis > _EXCESS_KURTOSIS and tail_p < ALPHA):
        remedy = Message(
            "Prediction intervals are in doubt, and with few rows so are the tests. Look for mistaken values "
            "with augment(), transform the response, or choose another family."
        )
    measures = {"skewness": skewness, "excess_kurtosis": kurtosis, "normality_p": p}
    return Verdict.tested(evidence, remedy, measures, p)


def _skewness_p(skewness: float, n: float) -> float:
    """Two-sided, from the t distribution that has the variance and kurtosis of a normal sample's skewness."""
    variance = 6 * (n - 2) / ((n + 1) * (n + 3))
    kurtosis = 36 * (n - 7) * (n * n + 2 * n - 5) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    df = 4 + 6 / kurtosis
    return float(two_sided_p(skewness / np.sqrt(variance * (df - 2) / df), df))


def _kurtosis_p(excess: float, n: float) -> float:
    """The upper tail, from the reciprocal χ² with a normal sample's three moments (Anscombe and Glynn)."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    skew = (
        6
        * (n * n - 5 * n + 2)
        / ((n + 7) * (n + 9))
        * np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    )
    df = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    divisor = 1 + (excess + 6 / (n + 1)) * np.sqrt(2 / ((df - 4) * variance))
    return float(chdtr(df, (df - 2) / divisor)) if divisor > 0 else 1.0
