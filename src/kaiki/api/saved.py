"""The saved format: JSON with a version and a checksum, and with no data rows and no code.

Every later release must open what this one writes, so a change here needs a new version and a migration.
"""

import hashlib
import json
import os
from dataclasses import asdict
from numbers import Integral, Real
from pathlib import Path
from typing import Any, cast

import numpy as np

from kaiki.data.table import Array
from kaiki.design.design import Design, Term, Variable
from kaiki.design.frames import Roles
from kaiki.design.levels import Levels
from kaiki.errors import KaikiError
from kaiki.estimation.penalties import PENALTIES
from kaiki.estimation.records import Equation, Estimates, Lazy
from kaiki.estimation.spec import Spec
from kaiki.files.output import atomic_write
from kaiki.formula.parser import parse_expression
from kaiki.formula.syntax import Node
from kaiki.formula.terms import resolve, resolve_response
from kaiki.likelihoods.choose import choose_likelihood
from kaiki.likelihoods.continuous import Tweedie
from kaiki.likelihoods.counts import NegativeBinomial
from kaiki.likelihoods.family import Family
from kaiki.likelihoods.glm import GLM
from kaiki.likelihoods.likelihood import Likelihood
from kaiki.likelihoods.links import LINKS, Link
from kaiki.linalg.covariance import Covariance
from kaiki.linalg.null_space import Direction
from kaiki.messages import LONGEST_LIST, Message
from kaiki.notes import Note

FORMAT = "kaiki-model"
VERSION = 1

_NUMBERS = ("nobs", "rank", "deviance", "pearson", "dispersion")
_LABEL_TYPES = {"O": "object", "b": "bool", "i": "int64", "u": "uint64", "f": "float64"}


