"""From a record to its model."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design, Term, Variable
from kaiki.design.frames import Roles
from kaiki.design.group_effects import GroupEffects, GroupLayout
from kaiki.design.groupings import Grouping
from kaiki.design.levels import Levels
from kaiki.design.ranges import FittedRanges
from kaiki.errors import KaikiError
from kaiki.estimation.degrees_of_freedom import BarnardRubin
from kaiki.estimation.groups.records import GroupEstimates, Satterthwaite
from kaiki.estimation.penalties import PENALTIES, Penalty
from kaiki.estimation.records import Equation, Estimates, Lazy
from kaiki.estimation.shrinkage.elastic_net import ElasticNet
from kaiki.estimation.shrinkage.records import PenaltyPath
from kaiki.estimation.spec import Spec
from kaiki.formula.parser import parse_expression
from kaiki.formula.syntax import Node
from kaiki.formula.terms import resolve, resolve_response
from kaiki.likelihoods.choose import TWO_PARTS, choose_likelihood
from kaiki.likelihoods.continuous import Tweedie
from kaiki.likelihoods.counts import NegativeBinomial
from kaiki.likelihoods.family import Family
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.links import Link
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.null_space import Direction
from kaiki.notes import Note
from kaiki.saved import schema
from kaiki.saved.sentences import message_of


def require_own_objects(record: schema.ModelRecord, family: Family | None, link: Link | None) -> None:
    """Refuse to go on without the user's own family or link, if the model has one."""
    for part, saved, given in (("family", record["family"], family), ("link", record["link"], link)):
        if saved["own"] and getattr(given, "name", None) != saved["name"]:
            raise KaikiError(
                'This model uses a {part} of your own, "{name}", and a saved model holds no code. '
                "Pass it again: load(path, {part}=...).",
                part=part,
                name=saved["name"],
            )


def estimates_of(record: schema.ModelRecord, family: Family | None, link: Link | None) -> Estimates:
    """`family` and `link` stand in for those that the record marks as the user's own."""
    numbers, data, likelihood = record["numbers"], record["data"], _likelihood(record, family, link)
    lazy = {
        "null_deviance": float(numbers["null_deviance"]),
        "loglik": float(numbers["loglik"]),
        "theta_se": float(numbers["theta_se"]),
        "wald_overall": float(numbers["wald_overall"]),
        "residual_quartiles": numbers["residual_quartiles"],
    }
    equation = _equation(record, likelihood)
    model = Estimates(
        _spec(record, likelihood),
        equation,
        _covariance(record["covariance"], len(equation.centred)) if record["covariance"] else None,
        tuple(Note(note["code"], message_of(note), note["warning"]) for note in record["notes"]),
        Lazy(lazy),
        nobs=_count(numbers["nobs"]),
        rank=_count(numbers["rank"]),
        deviance=float(numbers["deviance"]),
        pearson=float(numbers["pearson"]),
        dispersion=float(numbers["dispersion"]),
        degrees_of_freedom=_imputations(record, len(equation.centred)),
        path=_path(record["penalty"]) if "penalty" in record else None,
        input_rows=data["input_rows"],
        rows=data["rows"],
        clusters=data["clusters"],
        outcomes=tuple(data["outcomes"]) if data["outcomes"] else None,
        ranges=_ranges(data["ranges"]) if "ranges" in data else None,
    )
    return _with_groups(model, record["groups"]) if "groups" in record else model


def _with_groups(model: Estimates, record: schema.GroupsRecord) -> Estimates:
    groupings = tuple(_grouping(model.design, own) for own in record["groupings"])
    layout, design = (
        GroupLayout(groupings),
        replace(model.design, groupings=groupings, absorbs=not record["parameters"]),
    )
    values = np.array([value for own in record["groupings"] for value in own["effects"]], float).reshape(
        layout.size
    )
    errors = np.array([value for own in record["groupings"] for value in own["errors"]], float).reshape(
        layout.size
    )
    model.lazy.offer("effect_errors", errors.copy)
    groups = GroupEstimates(
        layout,
        [np.array(own, float) for own in record["covariances"]],
        record["ranks"],
        record["parameters"],
        float(record["row_variance"]),
        record["absorbed_rank"],
        float(record["within_r_squared"]),
    )
    sensitivities = _floats(record["satterthwaite"])
    return replace(
        model,
        equation=replace(model.equation, designs=(design,), effects=GroupEffects(layout, values)),
        groups=groups,
        degrees_of_freedom=model.degrees_of_freedom
        if sensitivities is None
        else Satterthwaite(sensitivities.copy),
    )


def _grouping(design: Design, record: schema.GroupingRecord) -> Grouping:
    factors = list(map(_variable, record["factors"]))
    terms = (
        replace(design, terms=_terms(own), offsets=(), intercept=own["intercept"], is_side=True)
        for own in record["terms"]
    )
    return Grouping(
        tuple(own.node for own in factors),
        tuple(own.levels for own in factors if own.levels),
        tuple(terms),
        record["place"],
        None if record["cells"] is None else np.array(record["cells"], np.int64),
    )


