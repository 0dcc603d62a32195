"""Kaiki: linear regression and generalized linear models from R formulas."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kaiki.data import forking as _forking  # noqa: F401  it must be watching before any fork
from kaiki.errors import KaikiError, KaikiWarning

if TYPE_CHECKING:
    from kaiki.api.describe import describe
    from kaiki.api.fit import Fit
    from kaiki.api.fitting import compare, glm, lm
    from kaiki.api.model import Model, load
    from kaiki.api.pool import pool
    from kaiki.api.reading import read, scan
    from kaiki.api.table import table
    from kaiki.estimation.shrinkage.elastic_net import ElasticNet
    from kaiki.likelihoods.continuous import Tweedie
    from kaiki.likelihoods.counts import NegativeBinomial
    from kaiki.likelihoods.family import Family
    from kaiki.likelihoods.links import Link
    from kaiki.notes import Note

__version__ = "0.1.0"
__all__ = [
    "ElasticNet",
    "Family",
    "Fit",
    "KaikiError",
    "KaikiWarning",
    "Link",
    "Model",
    "NegativeBinomial",
    "Note",
    "Tweedie",
    "compare",
    "describe",
    "glm",
    "lm",
    "load",
    "pool",
    "read",
    "scan",
    "table",
]

# Each name is imported on first use, so that `import kaiki` and `kaiki --help` are instant.
_HOMES = {
    "ElasticNet": "estimation.shrinkage.elastic_net",
    "Family": "likelihoods.family",
    "Fit": "api.fit",
    "Link": "likelihoods.links",
    "Model": "api.model",
    "NegativeBinomial": "likelihoods.counts",
    "Note": "notes",
    "Tweedie": "likelihoods.continuous",
    "compare": "api.fitting",
    "describe": "api.describe",
    "glm": "api.fitting",
    "lm": "api.fitting",
    "load": "api.model",
    "pool": "api.pool",
    "read": "api.reading",
    "scan": "api.reading",
    "table": "api.table",
}


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module("kaiki.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'kaiki' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"kaiki.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
