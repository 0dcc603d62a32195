"""From a model to its record."""

from typing import Any

import numpy as np

from kaiki.design.design import Design, Variable
from kaiki.estimation.degrees_of_freedom import BarnardRubin
from kaiki.estimation.groups.records import GroupEstimates, Satterthwaite
from kaiki.estimation.records import Equation, Estimates
from kaiki.formula.evaluate import Learned
from kaiki.likelihoods.choose import TWO_PARTS
from kaiki.likelihoods.family import Family
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.null_space import Direction
from kaiki.saved import schema
from kaiki.saved.privacy import without_lumped_levels
from kaiki.saved.sentences import sentence_record

_LABEL_TYPES = {"O": "object", "b": "bool", "i": "int64", "u": "uint64", "f": "float64"}


def model_record(model: Estimates, pandas: bool) -> schema.ModelRecord:
    """`pandas` is whether its tables are pandas frames."""
    spec, equation, lazy = model.spec, model.equation, model.lazy.compute()
    learned, notes = without_lumped_levels(model.design, model.notes)
    record: schema.ModelRecord = {
        "formula": spec.formula,
        "family": _family(model.likelihood),
        "link": {
            "name": model.likelihood.link.name,
            "own": not isinstance(model.likelihood.options["link"], str),
        },
        "coefficients": {
            "names": [model.names[place] for place in equation.listed],
            "estimates": _plain(equation.estimates[equation.listed]),
            "errors": _plain(model.standard_errors[equation.listed]),
        },
        "numbers": {
            "nobs": _plain(model.nobs),
            "rank": _plain(model.rank),
            "deviance": _plain(model.deviance),
            "null_deviance": _plain(lazy["null_deviance"]),
            "pearson": _plain(model.pearson),
            "dispersion": _plain(model.dispersion),
            "loglik": _plain(lazy["loglik"]),
            "theta_se": _plain(lazy["theta_se"]),
            "wald_overall": _plain(lazy["wald_overall"]),
            "residual_quartiles": _plain(lazy["residual_quartiles"]),
        },
        "spec": {
            "method": spec.penalty.name if spec.penalty else spec.method or "ml",
            "vcov": spec.vcov,
            "weights": spec.roles.weights,
            "frequency": spec.roles.frequency,
            "cluster": spec.roles.cluster,
            "theta_estimated": model.spec.likelihood.edge is not None,
        },
        "data": {
            "input_rows": model.input_rows,
            "rows": model.rows,
            "clusters": model.clusters,
            "outcomes": _plain(model.outcomes),
            "pandas": pandas,
        },
        "notes": [
            {"code": note.code, "warning": note.warning, **sentence_record(note.message, _plain)}
            for note in notes
        ],
        "design": _design(equation, learned),
        "equation": {
            "centred": _plain(equation.centred),
            "shown": list(equation.shown),
            "shown_as": _plain(list(equation.shown.values())),
            "limits": [_direction(direction) for direction in equation.limits],
            "undetermined": _direction(equation.undetermined) if equation.undetermined else None,
        },
        "covariance": _covariance(model.covariance) if model.covariance else None,
    }
    optional = {
        "where": spec.where,
        "second_cluster": spec.roles.second_cluster,
        "time": spec.roles.time,
        "lags": spec.lags,
    }
    record["spec"].update(_plain({key: value for key, value in optional.items() if value is not None}))
    if path := model.path:
        record["penalty"] = {
            "arguments": _plain(vars(spec.penalty)),
            "strength": path.strength,
            "strengths": _plain(path.strengths),
            "nonzero": _plain(path.nonzero),
            "cv_deviance": _plain(path.cv_deviance),
            "cv_error": _plain(path.cv_error),
            "folds": path.folds,
        }
    if model.groups:
        record["groups"] = _groups(model, model.groups)
    if model.ranges:
        record["data"]["ranges"] = _plain(model.ranges.limits)
    if isinstance(rule := model.degrees_of_freedom, BarnardRubin):
        between = _covariance(rule.between)
        record["imputations"] = {
            "count": rule.imputations,
            "complete_df": _plain(rule.complete),
            "between": between,
        }
    return record


