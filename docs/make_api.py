"""Write api.md from the docstrings: `python docs/make_api.py`."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import kaiki as kk
from kaiki.diagnostics.findings import Checks, Finding
from kaiki.present.model_table import ModelTable
from kaiki.sklearn import GLMClassifier, GLMRegressor

HEAD = "# API reference\n\nWritten from the docstrings by `python docs/make_api.py`. `kk` is `kaiki`."

# Each section's prefix, and what it lists.
SECTIONS: dict[str, tuple[str, list[Any]]] = {
    "Functions": (
        "kk.",
        [kk.lm, kk.glm, kk.compare, kk.pool, kk.table, kk.describe, kk.load, kk.read, kk.scan],
    ),
    "Models": ("kk.", [kk.Model, kk.Fit]),
    "Families and links": ("kk.", [kk.NegativeBinomial, kk.Tweedie, kk.Family, kk.Link]),
    "Penalties": ("kk.", [kk.ElasticNet]),
    "Notes and errors": ("kk.", [kk.Note, kk.KaikiWarning, kk.KaikiError]),
    "Results of `kk.table` and `check`": ("", [ModelTable, Checks, Finding]),
    "scikit-learn": ("kaiki.sklearn.", [GLMRegressor, GLMClassifier]),
}
# Members that only Kaiki's other packages call, and that may change.
INTERNAL: dict[type, set[str]] = {
    kk.Fit: {"regression"},
    kk.Family: {
        *("label", "is_built_in", "settings", "option", "models_events", "models_counts"),
        *("has_distribution", "title", "limits", "derivatives"),
    },
    kk.Link: {"branch"},
}
MADE_BY_USERS = (kk.NegativeBinomial, kk.Tweedie, kk.ElasticNet, GLMRegressor, GLMClassifier)


def page() -> str:
    """The whole of api.md."""
    paragraphs = [HEAD]
    for title, (prefix, items) in SECTIONS.items():
        paragraphs.append(f"## {title}")
        for item in items:
            arguments = signature(item) if inspect.isfunction(item) or item in MADE_BY_USERS else ""
            paragraphs += [f"### `{prefix}{item.__name__}{arguments}`", prose(item)]
            if inspect.isclass(item) and kk.Family not in item.__mro__[1:]:
                paragraphs += members(item)
    return "\n\n".join(paragraphs) + "\n"


def members(owner: type) -> Iterator[str]:
    """A table of a class's own documented properties, and then its methods."""
    names = [name for name in vars(owner) if name not in INTERNAL.get(owner, ())]
    public = {name: getattr(owner, name) for name in names if not name.startswith("_")}
    rows = [
        f"| `{name}` | {' '.join(prose(member).split())} |"
        for name, member in public.items()
        if isinstance(member, property | cached_property) and prose(member)
    ]
    if rows:
        yield "\n".join(["| attribute | meaning |", "|---|---|", *rows])
    for name, member in public.items():
        if callable(member) and member.__module__.startswith("kaiki") and member.__doc__:
            yield f"#### `{owner.__name__}.{name}{signature(member)}`\n\n{prose(member)}"


def signature(function: Any) -> str:
    """The parameters and their defaults, without annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


def prose(item: Any) -> str:
    """A docstring as Markdown, in which a section such as `Args:` is a list."""
    text = (inspect.getdoc(item) or "").replace("Args:\n", "").replace("Attributes:\n", "Attributes:\n\n")
    return re.sub(r"(?m)^ {4}(\w+): ", r"- `\1`: ", text).replace("\n" + " " * 8, "\n  ")


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
