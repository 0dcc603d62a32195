"""The call that repeats a fit."""

from collections import Counter
from collections.abc import Iterator

from kaiki.design.design import Design
from kaiki.families.continuous import Tweedie
from kaiki.families.counts import NegativeBinomial
from kaiki.families.links import LINKS
from kaiki.families.pairing import FAMILIES
from kaiki.inference.records import Estimates
from kaiki.messages import inert


def python_call(model: Estimates) -> str:
    """Python that fits the same model to `data`, with every option that bears on it."""
    arguments = [repr(model.design.formula), "data", *(f"{name}={value}" for name, value in _options(model))]
    lines = "".join(f"    {inert(argument)},\n" for argument in arguments)
    return f"import kaiki as kk\n\nfit = kk.{'lm' if model.pairing.is_linear else 'glm'}(\n{lines})"


def _options(model: Estimates) -> Iterator[tuple[str, str]]:
    setup, link = model.setup, model.pairing.link
    if not model.pairing.is_linear:
        yield "family", _family(model)
        yield "link", repr(link.name) if type(LINKS.get(link.name)) is type(link) else _own(link)
    given = {
        "event": setup.outcomes and setup.outcomes[1],
        "method": setup.method != "ml" and setup.method,
        "weights": setup.roles.weights,
        "frequency": setup.roles.frequency,
        "reference": _baselines(model.design),
        "vcov": setup.vcov != "model" and setup.vcov,
        "cluster": setup.roles.cluster,
    }
    yield from ((name, repr(value)) for name, value in given.items() if value)


def _family(model: Estimates) -> str:
    family = model.pairing.family
    if type(family) is Tweedie:
        return f"kk.Tweedie({family.power!r})"
    if type(family) is NegativeBinomial and not model.setup.theta_estimated:
        return f"kk.NegativeBinomial({family.theta!r})".replace("inf", "float('inf')")
    return repr(family.name) if type(FAMILIES.get(family.name)) is type(family) else _own(family)


def _own(instance: object) -> str:
    return f"{type(instance).__name__}(...)"


def _baselines(design: Design) -> dict[str, str]:
    """A column that several factors are made from cannot be named, since that would set them all."""
    factors = [(variable, variable.levels) for variable in design.variables if variable.levels]
    uses = Counter(variable.columns[0] for variable, _ in factors if len(variable.columns) == 1)
    return {variable.label: levels.names[0] for variable, levels in factors if uses[variable.label] <= 1}
