"""Rubin's rules, for fits of one model on several imputed data sets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.errors import KaikiError
from kaiki.estimation.degrees_of_freedom import BarnardRubin
from kaiki.estimation.records import Equation, Estimates, Lazy
from kaiki.formula.declared import levels_key
from kaiki.formula.evaluate import learners
from kaiki.inference.group_tables import reported_effects
from kaiki.inference.reasons import is_separated, require_tests
from kaiki.inference.tables import coefficient_table
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.linalg.covariance import Covariance, signed_sum
from kaiki.messages import Message
from kaiki.notes import Note


def pooled(models: Sequence[Estimates]) -> Estimates:
    """The mean of the coefficients, with T = U + (1 + 1/m)B: their mean covariance, and that between them.

    There is no pooled deviance or likelihood.
    """
    first, count = models[0], len(models)
    for number, model in enumerate(models, 1):
        _check_alone(model, number)
        _check_alike(first, model, number)
    changes = [partial(_recentred, model.equation, first.equation) for model in models]
    each = np.array([change(model.equation.centred) for change, model in zip(changes, models, strict=True)])
    centred = each.mean(axis=0)
    between = Covariance((each - centred).T * np.sqrt((1 + 1 / count) / (count - 1)))
    within = [
        _share(model.covariance.transformed(change), count)
        for change, model in zip(changes, models, strict=True)
        if model.covariance
    ]
    complete = min(map(_complete_df, models))
    unknown = dict.fromkeys(("null_deviance", "loglik", "theta_se", "wald_overall"), np.nan)
    model = replace(
        first,
        equation=replace(first.equation, centred=centred, likelihood=_likelihood(models)),
        covariance=reduce(_sum, [*within, between]),
        degrees_of_freedom=BarnardRubin(between, count, complete),
        notes=_notes(models),
        lazy=Lazy(unknown | {"residual_quartiles": None}),
        nobs=min(model.nobs for model in models),
        deviance=np.nan,
        pearson=np.nan,
        dispersion=float(np.mean([model.dispersion for model in models])),
    )
    return _with_groups(model, models) if first.groups else model


def _complete_df(model: Estimates) -> float:
    """The rule takes one number for all tests. The least of Satterthwaite's flatters no coefficient."""
    if model.degrees_of_freedom:
        return float(np.fmin.reduce(coefficient_table(model)["df"], initial=model.df_residual))
    return model.clusters - 1 if model.clusters else model.df_residual


def _with_groups(model: Estimates, models: Sequence[Estimates]) -> Estimates:
    """The groups' effects follow Rubin's rules too, and the variances between groups are means."""
    assert model.groups
    assert model.equation.effects
    each = [own.groups for own in models if own.groups]
    groups = replace(
        model.groups,
        covariances=[np.mean(own, axis=0) for own in zip(*(own.covariances for own in each), strict=True)],
        row_variance=float(np.mean([own.row_variance for own in each])),
        within_r_squared=np.nan,
        row_variances=None,
    )
    values = np.mean([own.equation.effects.values for own in models if own.equation.effects], axis=0)
    within = np.mean([own.lazy["effect_errors"] ** 2 for own in models], axis=0)
    between = np.var([reported_effects(own) for own in models], axis=0, ddof=1)
    model.lazy.offer("effect_errors", partial(np.sqrt, within + (1 + 1 / len(models)) * between))
    equation = replace(model.equation, effects=replace(model.equation.effects, values=values))
    return replace(model, equation=equation, groups=groups)


def _check_alone(model: Estimates, number: int) -> None:
    require_tests(model)
    is_pooled = isinstance(model.degrees_of_freedom, BarnardRubin)
    if model.covariance is None or is_pooled or not model.df_residual > 0:
        raise KaikiError(
            "Model {number} cannot be pooled: it must be fitted to one data set, and have standard errors.",
            number=number,
        )
    if is_separated(model):
        raise KaikiError(
            "Model {number} has infinite estimates, which have no mean. See its notes, and change the model "
            "in every fit.",
            number=number,
        )