def _groups(model: Estimates, groups: GroupEstimates) -> schema.GroupsRecord:
    """The groups' names and effects, but none of their sums."""
    assert model.equation.effects
    layout, rule = groups.layout, model.degrees_of_freedom
    effects, errors = layout.parts(model.equation.effects.values), layout.parts(model.lazy["effect_errors"])
    return {
        "groupings": [
            {
                "factors": [_variable(Variable(*pair)) for pair in zip(own.factors, own.levels, strict=True)],
                "terms": [_part(term, None) for term in own.terms],
                "place": own.place,
                "cells": _plain(own.cells),
                "effects": _plain(effects[k].ravel()),
                "errors": _plain(errors[k].ravel()),
            }
            for k, own in enumerate(layout.groupings)
        ],
        "absorbed_rank": _plain(groups.absorbed_rank),
        "within_r_squared": _plain(groups.within_r_squared),
        "covariances": _plain(groups.covariances),
        "ranks": groups.ranks,
        "parameters": groups.parameters,
        "row_variance": _plain(groups.row_variance),
        "satterthwaite": _plain(rule.sensitivities) if isinstance(rule, Satterthwaite) else None,
    }


def _family(likelihood: Likelihood) -> schema.FamilyRecord:
    family = likelihood.options["family"]
    record: Any = {"name": likelihood.name, "own": isinstance(family, Family) and not family.is_built_in}
    if isinstance(family, Family) and family.is_built_in:
        record |= _plain(family.settings)
    record |= {option: text for option, text in likelihood.options.items() if option in TWO_PARTS}
    if likelihood.categories:
        record["categories"] = _plain(likelihood.categories)
    result: schema.FamilyRecord = record
    return result


def _design(equation: Equation, learned: Learned) -> schema.DesignRecord:
    design = equation.design
    return {
        "response": design.response.text if design.response else None,
        "variables": [_variable(variable) for variable in design.variables],
        "kinds": _plain(list(design.kinds.items())),
        "learned": _plain(learned),
        "parts": [_part(*own) for own in zip(equation.designs, equation.shifts, strict=True)],
    }


def _variable(variable: Variable) -> schema.VariableRecord:
    record: schema.VariableRecord = {"text": variable.node.text, "width": variable.width, "levels": None}
    if levels := variable.levels:
        kind = _LABEL_TYPES[levels.labels.dtype.kind]
        record["levels"] = {
            "labels": _plain(levels.labels),
            "type": kind,
            "open_baseline": levels.open_baseline,
        }
    return record


def _part(design: Design, shift: Any) -> schema.PartRecord:
    return {
        "terms": [{"variables": list(t.variables), "contrasted": sorted(t.contrasted)} for t in design.terms],
        "intercept": design.intercept,
        "offsets": [node.text for node in design.offsets],
        "shift": _plain(shift),
    }


def _direction(direction: Direction) -> schema.DirectionRecord:
    return {
        "vector": _plain(direction.vector),
        "noise": float(direction.noise),
        "least": float(direction.least),
    }


def _covariance(covariance: Covariance) -> schema.CovarianceRecord:
    return {
        "factor": _plain(covariance.factor),
        "diagonal": _plain(covariance.diagonal),
        "core": _plain(covariance.core),
        "partial": covariance.partial,
        "noise": _plain(covariance.noise),
    }


def _plain(value: Any) -> Any:
    """Numbers and arrays as strict JSON has them."""
    if isinstance(value, np.ndarray):
        return (
            value.tolist() if value.dtype.kind != "f" or np.isfinite(value).all() else _plain(value.tolist())
        )
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) is str else _plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return str(value) if isinstance(value, float) and not np.isfinite(value) else value
