"""Every function and operator that a formula may use. Nothing outside this table can be called."""

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from kaiki.data.whole import with_gaps
from kaiki.formula import categories, comparisons, lumping, polynomials, splines, vectors
from kaiki.formula.learning import EmpiricalDistribution
from kaiki.formula.syntax import Call, Node
from kaiki.formula.values import (
    TooAlike,
    Unusable,
    Value,
    constants,
    fixed_values,
    like,
    long_integers,
    numbers,
    truth,
    whole_number,
)
from kaiki.formula.vectors import elementwise
from kaiki.messages import Message


@dataclass(frozen=True)
class Function:
    """`apply` computes a call's value from its arguments.

    A function that depends on the data as a whole has `learn` too. That takes the call's arguments,
    the first as a EmpiricalDistribution, and returns plain JSON values; `apply` then takes those and the
    first argument.
    """

    apply: Callable[..., Value]
    learn: Callable[..., Any] | None = None

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.learn or self.apply)

    def bind(self, call: Call, values: tuple[Any, ...]) -> inspect.BoundArguments:
        """Match values to parameters. R's `Boundary.knots` is `boundary_knots` here."""
        if not any(call.keywords):
            return self.signature.bind(*values)
        pairs = list(zip(call.keywords, values, strict=True))
        named = {self._parameter(key): value for key, value in pairs if key}
        unnamed = [value for key, value in pairs if not key]
        if len(named) + len(unnamed) < len(pairs):
            raise TypeError("an argument is given twice")
        if len(unnamed) <= len(free := [name for name in self.signature.parameters if name not in named]):
            return self.signature.bind(**dict(zip(free, unnamed, strict=False)), **named)
        return self.signature.bind(*unnamed, **named)

    def _parameter(self, key: str) -> str:
        """As in R, the start of a name will do if no other starts so."""
        key = key.lower().replace(".", "_")
        matches = [name for name in self.signature.parameters if name.startswith(key)]
        return matches[0] if len(matches) == 1 else key


def given(call: Call) -> dict[str, Node]:
    """The expression that a call gives for each parameter."""
    return FUNCTIONS[call.function].bind(call, call.arguments).arguments


def function_of(call: Call) -> Function:
    """What computes a call. factor() must learn its levels only if it has labels for them and no list."""
    if (
        call.function == "factor"
        and len(call.arguments) > 1
        and given(call).keys() & {"levels", "labels"} == {"labels"}
    ):
        return _LABELLED
    return FUNCTIONS[call.function]


def check_call(call: Call) -> Message | None:
    """What is wrong with a call's arguments, if anything."""
    function = FUNCTIONS[call.function]
    try:
        function.bind(call, call.arguments)
    except TypeError:
        names = [name.strip("_").replace("_", ".") for name in function.signature.parameters]
        return Message("{name}() takes these arguments: {arguments}.", name=call.function, arguments=names)
    return None


def _numeric(ufunc: Callable[[Any], Any]) -> Function:
    return Function(lambda x: elementwise(ufunc, x))


def _arithmetic(ufunc: Callable[[Any, Any], Any]) -> Function:
    return Function(lambda x, y: elementwise(ufunc, x, y))


def _across(ufunc: Callable[[Any, Any], Any]) -> Function:
    return Function(lambda x, *others: elementwise(lambda *all_: reduce(ufunc, all_), x, *others))


def _signed(operation: Callable[[Any], Any]) -> Function:
    """A change of sign rounds nothing, so a long literal keeps its digits and a float32 its precision."""
    return Function(lambda x: operation(x) if type(x) is int else like(elementwise(operation, x), x))


def _division(ufunc: Callable[[Any, Any], Any]) -> Function:
    """%% and %/% take the parts of a long identifier from its exact digits."""

    def apply(x: Value, y: Value) -> Any:
        result = elementwise(ufunc, x, y)
        if not isinstance(result, np.ndarray) or not (integers := long_integers(x, y)):
            return result
        first, second = (np.asarray(own, object) for own in integers)
        return with_gaps(ufunc(first, np.where(second == 0, 1, second)), ~np.isfinite(result))

    return Function(apply)


def _xor(x: Value, y: Value) -> Value:
    return truth(np.logical_xor(numbers(x), numbers(y)), numbers(x), numbers(y))


def _statistic(compute: Callable[[EmpiricalDistribution], Any]) -> Function:
    """One number from a whole column. Missing values are always left out, so `na.rm` changes nothing."""
    return Function(lambda state, x: state, lambda x, na_rm=True: compute(x))


