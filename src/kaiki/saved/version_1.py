"""The migration from format version 1, which release 0.1.0 wrote."""

import json
from functools import cache
from importlib.resources import files
from typing import Any
from zlib import crc32

from kaiki.saved.schema import ModelRecord


def upgrade(old: dict[str, Any]) -> ModelRecord:
    """The same model as version 2 has it."""
    setup, design, equation, covariance = old["setup"], old["design"], old["equation"], old["covariance"]
    part: Any = {key: design[key] for key in ("terms", "intercept", "offsets")} | {"shift": equation["shift"]}
    shown = {"shown_as": [old["coefficients"]["estimates"][column] for column in equation["shown"]]}
    new: Any = {key: old[key] for key in ("formula", "family", "link", "coefficients")} | {
        "numbers": {key: value for key, value in old["numbers"].items() if key != "steps"},
        "spec": {key: setup[key] for key in ("method", "vcov", "theta_estimated")} | setup["roles"],
        "data": {key: setup[key] for key in ("input_rows", "rows", "clusters", "outcomes", "pandas")},
        "notes": [
            {"code": n["code"], "warning": n["warning"], **_sentence(n["message"])} for n in old["notes"]
        ],
        "design": {key: design[key] for key in ("response", "variables", "kinds", "learned")}
        | {"parts": [part]},
        "equation": {key: equation[key] for key in ("centred", "shown", "limits", "undetermined")} | shown,
        "covariance": covariance and covariance | {"noise": None},
    }
    record: ModelRecord = new
    return record


def _sentence(saved: Any) -> Any:
    """Version 1 knew a sentence by its English wording."""
    if isinstance(saved, list):
        return [_sentence(item) for item in saved]
    if not isinstance(saved, dict):
        return saved
    code = _codes()[f"{crc32(saved['template'].encode()):08x}"]
    return {"sentence": code, "values": {key: _sentence(value) for key, value in saved["values"].items()}}


@cache
def _codes() -> dict[str, str]:
    """By the CRC-32 of the released wording. The file is never to change."""
    found: dict[str, str] = json.loads((files("kaiki.saved") / "version_1_sentences.json").read_bytes())
    return found
