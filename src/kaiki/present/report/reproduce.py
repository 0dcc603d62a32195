"""The call that repeats a fit."""

from datetime import date

import numpy as np

from kaiki.data.table import label_text
from kaiki.data.times import respelt
from kaiki.estimation.spec import Spec
from kaiki.likelihoods.choose import choose_likelihood
from kaiki.messages import inert


def python_call(spec: Spec) -> str:
    """Python that fits the same model to `data`."""
    is_lm = not spec.likelihood.differs_in(choose_likelihood("gaussian"))
    options = {
        name: value for name, value in spec.options.items() if not (is_lm and name in ("family", "link"))
    }
    arguments = [repr(spec.formula), "data", *(f"{name}={_code(value)}" for name, value in options.items())]
    lines = "".join(f"    {inert(argument)},\n" for argument in arguments)
    return f"import kaiki as kk\n\nfit = kk.{'lm' if is_lm else 'glm'}(\n{lines})"


def _code(value: object) -> str:
    """A date is written as text, which needs no import. An object of the user's class is only hinted at."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_code(key)}: {_code(item)}" for key, item in value.items()) + "}"
    if isinstance(value, date | np.datetime64):
        return repr(respelt(label_text(value)))
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return f"{type(value).__name__}(...)" if text.startswith("<") else text