def _check_alike(first: Estimates, model: Estimates, number: int) -> None:
    """A coefficient must mean the same in every fit, which its name alone does not show."""
    if _call(model) != _call(first) or model.spec.likelihood.differs_in(first.spec.likelihood):
        raise KaikiError("Models 1 and {number} differ in their formula, family or options.", number=number)
    levels, theirs = _levels(first), _levels(model)
    if unlike := [name for name in levels | theirs if levels.get(name) != theirs.get(name)]:
        raise KaikiError(
            "Models 1 and {number} differ in the levels of {names}. Give them the same levels in the same "
            "order: merge rare ones, and give cut() its breaks.",
            number=number,
            names=unlike,
        )
    design = first.design
    pairs = zip(design.groupings, model.design.groupings, strict=True)
    if unlike := [ours.label for ours, theirs in pairs if ours.names != theirs.names]:
        raise KaikiError(
            "Models 1 and {number} differ in the groups of {names}, whose effects then have no mean. "
            "Fit them all on the groups that they share.",
            number=number,
            names=unlike,
        )
    calls = learners([*design.nodes, *([design.response] if design.response else [])])
    if unlike := [
        c.text for c in calls if not _is_same(design.learned[c.text], model.design.learned[c.text])
    ]:
        raise KaikiError(
            "Models 1 and {number} learned {names} from different values, so their coefficients do not mean "
            "the same. Write the numbers into the formula, as in {examples}.",
            number=number,
            names=unlike,
            examples=[
                "ns(x, knots = c(3, 6), Boundary.knots = c(0, 9))",
                "poly(x, 2, raw = TRUE)",
                "scale(x, 5, 2)",
            ],
        )
    if model.names != first.names:
        raise KaikiError(
            'θ is infinite in only one of models 1 and {number}. Use family="poisson", or give θ, '
            "in every fit.",
            number=number,
        )
    if unlike := [first.names[place] for place in sorted(first.equation.shown.keys() ^ model.equation.shown)]:
        raise KaikiError(
            "Only one of models 1 and {number} has an estimate for {names}. Merge sparse levels, "
            "or leave the "
            "term out of every fit.",
            number=number,
            names=unlike,
        )


def _call(model: Estimates) -> tuple[Any, ...]:
    """What was asked for, however it was spelled."""
    spec, designs = model.spec, model.equation.designs
    columns = [
        ([d.term_label(t) for t in d.terms], d.intercept, [o.text for o in d.offsets]) for d in designs
    ]
    groups = [(own.label, [term.names for term in own.terms]) for own in model.design.groupings]
    options = type(spec.penalty), spec.roles, spec.vcov, spec.lags, spec.method
    return model.design.response_label, columns, groups, model.design.absorbs, options


def _levels(model: Estimates) -> dict[str, Any]:
    design = model.design
    declared = {column: design.learned.get(levels_key(column)) for column in design.kinds}
    factors = {variable.label: variable.levels.names for variable in design.variables if variable.levels}
    return declared | factors | {design.response_label: model.outcomes}


def _is_same(first: Any, second: Any) -> bool:
    """Of what a function has learned, but for the rounding that another order of the rows brings."""
    ours, theirs = _leaves(first), _leaves(second)
    slack = 1e-12 * max((abs(own) for own in ours if isinstance(own, float) and np.isfinite(own)), default=0)
    return len(ours) == len(theirs) and all(
        a == b or (isinstance(a, float) and isinstance(b, float) and abs(a - b) <= slack)
        for a, b in zip(ours, theirs, strict=True)
    )


def _leaves(state: Any) -> list[Any]:
    parts = sorted(state.items()) if isinstance(state, dict) else state
    return [leaf for part in parts for leaf in _leaves(part)] if isinstance(parts, list | tuple) else [state]


def _recentred(source: Equation, target: Equation, values: Array) -> Array:
    """Parameters, along the first axis, for the target's shifts: each intercept gains (s₁ - s₀)′b."""
    values = values.copy()
    for formula, span in zip(source.likelihood.formulas, source.predictors.spans, strict=False):
        old, new = (own.shifts[formula] for own in (source, target))
        if old is not None or new is not None:
            values[span.start] += (
                np.subtract(0 if new is None else new, 0 if old is None else old) @ values[span]
            )
    return values


def _share(covariance: Covariance, count: int) -> Covariance:
    noise = None if covariance.noise is None else covariance.noise / np.sqrt(count)
    return replace(covariance.times(1 / count), noise=noise)


def _sum(first: Covariance, second: Covariance) -> Covariance:
    """Once the factor is wider than high, F′ = QR leaves R′ with the core Q′CQ."""
    total, noises = (
        signed_sum((first, second), (1, 1)),
        [own.noise for own in (first, second) if own.noise is not None],
    )
    factor, core = total.factor, total.core
    if factor.shape[1] > len(factor):
        rotation, upper = np.linalg.qr(factor.T)
        factor, core = upper.T, None if core is None else rotation.T @ core @ rotation
    return replace(total, factor=factor, core=core, noise=reduce(np.hypot, noises) if noises else None)


def _likelihood(models: Sequence[Estimates]) -> Likelihood:
    """A θ that each fit holds at its own estimate is pooled through 1/θ, which is finite."""
    first = models[0]
    if not first.held:
        return first.likelihood
    inverse = np.mean([1 / model.theta for model in models])
    return first.spec.likelihood.holding(-np.log([inverse] if inverse else []))


def _notes(models: Sequence[Estimates]) -> tuple[Note, ...]:
    """What holds for every fit, and the first of each kind of warning that any has."""
    message = Message(
        "Pooled from {count} imputations by Rubin's rules. "
        "Each test has its own Barnard–Rubin degrees of freedom.",
        count=len(models),
    )
    shared = [note for note in models[0].notes if all(note in model.notes for model in models)]
    codes = {note.code for note in shared}
    others = {
        n.code: n for model in reversed(models) for n in model.notes if n.warning and n.code not in codes
    }
    return (Note("pooled", message), *shared, *others.values())