def _terms(part: schema.PartRecord) -> tuple[Term, ...]:
    return tuple(Term(tuple(term["variables"]), frozenset(term["contrasted"])) for term in part["terms"])


def _path(record: schema.PenaltyRecord) -> PenaltyPath:
    strengths, deviance, error = np.array(
        [record["strengths"], record["cv_deviance"], record["cv_error"]], float
    )
    return PenaltyPath(
        record["strength"], strengths, np.array(record["nonzero"]), deviance, error, record["folds"]
    )


def _ranges(saved: dict[str, list[float]]) -> FittedRanges:
    return FittedRanges({name: (float(low), float(high)) for name, (low, high) in saved.items()})


def _likelihood(record: schema.ModelRecord, family: Family | None, link: Link | None) -> Likelihood:
    saved = record["family"]
    chosen: object = family if saved["own"] else saved["name"]
    if "theta" in saved:
        chosen = NegativeBinomial(float(saved["theta"]))
    elif "power" in saved:
        chosen = Tweedie(float(saved["power"]))
    likelihood = choose_likelihood(
        chosen, link if record["link"]["own"] else record["link"]["name"], **_second(saved)
    )
    return likelihood.with_categories(saved.get("categories", ()))


def _second(saved: schema.FamilyRecord) -> dict[str, Any]:
    return {option: text for option, text in saved.items() if option in TWO_PARTS}


def _spec(record: schema.ModelRecord, likelihood: Likelihood) -> Spec:
    spec = record["spec"]
    if spec["theta_estimated"]:
        likelihood = choose_likelihood(likelihood.name, likelihood.link, **_second(record["family"]))
    roles = Roles(
        spec["weights"], spec["frequency"], spec["cluster"], spec.get("second_cluster"), spec.get("time")
    )
    penalty: Penalty | None = None
    if "penalty" in record:
        penalty = ElasticNet(**record["penalty"]["arguments"])
    elif spec["method"] not in ("ml", "reml"):
        penalty = PENALTIES[spec["method"]]
    is_linear_mixed = "groups" in record and record["groups"]["satterthwaite"] is not None
    return Spec(
        record["formula"],
        likelihood,
        penalty,
        roles,
        spec["vcov"],
        where=spec.get("where"),
        lags=spec.get("lags"),
        method=spec["method"] if is_linear_mixed else None,
    )


def _equation(record: schema.ModelRecord, likelihood: Likelihood) -> Equation:
    own = record["equation"]
    equation = Equation(
        _designs(record["formula"], record["design"]),
        likelihood,
        np.array(own["centred"], dtype=float),
        tuple(_floats(part["shift"]) for part in record["design"]["parts"]),
        dict(zip(own["shown"], map(float, own["shown_as"]), strict=True)),
        tuple(map(_direction, own["limits"])),
        _direction(own["undetermined"]) if own["undetermined"] else None,
    )
    if len(equation.centred) != len(equation.names):
        raise ValueError("the coefficients do not fit the design")
    return equation


def _designs(formula: str, record: schema.DesignRecord) -> tuple[Design, ...]:
    text, variables = record["response"], tuple(map(_variable, record["variables"]))
    response = resolve_response(parse_expression(text), None, text) if text else None
    return tuple(
        Design(
            formula,
            response,
            variables,
            _terms(part),
            tuple(map(_node, part["offsets"])),
            part["intercept"],
            record["learned"],
            dict(record["kinds"]),
            is_side=place > 0,
        )
        for place, part in enumerate(record["parts"])
    )


def _variable(record: schema.VariableRecord) -> Variable:
    own = record["levels"]
    levels = Levels(np.array(own["labels"], dtype=own["type"]), own["open_baseline"]) if own else None
    return Variable(_node(record["text"]), levels, record["width"])


@lru_cache(maxsize=256)
def _node(text: str) -> Node:
    return resolve(parse_expression(text), None, text)


def _direction(record: schema.DirectionRecord) -> Direction:
    return Direction(np.array(record["vector"], dtype=float), record["noise"], record["least"])


def _covariance(record: schema.CovarianceRecord, width: int) -> Covariance:
    factor = np.array(record["factor"], dtype=float, ndmin=2)[:width]
    return Covariance(
        factor,
        _floats(record["diagonal"]),
        _floats(record["core"]),
        record["partial"],
        _floats(record["noise"]),
    )


def _imputations(record: schema.ModelRecord, width: int) -> BarnardRubin | None:
    own = record.get("imputations")
    return (
        BarnardRubin(_covariance(own["between"], width), own["count"], float(own["complete_df"]))
        if own
        else None
    )


def _floats(values: Any) -> Array | None:
    return None if values is None else np.array(values, dtype=float)


def _count(value: schema.Number) -> float:
    return float(value) if isinstance(value, str) else value
