"""Every function and operator that a formula may use. Nothing outside this table can be called."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from kaiki.data.table import Coded, kind_of
from kaiki.formula import categories, polynomials, splines
from kaiki.formula.learning import Distribution
from kaiki.formula.syntax import Call
from kaiki.formula.values import Unusable, Value, constants, flag, numbers, truth, whole_number
from kaiki.messages import Message


@dataclass(frozen=True)
class Function:
    """`apply` computes a call's value from its arguments.

    A function that depends on the data as a whole has `learn` too. That takes the call's arguments,
    the first as a Distribution, and returns plain JSON values; `apply` then takes those and the
    first argument.
    """

    apply: Callable[..., Value]
    learn: Callable[..., Any] | None = None

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.learn or self.apply)

    def bind(self, call: Call, values: tuple[Any, ...]) -> inspect.BoundArguments:
        """Match values to parameters. R's `Boundary.knots` is `boundary_knots` here."""
        pairs = list(zip(call.keywords or [None] * len(values), values, strict=True))
        named = {key.lower().replace(".", "_"): value for key, value in pairs if key}
        return self.signature.bind(*(value for key, value in pairs if not key), **named)


def check_call(call: Call) -> Message | None:
    """What is wrong with a call's arguments, if anything."""
    function = FUNCTIONS[call.function]
    try:
        function.bind(call, call.arguments)
    except TypeError:
        names = [name.replace("_", ".") for name in function.signature.parameters]
        return Message("{name}() takes these arguments: {arguments}.", name=call.function, arguments=names)
    return None


def _numeric(ufunc: Callable[[Any], Any]) -> Function:
    return Function(lambda x: ufunc(numbers(x)))


def _arithmetic(ufunc: Callable[[Any, Any], Any]) -> Function:
    return Function(lambda x, y: ufunc(numbers(x), numbers(y)))


def _across(ufunc: Callable[[Any, Any], Any]) -> Function:
    return Function(lambda x, *others: reduce(ufunc, map(numbers, others), numbers(x)))


def _logical(ufunc: Callable[[Any, Any], Any]) -> Function:
    return Function(lambda x, y: truth(ufunc(numbers(x), numbers(y)), numbers(x), numbers(y)))


def _statistic(compute: Callable[[Distribution], Any]) -> Function:
    """One number from a whole column. Incomplete rows are gone by then, so `na.rm` changes nothing."""
    return Function(lambda state, x: state, lambda x, na_rm=True: compute(x))


def _log(x: Value, base: Value | None = None) -> Any:
    return np.log(numbers(x)) if base is None else np.log(numbers(x)) / np.log(numbers(base))


def _as_numeric(x: Value) -> Any:
    if isinstance(x, Coded) and kind_of(x) != "boolean":
        raise Unusable(Message("it is unclear whether the labels or the ranks of the levels are meant"))
    return numbers(x)


def _combine(*items: Value) -> list[Any]:
    combined = [part for item in items for part in (item if isinstance(item, list) else [item])]
    if not all(isinstance(item, str | float | int) for item in combined):
        raise Unusable(Message('it needs fixed values there, such as c("a", "b")'))
    return combined


def _sequence(first: Value, last: Value) -> list[float]:
    start, stop = (whole_number(end, -10_000, 10_000) for end in (first, last))
    step = 1 if stop >= start else -1
    return [float(value) for value in range(start, stop + step, step)]


def _learn_quantile(x: Distribution, probs: Value, na_rm: Value = True) -> Any:
    wanted = constants(probs)
    if not wanted or not all(0 <= p <= 1 for p in wanted):
        raise Unusable(Message("probabilities must lie from 0 to 1"))
    found = x.quantiles(wanted)
    return found if isinstance(probs, list) else found[0]


def _learn_scale(x: Distribution, center: Value = True, scale: Value = True) -> list[float]:
    """(x - c)/s, where by default c is the mean and s² = Σ(x - c)²/(n - 1)."""
    moments = x.moments()
    shift = center if isinstance(center, float) else moments.mean * flag(center)
    squares = moments.squares + moments.count * (moments.mean - shift) ** 2
    spread = (squares / max(moments.count - 1, 1)) ** 0.5
    divisor = scale if isinstance(scale, float) else spread if flag(scale) else 1.0
    if not divisor:
        raise Unusable(Message("every value is the same, so there is no scale"))
    return [shift, divisor]


_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_SAME_IN_NUMPY = "abs cos cosh exp expm1 floor log10 log1p log2 sign sin sinh sqrt tan tanh trunc"

FUNCTIONS: dict[str, Function] = {
    "(": Function(lambda x: x),
    "I": Function(lambda x: x),
    "c": Function(_combine),
    ":": Function(_sequence),
    "+": _numeric(np.positive),
    "-": _numeric(np.negative),
    "*": _arithmetic(np.multiply),
    "/": _arithmetic(np.divide),
    "^": _arithmetic(pow),
    "%%": _arithmetic(np.mod),
    "%/%": _arithmetic(np.floor_divide),
    "&": _logical(np.logical_and),
    "|": _logical(np.logical_or),
    "!": Function(lambda x: truth(numbers(x) == 0, numbers(x))),
    "%in%": Function(categories.is_in),
    **{sign: Function(partial(categories.compare, test)) for sign, test in _COMPARISONS.items()},
    **{name: _numeric(getattr(np, name)) for name in _SAME_IN_NUMPY.split()},
    **{
        f"a{name}": _numeric(getattr(np, f"arc{name}"))
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "ceiling": _numeric(np.ceil),
    "as.numeric": Function(_as_numeric),
    "log": Function(_log),
    "round": Function(lambda x, digits=0: np.round(numbers(x), whole_number(digits, -15, 15))),
    "pmin": _across(np.minimum),
    "pmax": _across(np.maximum),
    "ifelse": Function(categories.ifelse),
    "factor": Function(categories.factor),
    "relevel": Function(categories.relevel),
    "cut": Function(categories.apply_cut, categories.learn_cut),
    "mean": _statistic(lambda x: x.moments().mean),
    "sd": _statistic(lambda x: x.moments().sd),
    "min": _statistic(lambda x: x.extent()[0]),
    "max": _statistic(lambda x: x.extent()[1]),
    "median": _statistic(lambda x: x.quantiles([0.5])[0]),
    "quantile": Function(lambda state, x: state, _learn_quantile),
    "scale": Function(lambda state, x: (numbers(x) - state[0]) / state[1], _learn_scale),
    "poly": Function(polynomials.apply_poly, polynomials.learn_poly),
    "ns": Function(splines.apply_spline, splines.learn_ns),
    "bs": Function(splines.apply_spline, splines.learn_bs),
}
