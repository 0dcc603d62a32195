"""`lm`, `glm` and `compare`."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

from kaiki.api.binding import Binder
from kaiki.api.fit import Fit, FitCall
from kaiki.api.frames import as_frame
from kaiki.data.inputs import Borrowed, DataFile
from kaiki.data.source import Source
from kaiki.data.threads import Arithmetic
from kaiki.design.frames import Roles
from kaiki.design.prepare import prepare, trusting
from kaiki.design.screening import Screening
from kaiki.diagnostics.checks import free_notes
from kaiki.errors import KaikiError
from kaiki.estimation.estimate import estimate
from kaiki.estimation.fingerprint import fingerprint_of
from kaiki.estimation.penalties import PENALTIES
from kaiki.estimation.records import Regression
from kaiki.estimation.shrinkage.elastic_net import ElasticNet, choose_penalty
from kaiki.estimation.spec import Spec
from kaiki.formula.declared import checked_levels
from kaiki.formula.terms import require_text
from kaiki.formula.values import Unusable
from kaiki.likelihoods.choose import choose_likelihood
from kaiki.likelihoods.family import Family
from kaiki.likelihoods.links import Link
from kaiki.linalg.factorization import NotFinite
from kaiki.notes import Note, warn

COVARIANCES = ("model", "HC0", "HC1", "HC2", "HC3", "HAC")


def lm(
    formula: str,
    data: Any,
    *,
    method: str = "reml",
    penalty: str | ElasticNet | None = None,
    weights: str | None = None,
    frequency: str | None = None,
    reference: Mapping[str, object] | None = None,
    levels: Mapping[str, Sequence[object]] | None = None,
    vcov: str = "model",
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    lags: int | None = None,
    where: str | None = None,
) -> Fit:
    """Fit a linear model by least squares.

    Args:
        formula: An R formula, such as `"weight ~ height + sex"`. Groups are absorbed in `"y ~ x | firm"`, and
            have random effects in `"y ~ x + (1 | school)"`.
        data: A pandas, Polars, PyArrow or Dask frame, a dict of columns, a path, or `scan(...)`.
        method: For a mixed model, `"reml"` or `"ml"`.
        penalty: `"lasso"`, `"ridge"` or an `ElasticNet`. Cross-validation chooses the strength.
        weights: The column of prior weights: each row's precision.
        frequency: The column of repeat counts. Every result is that of the repeated rows.
        reference: The baseline level of some factors, such as `{"race": "white"}`.
        levels: The values of some columns in their order, such as `{"size": ["S", "M", "L"]}`. Each
            becomes a factor, and any other value is refused.
        vcov: `"model"`; `"HC0"` to `"HC3"` for errors that are robust to uneven variance; or `"HAC"` for
            Newey and West's, which are robust to serial correlation too.
        cluster: The column that groups rows which are not independent, or a list of two.
        time: Under `"HAC"`, the column that orders the rows.
        lags: Under `"HAC"`, how many rows apart errors may be correlated. By default ⌊4(n/100)^(2/9)⌋.
        where: A condition in the formula language, such as `"age >= 20 & sex == 'f'"`. Only the rows in
            which it is true are fitted.
    """
    if method not in ("reml", "ml"):
        raise KaikiError('method= must be "reml" or "ml", not "{value}".', value=method)
    roles = Roles(weights, frequency, *_clusters(cluster), time)
    kind = _covariance_kind(vcov, roles, lags, "HC1")
    spec = Spec(
        formula,
        choose_likelihood("gaussian"),
        None,
        roles,
        kind,
        _baselines(reference),
        None,
        checked_levels(levels),
        where,
        lags,
        method,
    )
    return fit_spec(with_penalty(spec, penalty), data, lm, vcov)


def glm(
    formula: str,
    data: Any,
    family: str | Family,
    *,
    link: str | Link | None = None,
    event: object = None,
    zero: str | None = None,
    hurdle: str | None = None,
    method: str | None = None,
    penalty: str | ElasticNet | None = None,
    weights: str | None = None,
    frequency: str | None = None,
    reference: Mapping[str, object] | None = None,
    levels: Mapping[str, Sequence[object]] | None = None,
    vcov: str = "model",
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    lags: int | None = None,
    where: str | None = None,
) -> Fit:
    """Fit a generalized linear model. The arguments that are not listed here are those of `lm`.

    Args:
        family: `"gaussian"`, `"binomial"`, `"poisson"`, `"quasibinomial"`, `"quasipoisson"`, `"negbin"`,
            `"gamma"`, `"inverse_gaussian"`, `"ordinal"`, `"multinomial"`, or an object
            such as `Tweedie(1.5)`.
        link: `"identity"`, `"log"`, `"logit"`, `"probit"`, `"cloglog"`, `"cauchit"`, `"inverse"`,
            `"inverse_squared"`, `"sqrt"`, or a `Link`. By default the family's usual one.
        event: The value of a two-valued response that counts as 1.
        zero: For a zero-inflated count model, the formula of the extra zeros, such as `"~ age"`.
        hurdle: For a hurdle count model, the formula of whether the count is above 0.
        method: `"ml"`, or `"firth"` for estimates that stay finite under separation. A linear mixed model
            is fitted by `"reml"` unless this says `"ml"`.
        weights: The column of prior weights: precision, or the trials behind a proportion.
    """
    if method not in (None, "ml", "reml", *PENALTIES):
        raise KaikiError('method= must be "ml" or "firth", not "{value}".', value=method)
    likelihood, roles = (
        choose_likelihood(family, link, zero=zero, hurdle=hurdle),
        Roles(weights, frequency, *_clusters(cluster), time),
    )
    kind = _covariance_kind(vcov, roles, lags, "HC0")
    if method == "reml" and not likelihood.is_least_squares:
        raise KaikiError('method="reml" is only for linear mixed models.')
    firth, baselines = PENALTIES.get(method or ""), _baselines(reference)
    spec = Spec(
        formula,
        likelihood,
        firth,
        roles,
        kind,
        baselines,
        event,
        checked_levels(levels),
        where,
        lags,
        method or "reml" if likelihood.is_least_squares else None,
    )
    return fit_spec(with_penalty(spec, penalty), data, glm, vcov)


def compare(*fits: Fit) -> Any:
    """A row for each fit, with AIC, BIC and a test against the row before where the two are nested.

    Fits on different rows are refused. Poisson against negative binomial has the boundary correction.
    Where there is no test, `no_test` says why.
    """
    from kaiki.inference.compare import compare as compare_regressions

    if not all(isinstance(fit, Fit) for fit in fits):
        raise KaikiError("compare() needs fits that know their rows, each as an argument of its own.")
    with Arithmetic():
        table = compare_regressions([fit.regression for fit in fits])
    table["no_test"] = [reason and str(reason) for reason in table["no_test"]]
    return as_frame(table, fits[0]._pandas)


def fit_spec(
    spec: Spec, data: Any, fitter: Callable[..., Fit] = glm, vcov: str = "model", is_part: bool = False
) -> Fit:
    """`fitter` and `vcov` are as the user gave them. `is_part` is that of `Screening`."""
    require_text(spec.formula)
    binder = Binder(spec)
    source = binder.open(data)
    spec = binder.bound_spec()
    screening = Screening(
        binder.formula, spec.roles, spec.likelihood, spec.event, spec.levels, is_part=is_part
    )
    notes = [*source.origin.notes, *binder.notes, *binder.formula.notes]
    with Arithmetic():
        if binder.where:
            screening = screening.choosing(binder.where, source)
        try:
            regression = _estimate(spec, screening, source, notes)
        except NotFinite:
            raise KaikiError(
                "The data's values are too large to square and add. Change their units."
            ) from None
        if spec.has_tests and (advice := free_notes(regression)):
            regression = replace(regression, estimates=regression.estimates.noting(advice))
        if not (regression.rows.is_a_copy or _is_guarded(data)):
            regression.rows.fingerprint = fingerprint_of(regression.rows, regression.solution)
    if not regression.rows.in_memory:
        regression.estimates.lazy.compute()  # the files may be gone by the time that anyone asks
    warn(regression.estimates.notes)
    given = binder.spec if binder.spec.method == spec.method else replace(binder.spec, method=spec.method)
    return Fit(regression, FitCall(fitter, given, vcov, data, screening))


def _estimate(spec: Spec, screening: Screening, source: Source, notes: list[Note]) -> Regression:
    """Large data is first taken on trust. Only a missing value or text sends it back to be searched."""
    if (quick := trusting(screening, source)).trusted:
        try:
            rows, found = prepare(quick, source, spec.reference)
        except KaikiError:
            pass  # the row at fault may be one that the full search would drop
        else:
            with suppress(NotFinite, Unusable):
                return estimate(spec, rows, notes + found)
    rows, found = prepare(screening, source, spec.reference)
    return estimate(spec, rows, notes + found)


def _is_guarded(data: object) -> bool:
    """Whether the rows cannot change unseen: the reader watches files, and borrowed columns are not kept."""
    scan = getattr(sys.modules.get("kaiki.files.scan"), "Scan", ())
    return isinstance(data, (str, os.PathLike, DataFile, Borrowed, scan))


def with_penalty(spec: Spec, penalty: object) -> Spec:
    if penalty is None:
        return spec
    net = choose_penalty(penalty)
    if spec.penalty or spec.is_robust:
        raise KaikiError(
            'A penalized fit has no standard errors, so it takes no vcov=, cluster= or method="firth". '
            "To keep a "
            "cluster's rows in one fold, give ElasticNet a column of folds."
        )
    folds = net.folds if isinstance(net.folds, str) else None
    return replace(spec, penalty=net, roles=replace(spec.roles, folds=folds))


def _baselines(reference: Mapping[str, object] | None) -> Mapping[str, object]:
    if not isinstance(reference, Mapping | None):
        raise KaikiError(
            "reference= takes factors and their baselines, such as {example}.", example='{"race": "white"}'
        )
    return dict(reference or {})


def _clusters(cluster: str | Sequence[str] | None) -> tuple[Any, Any]:
    if not isinstance(cluster, list | tuple):
        return cluster, None
    if len(cluster) not in (1, 2) or (len(cluster) == 2 and cluster[0] == cluster[1]):
        raise KaikiError("cluster= takes one column, or a list of two different ones.")
    return cluster[0], cluster[1] if len(cluster) == 2 else None


def _covariance_kind(vcov: str, roles: Roles, lags: int | None, for_clusters: str) -> str:
    kind = vcov if vcov == "model" else str(vcov).upper()
    if kind not in COVARIANCES:
        raise KaikiError('vcov= must be one of {kinds}, not "{value}".', kinds=COVARIANCES, value=vcov)
    if roles.cluster is not None and kind in ("HC2", "HC3", "HAC"):
        raise KaikiError("With cluster=, vcov= can be HC0 or HC1, but not {value}.", value=kind)
    if kind == "HAC" and roles.time is None:
        raise KaikiError('vcov="HAC" needs time=, the column that orders the rows.')
    if kind != "HAC" and (roles.time is not None or lags is not None):
        raise KaikiError('time= and lags= are only for vcov="HAC".')
    if lags is not None and (isinstance(lags, bool) or not isinstance(lags, Integral) or lags < 0):
        raise KaikiError("lags= must be a whole number of 0 or more, not {value}.", value=lags)
    return for_clusters if roles.cluster is not None and kind == "model" else kind
