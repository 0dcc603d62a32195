"""The call that repeats a fit."""

import numpy as np

from kaiki.estimation.spec import Spec
from kaiki.messages import inert


def python_call(spec: Spec) -> str:
    """Python that fits the same model to `data`."""
    is_lm = spec.likelihood.is_least_squares
    options = {
        name: value for name, value in spec.options.items() if not (is_lm and name in ("family", "link"))
    }
    arguments = [repr(spec.formula), "data", *(f"{name}={_code(value)}" for name, value in options.items())]
    lines = "".join(f"    {inert(argument)},\n" for argument in arguments)
    return f"import kaiki as kk\n\nfit = kk.{'lm' if is_lm else 'glm'}(\n{lines})"


def _code(value: object) -> str:
    """An object of the user's own class is only hinted at."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_code(item)}" for key, item in value.items()) + "}"
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return f"{type(value).__name__}(...)" if text.startswith("<") else text