def write_model(model: Estimates, pandas: bool, path: str | os.PathLike[str]) -> None:
    """Write one line for each part of the model, and replace `path` only when all is written."""
    equation, covariance = model.equation, model.covariance
    parts = {
        "formula": model.design.formula,
        "family": _family_record(cast(GLM, equation.likelihood).family),
        "link": {
            "name": equation.likelihood.link.name,
            "own": LINKS.get(equation.likelihood.link.name) is not equation.likelihood.link,
        },
        "coefficients": {
            "names": model.design.names,
            "estimates": equation.estimates,
            "errors": model.standard_errors,
        },
        "numbers": {name: getattr(model, name) for name in _NUMBERS} | model.lazy.compute(),
        "setup": {
            "roles": asdict(model.spec.roles),
            "method": model.spec.penalty.name if model.spec.penalty else "ml",
            "vcov": model.spec.vcov,
            "clusters": model.clusters,
            "outcomes": model.outcomes,
            "theta_estimated": bool(model.held),
            "input_rows": model.input_rows,
            "rows": model.rows,
            "pandas": pandas,
        },
        "notes": [
            {"code": n.code, "warning": n.warning, "message": _message_record(n.message)} for n in model.notes
        ],
        "design": _design_record(model.design),
        "equation": {
            "centred": equation.centred,
            "shift": equation.shifts[0],
            "shown": list(equation.shown),
            "limits": [vars(direction) for direction in equation.limits],
            "undetermined": equation.undetermined and vars(equation.undetermined),
        },
        "covariance": covariance and vars(covariance),
    }
    lines = {name: _dump(_plain(part)) for name, part in parts.items()}
    head = {"format": _dump(FORMAT), "version": _dump(VERSION), "checksum": _dump(_checksum(lines))}
    text = "{\n" + ",\n".join(f'"{name}": {line}' for name, line in (head | lines).items()) + "\n}\n"
    with atomic_write(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def read_model(
    path: str | os.PathLike[str], family: Family | None, link: Link | None
) -> tuple[Estimates, bool]:
    """A saved model, and whether its tables are to be pandas."""
    parts = _read_parts(path)
    likelihood = _pairing(parts, family, link)
    try:
        return _estimates(parts, likelihood), bool(parts["setup"]["pandas"])
    except (LookupError, TypeError, ValueError, AttributeError):
        raise _damaged(path) from None


def _read_parts(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            start = file.read(200)  # a data file that is given by mistake may be huge
            parts = json.loads(start + file.read()) if b"{" in start[:8] else None
    except OSError as error:
        raise KaikiError(
            "Cannot read the model {path}: {reason}.", path=os.fspath(path), reason=error.strerror
        ) from None
    except (ValueError, RecursionError):
        raise _damaged(path) from None
    if (
        not isinstance(parts, dict)
        or parts.pop("format", None) != FORMAT
        or type(parts.get("version")) is not int
    ):
        raise _damaged(path)
    if (version := parts.pop("version")) > VERSION:
        raise KaikiError(
            "{path} has format version {version}, which is newer than this Kaiki reads ({known}). "
            "Upgrade Kaiki.",
            path=os.fspath(path),
            version=version,
            known=VERSION,
        )
    try:
        intact = version == VERSION and parts.pop("checksum", None) == _checksum(
            {k: _dump(v) for k, v in parts.items()}
        )
    except ValueError:
        intact = False
    if not intact:
        raise _damaged(path)
    return parts


def _damaged(path: str | os.PathLike[str]) -> KaikiError:
    return KaikiError(
        "{path} is not a saved Kaiki model, or it is damaged or was edited. Save the model again.",
        path=os.fspath(path),
    )


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, sort_keys=True)


def _checksum(lines: dict[str, str]) -> str:
    return hashlib.sha256(
        "\n".join(lines[name] for name in sorted(lines)).encode("utf-8", "backslashreplace")
    ).hexdigest()


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN or infinity, so those are written as the strings "nan", "inf" and "-inf"."""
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


def _floats(values: Any) -> Array | None:
    return None if values is None else np.array(values, dtype=float)


def _family_record(family: Family) -> dict[str, Any]:
    if type(family) is NegativeBinomial:
        return {"name": family.name, "own": False, "theta": family.theta}
    if type(family) is Tweedie:
        return {"name": family.name, "own": False, "power": family.power}
    return {"name": family.name, "own": not family.is_built_in}


def _pairing(parts: dict[str, Any], family: Family | None, link: Link | None) -> Likelihood:
    for part, given in (("family", family), ("link", link)):
        if parts[part]["own"] and getattr(given, "name", None) != parts[part]["name"]:
            raise KaikiError(
                'This model uses a {part} of your own, "{name}", and a saved model holds no code. '
                "Pass it again: load(path, {part}=...).",
                part=part,
                name=parts[part]["name"],
            )
    saved = parts["family"]
    known = (
        NegativeBinomial(float(saved["theta"]))
        if "theta" in saved
        else Tweedie(saved["power"])
        if "power" in saved
        else saved["name"]
    )
    return choose_likelihood(
        family if family and saved["own"] else known, link if parts["link"]["own"] else parts["link"]["name"]
    )


def _design_record(design: Design) -> dict[str, Any]:
    def levels(own: Levels) -> dict[str, Any]:
        return {
            "labels": own.labels,
            "type": _LABEL_TYPES[own.labels.dtype.kind],
            "open_baseline": own.open_baseline,
        }

    return {
        "response": design.response and design.response.text,
        "variables": [
            {"text": v.node.text, "width": v.width, "levels": v.levels and levels(v.levels)}
            for v in design.variables
        ],
        "terms": [
            {"variables": term.variables, "contrasted": sorted(term.contrasted)} for term in design.terms
        ],
        "offsets": [node.text for node in design.offsets],
        "intercept": design.intercept,
        "learned": design.learned,
        "kinds": list(design.kinds.items()),
    }


def _design(formula: str, record: dict[str, Any]) -> Design:
    def node(text: str) -> Node:
        return resolve(parse_expression(text), None, text)

    def levels(own: dict[str, Any]) -> Levels:
        return Levels(np.array(own["labels"], dtype=own["type"]), own["open_baseline"])

    response = record["response"]
    return Design(
        formula,
        response and resolve_response(parse_expression(response), None, response),
        tuple(
            Variable(node(v["text"]), v["levels"] and levels(v["levels"]), v["width"])
            for v in record["variables"]
        ),
        tuple(Term(tuple(term["variables"]), frozenset(term["contrasted"])) for term in record["terms"]),
        tuple(map(node, record["offsets"])),
        record["intercept"],
        record["learned"],
        dict(record["kinds"]),
    )


def _estimates(parts: dict[str, Any], likelihood: Likelihood) -> Estimates:
    def direction(record: dict[str, Any]) -> Direction:
        return Direction(np.array(record["vector"], dtype=float), record["noise"], record["least"])

    design, own, spread = _design(parts["formula"], parts["design"]), parts["equation"], parts["covariance"]
    equation = Equation(
        (design,),
        likelihood,
        np.array(own["centred"], dtype=float).reshape(design.width),
        (_floats(own["shift"]),),
        {column: float(parts["coefficients"]["estimates"][column]) for column in own["shown"]},
        tuple(map(direction, own["limits"])),
        own["undetermined"] and direction(own["undetermined"]),
    )
    covariance = spread and Covariance(
        np.array(spread["factor"], dtype=float, ndmin=2)[: design.width],
        _floats(spread["diagonal"]),
        _floats(spread["core"]),
        spread["partial"],
        _floats(spread.get("noise")),
    )
    setup = parts["setup"]
    fitted = choose_likelihood("negbin", likelihood.link) if setup["theta_estimated"] else likelihood
    spec = Spec(
        parts["formula"], fitted, PENALTIES.get(setup["method"]), Roles(**setup["roles"]), setup["vcov"]
    )
    numbers = {
        name: float(value) if isinstance(value, str) else value for name, value in parts["numbers"].items()
    }
    notes = tuple(Note(note["code"], _message(note["message"]), note["warning"]) for note in parts["notes"])
    known: dict[str, Any] = {name: numbers.pop(name) for name in _NUMBERS}
    known |= {name: setup[name] for name in ("input_rows", "rows", "clusters")}
    return Estimates(
        spec,
        equation,
        covariance,
        notes,
        Lazy(numbers),
        outcomes=setup["outcomes"] and tuple(setup["outcomes"]),
        **known,
    )


def _message_record(value: object) -> Any:
    """A message keeps its template, so that a loaded model can show it in any language."""
    if isinstance(value, Message):
        return {
            "template": value.template,
            "values": {key: _message_record(item) for key, item in value.values.items()},
        }
    if isinstance(value, list | tuple):
        # Only the first few items are ever shown, with the count of the rest.
        return [_message_record(item) if place < LONGEST_LIST else 0 for place, item in enumerate(value)]
    return value if isinstance(value, str | Integral | Real) else str(value)


def _message(record: Any) -> Any:
    if isinstance(record, dict):
        return Message(record["template"], **{key: _message(item) for key, item in record["values"].items()})
    return [_message(item) for item in record] if isinstance(record, list) else record
