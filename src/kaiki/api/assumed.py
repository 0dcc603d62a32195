"""A model from given coefficients."""

from collections.abc import Mapping, Sequence, Sized

import numpy as np

from kaiki.data.table import BOOLEAN_LABELS, Array, Kind, label_text
from kaiki.design.design import INTERCEPT, Design, Variable, code_terms
from kaiki.design.levels import Levels
from kaiki.errors import KaikiError
from kaiki.estimation.records import Equation, Estimates, Lazy
from kaiki.estimation.spec import Spec
from kaiki.formula.evaluate import argument, learners
from kaiki.formula.syntax import Call, Constant, Name, Node, columns_in, label, plain_column, walk
from kaiki.formula.terms import bind_formula
from kaiki.likelihoods.choose import choose_likelihood
from kaiki.likelihoods.family import Family
from kaiki.likelihoods.links import Link

_UNKNOWN = {
    "null_deviance": np.nan,
    "loglik": np.nan,
    "theta_se": np.nan,
    "residual_quartiles": None,
    "wald_overall": np.nan,
}
_TESTS = ("==", "!=", "<", "<=", ">", ">=", "&", "|", "!", "%in%", "xor", "is.na", "as.logical")


def assumed_estimates(
    text: str,
    coef: Mapping[str, float] | Sequence[float],
    family: str | Family,
    link: str | Link | None,
    dispersion: float | None,
    reference: Mapping[str, object],
) -> Estimates:
    """The estimates of an equation that was not fitted here. Factors' levels are read from the names."""
    formula, likelihood = bind_formula(text, None), choose_likelihood(family, link)
    if likelihood.models_categories:
        raise KaikiError(
            "A given equation cannot have the {family} family, whose categories come from data.",
            family=likelihood.name,
        )
    if likelihood.edge:
        raise KaikiError("Give the negative binomial's theta: family=kk.NegativeBinomial(theta).")
    if calls := learners([*formula.variables, *formula.offsets]):
        raise KaikiError(
            "{text} depends on data that a given equation does not have. Write the numbers out inside I().",
            text=calls[0].text,
        )
    if dispersion is not None and not (
        isinstance(dispersion, int | float | np.number) and float(dispersion) >= 0
    ):
        raise KaikiError("The dispersion must be a number of 0 or more, not {value}.", value=dispersion)
    if not likelihood.has_dispersion and dispersion not in (None, 1):
        raise KaikiError("The {family} family's dispersion is 1.", family=likelihood.name)
    if not isinstance(coef, Sized) or isinstance(coef, str):
        raise KaikiError("Give the coefficients as a dict by name, or as a list.")
    if isinstance(coef, Mapping) or hasattr(coef, "items"):
        coef = {
            INTERCEPT if name == "Intercept" and Name(name) not in formula.variables else name: v
            for name, v in coef.items()
        }
    given = list(coef) if isinstance(coef, Mapping) else []
    variables = [_variable(node, given, reference) for node in formula.variables]
    if (
        not formula.intercept
        and (first := next((p for t in formula.terms for p in t if variables[p].levels), None)) is not None
    ):
        variables[first] = _variable(formula.variables[first], given, reference, has_baseline=False)
    terms = code_terms(formula.terms, variables, formula.intercept)
    kinds: dict[str, Kind] = dict.fromkeys(formula.predictor_columns, "number")
    # Any value can be made text, and is.na() asks only whether there is one.
    valued = columns_in(*formula.offsets, *(node for node in formula.variables if not _asks_presence(node)))
    kinds |= dict.fromkeys(kinds.keys() - set(valued), "text")
    kinds |= _kinds(variables)
    design = Design(
        text, formula.response, tuple(variables), terms, formula.offsets, formula.intercept, {}, kinds
    ).with_forms({})
    scale = (np.nan if dispersion is None else float(dispersion)) if likelihood.has_dispersion else 1.0
    return Estimates(
        Spec(text, likelihood, reference=reference),
        Equation((design,), likelihood, _in_order(coef, design.names)),
        None,
        (),
        Lazy(_UNKNOWN),
        dispersion=scale,
    )


def _variable(
    node: Node, names: list[str], reference: Mapping[str, object], has_baseline: bool = True
) -> Variable:
    prefix = f"{label(node)}["
    parts = (part if part.endswith("]") else f"{part}]" for name in names for part in _parts(name, prefix))
    levels = list(dict.fromkeys(part[:-1] for part in parts))
    inner = node.arguments[0] if isinstance(node, Call) and node.function in ("I", "(") else node
    if levels in (["TRUE"], ["FALSE", "TRUE"]) or (isinstance(inner, Call) and inner.function in _TESTS):
        return Variable(node, Levels(BOOLEAN_LABELS))
    if not levels:
        return Variable(node)
    named = [label_text(reference[key]) for key in (label(node), *columns_in(node)) if key in reference]
    if (
        isinstance(node, Call)
        and node.function == "relevel"
        and isinstance(ref := argument(node, "ref"), Constant)
    ):
        named += [ref.value] if isinstance(ref.value, str) else []
    baseline = (named[:1] or ["(baseline)"]) if has_baseline else []
    labels = np.array(list(dict.fromkeys(baseline + levels)), dtype=object)
    return Variable(node, Levels(labels, open_baseline=has_baseline and not named))


def _asks_presence(node: Node) -> bool:
    while isinstance(node, Call) and node.function in ("I", "(", "!"):
        node = node.arguments[0]
    return isinstance(node, Call) and node.function == "is.na" and isinstance(node.arguments[0], Name)


def _parts(name: str, prefix: str) -> list[str]:
    """What follows `prefix` in a coefficient's name, up to the next variable of an interaction."""
    return [part.split("]:")[0] for part in f":{name}".split(f":{prefix}")[1:]]


def _kinds(variables: list[Variable]) -> dict[str, Kind]:
    """The columns that are not numbers: factors themselves, and those compared with a string."""
    kinds: dict[str, Kind] = {}
    for variable in variables:
        node = variable.node
        if variable.levels and (column := plain_column(node)) is not None:
            if variable.levels.labels.dtype == object:
                kinds[column] = "text"
            elif isinstance(node, Name):
                kinds[column] = "boolean"
        for call in (
            part for part in walk(node) if isinstance(part, Call) and part.function in ("==", "!=", "%in%")
        ):
            if any(isinstance(part, Constant) and isinstance(part.value, str) for part in walk(call)):
                kinds |= {side.name: "text" for side in call.arguments if isinstance(side, Name)}
    return kinds


def _in_order(coef: Mapping[str, float] | Sequence[float], names: list[str]) -> Array:
    if len(coef) != len(names) or (isinstance(coef, Mapping) and set(coef) != set(names)):
        raise KaikiError(
            "The formula needs these coefficients: {names}. Given: {given}.", names=names, given=list(coef)
        )
    values = [coef[name] for name in names] if isinstance(coef, Mapping) else list(coef)
    for name, value in zip(names, values, strict=True):
        if not isinstance(value, int | float | np.number) or not np.isfinite(float(value)):
            raise KaikiError(
                "The coefficient of {name} must be a finite number, not {value}.", name=name, value=value
            )
    return np.array(values, dtype=float)