def _log(x: Value, base: Value | None = None) -> Any:
    return (
        elementwise(np.log, x) if base is None else elementwise(lambda a, b: np.log(a) / np.log(b), x, base)
    )


def _learn_quantile(
    x: EmpiricalDistribution, probs: Value | None = None, na_rm: Value = True, names: Value = True
) -> Any:
    probs = [0.0, 0.25, 0.5, 0.75, 1.0] if probs is None else probs
    wanted = constants(probs)
    if not wanted or not all(0 <= p <= 1 for p in wanted):
        raise Unusable(Message("probabilities must lie from 0 to 1"))
    found = x.quantiles(wanted)
    return found if isinstance(probs, list) else found[0]


def _learn_scale(x: EmpiricalDistribution, center: Value = True, scale: Value = True) -> list[float]:
    """(x - c)/s, where by default c is the mean and s² = Σ(x - c)²/(n - 1)."""
    moments = x.moments()
    shift = moments.mean * center if isinstance(center, bool) else _number(center)
    squares = moments.squares + moments.count * (moments.mean - shift) ** 2
    spread = (squares / max(moments.count - 1, 1)) ** 0.5
    divisor = (spread if scale else 1.0) if isinstance(scale, bool) else _number(scale)
    if not divisor:
        raise TooAlike(Message("every value is the same, so there is no scale"))
    return [shift, divisor]


def _number(value: Value) -> float:
    return constants([value])[0]


_LABELLED = Function(categories.apply_labels, categories.learn_labels)
_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_SAME_IN_NUMPY = "cos cosh exp expm1 floor log10 log1p log2 sign sin sinh sqrt tan tanh trunc"

FUNCTIONS: dict[str, Function] = {
    "(": Function(lambda x: x),
    "I": Function(lambda x: x),
    "c": Function(vectors.combine),
    ":": Function(vectors.count),
    "seq": Function(vectors.seq),
    "seq_len": Function(lambda length_out: vectors.seq(length_out=length_out)),
    "rep": Function(vectors.rep),
    "rev": Function(lambda x: fixed_values(x)[::-1]),
    "unique": Function(lambda x: list(dict.fromkeys(fixed_values(x)))),
    "+": _signed(operator.pos),
    "-": _signed(operator.neg),
    "abs": _signed(abs),
    "*": _arithmetic(np.multiply),
    "/": _arithmetic(np.divide),
    "^": _arithmetic(pow),
    "%%": _division(np.mod),
    "%/%": _division(np.floor_divide),
    "&": Function(comparisons.both),
    "|": Function(comparisons.either),
    "!": Function(comparisons.negation),
    "xor": Function(_xor),
    "is.na": Function(comparisons.is_na),
    "%in%": Function(comparisons.is_in),
    **{sign: Function(partial(comparisons.compare, test)) for sign, test in _COMPARISONS.items()},
    **{name: _numeric(getattr(np, name)) for name in _SAME_IN_NUMPY.split()},
    **{
        f"a{name}": _numeric(getattr(np, f"arc{name}"))
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "ceiling": _numeric(np.ceil),
    "as.numeric": Function(categories.as_numeric),
    "as.double": Function(categories.as_numeric),
    "as.integer": Function(categories.as_integer),
    "as.logical": Function(categories.as_logical),
    "as.character": Function(categories.as_character),
    "log": Function(_log),
    "round": Function(
        lambda x, digits=0: elementwise(partial(np.round, decimals=whole_number(digits, -15, 15)), x)
    ),
    "pmin": _across(np.minimum),
    "pmax": _across(np.maximum),
    "ifelse": Function(categories.ifelse),
    "factor": Function(categories.factor),
    "relevel": Function(categories.relevel),
    "cut": Function(categories.apply_cut, categories.learn_cut),
    "lump": Function(lumping.apply_lump, lumping.learn_lump),
    "mean": _statistic(lambda x: x.moments().mean),
    "sd": _statistic(lambda x: x.moments().sd),
    "var": _statistic(lambda x: x.moments().sd ** 2),
    "range": _statistic(lambda x: list(x.extent())),
    "min": _statistic(lambda x: x.extent()[0]),
    "max": _statistic(lambda x: x.extent()[1]),
    "median": _statistic(lambda x: x.quantiles([0.5])[0]),
    "quantile": Function(lambda state, x: state, _learn_quantile),
    "scale": Function(lambda state, x: (numbers(x) - state[0]) / state[1], _learn_scale),
    "poly": Function(polynomials.apply_poly, polynomials.learn_poly),
    "ns": Function(splines.apply_spline, splines.learn_ns),
    "bs": Function(splines.apply_spline, splines.learn_bs),
}
