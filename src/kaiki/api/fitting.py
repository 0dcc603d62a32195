"""`lm`, `glm` and `compare`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from kaiki.api.binding import Binder
from kaiki.api.fit import Fit
from kaiki.api.frames import as_frame
from kaiki.data.source import Source
from kaiki.data.threads import Arithmetic
from kaiki.design.frames import Roles
from kaiki.design.prepare import prepare, trusting
from kaiki.design.survey import Survey
from kaiki.diagnostics.checks import free_notes
from kaiki.errors import KaikiError
from kaiki.families.family import Family
from kaiki.families.links import Link
from kaiki.families.pairing import FAMILIES, Pairing, pair
from kaiki.formula.terms import require_text
from kaiki.inference.records import Setup, Study
from kaiki.inference.study import conduct
from kaiki.notes import Note, warn

COVARIANCES = ("model", "HC0", "HC1", "HC2", "HC3")


def lm(
    formula: str,
    data: Any,
    *,
    weights: str | None = None,
    frequency: str | None = None,
    reference: Mapping[str, object] | None = None,
    vcov: str = "model",
    cluster: str | None = None,
) -> Fit:
    """Fit a linear model by least squares.

    Args:
        formula: An R formula, such as `"weight ~ height + sex"`.
        data: A pandas, Polars, PyArrow or Dask frame, a dict of columns, a path, or `scan(...)`.
        weights: The column of prior weights: each row's precision.
        frequency: The column of repeat counts. Every result is that of the repeated rows.
        reference: The baseline level of some factors, such as `{"race": "white"}`.
        vcov: `"model"`, or `"HC0"` to `"HC3"` for errors that are robust to uneven variance.
        cluster: The column that groups rows which are not independent.
    """
    setup = Setup(Roles(weights, frequency, cluster), vcov=_covariance_kind(vcov, cluster, "HC1"))
    return _fit(formula, data, pair("gaussian"), setup, reference, None)


def glm(
    formula: str,
    data: Any,
    family: str | Family,
    *,
    link: str | Link | None = None,
    event: object = None,
    method: str = "ml",
    weights: str | None = None,
    frequency: str | None = None,
    reference: Mapping[str, object] | None = None,
    vcov: str = "model",
    cluster: str | None = None,
) -> Fit:
    """Fit a generalized linear model. The arguments that are not listed here are those of `lm`.

    Args:
        family: `"gaussian"`, `"binomial"`, `"poisson"`, `"quasibinomial"`, `"quasipoisson"`, `"negbin"`,
            `"gamma"`, `"inverse_gaussian"`, or an object such as `Tweedie(1.5)`.
        link: `"identity"`, `"log"`, `"logit"`, `"probit"`, `"cloglog"`, `"cauchit"`, `"inverse"`,
            `"inverse_squared"`, `"sqrt"`, or a `Link`. By default the family's usual one.
        event: The value of a two-valued response that counts as 1.
        method: `"ml"`, or `"firth"` for estimates that stay finite under separation.
        weights: The column of prior weights: precision, or the trials behind a proportion.
    """
    if method not in ("ml", "firth"):
        raise KaikiError('method= must be "ml" or "firth", not "{value}".', value=method)
    pairing = pair(family, link)
    kind = _covariance_kind(vcov, cluster, "HC0")
    setup = Setup(
        Roles(weights, frequency, cluster), method, kind, theta_estimated=pairing.family is FAMILIES["negbin"]
    )
    return _fit(formula, data, pairing, setup, reference, event)


def compare(*fits: Fit) -> Any:
    """A row for each fit, with AIC, BIC and a test against the row before where the two are nested.

    Fits on different rows are refused. Poisson against negative binomial has the boundary correction.
    """
    from kaiki.inference.compare import compare as compare_studies

    if not all(isinstance(fit, Fit) for fit in fits):
        raise KaikiError("compare() needs fits that know their rows, each as an argument of its own.")
    with Arithmetic():
        table = compare_studies([fit.study for fit in fits])
    return as_frame(table, fits[0].study.rows.source.origin.pandas)


def _fit(
    text: str,
    data: Any,
    pairing: Pairing,
    setup: Setup,
    reference: Mapping[str, object] | None,
    event: object,
) -> Fit:
    require_text(text)
    if not isinstance(reference, Mapping | None):
        raise KaikiError(
            "reference= takes factors and their baselines, such as {example}.", example='{"race": "white"}'
        )
    binder = Binder(text, setup.roles)
    source = binder.open(data)
    survey = Survey(binder.formula, binder.roles, pairing, event)
    notes = [*source.origin.notes, *binder.notes, *binder.formula.notes]
    with Arithmetic():
        attempt = partial(_study, source=source, setup=setup, reference=reference or {}, notes=notes)
        study = None
        if (quick := trusting(survey, source)).trusted:
            # A row at fault may be one that the full survey would drop.
            with suppress(KaikiError):
                study = attempt(quick)
        study = study or attempt(survey)
        if not study:
            raise KaikiError("The data's values are too large to square and add. Change their units.")
        if advice := free_notes(study):
            study = replace(
                study, estimates=replace(study.estimates, notes=(*study.estimates.notes, *advice))
            )
    if not study.rows.in_memory:
        study.estimates.later.all()  # the files may be gone by the time that anyone asks
    warn(study.estimates.notes)
    return Fit(study)


def _study(
    survey: Survey, source: Source, setup: Setup, reference: Mapping[str, object], notes: list[Note]
) -> Study | None:
    """None if the sums are not finite."""
    rows, found = prepare(survey, source, reference)
    facts, outcomes = rows.facts, rows.recipe.outcomes
    setup = replace(
        setup,
        roles=survey.roles,
        clusters=len(facts.clusters) if facts.clusters else None,
        outcomes=tuple(outcomes.names) if outcomes else None,
        input_rows=facts.input_rows,
        rows=facts.rows,
    )
    try:
        return conduct(rows, rows.layout(), survey.pairing, setup, notes + found)
    except FloatingPointError:
        return None


def _covariance_kind(vcov: str, cluster: str | None, for_clusters: str) -> str:
    kind = vcov if vcov == "model" else str(vcov).upper()
    if kind not in COVARIANCES:
        raise KaikiError('vcov= must be one of {kinds}, not "{value}".', kinds=COVARIANCES, value=vcov)
    if cluster is not None and kind in ("HC2", "HC3"):
        raise KaikiError("With cluster=, vcov= can be HC0 or HC1, but not {value}.", value=kind)
    return for_clusters if cluster is not None and kind == "model" else kind
