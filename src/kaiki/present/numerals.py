"""How numbers are written: in ASCII, with NA and Inf as R spells them."""

from collections.abc import Iterable, Sequence
from math import floor, isfinite, isnan, log10, nextafter

_PLAIN_RANGE = 1e-4, 1e10
_MOST_DIGITS = 10
_SMALLEST_P = 2e-16
_RATIO_DECIMALS = 2, 3, 4
_LARGEST_RATIO = 1e4


def number(value: float, digits: int = 4) -> str:
    """`digits` significant digits, or more where the whole part has more."""
    if not isfinite(value):
        return "NA" if isnan(value) else "Inf" if value > 0 else "-Inf"
    if not value:
        return "0"
    if not _is_plain(value):
        return f"{value:.{digits - 1}e}"
    return f"{value:.{_decimals(value, digits)}f}"


def short(value: float, digits: int = 4) -> str:
    """As `number`, without zeros at the end of the decimals."""
    text = number(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def fixed(value: float, decimals: int = 2) -> str:
    """For a number whose differences matter, such as an AIC. A tie is rounded away from 0, as in Excel."""
    if abs(value) < _PLAIN_RANGE[1] and value * 10**decimals % 1 == 0.5:
        value = nextafter(value, 2 * value)
    return f"{value:z.{decimals}f}" if abs(value) < _PLAIN_RANGE[1] else number(value)


def whole(value: float) -> str:
    """A count, with its thousands marked."""
    return f"{value:,.0f}" if isfinite(value) else number(value)


def degrees(df: float) -> str:
    """Degrees of freedom, with a decimal where they are not whole."""
    return f"{df:.1f}".removesuffix(".0") if isfinite(df) else number(df)


def column(values: Iterable[float], digits: int = 4) -> list[str]:
    """Numbers with the same decimals, enough to give the smallest `digits` digits, if they can share them."""
    values = list(values)
    sizes = [abs(value) for value in values if _is_plain(value)] or [1.0]
    decimals = _decimals(min(sizes), digits)
    if log10(max(sizes)) + decimals >= _MOST_DIGITS:
        return [number(value, digits) for value in values]
    return [f"{v:z.{decimals}f}" if _is_plain(v) or v == 0 else number(v, digits) for v in values]


def with_limits(values: Sequence[float], null: float = 0.0) -> list[str]:
    """An estimate and its limits, with the digits that tell them apart, and from the value of no effect."""
    for digits in range(3, _MOST_DIGITS):
        shown = [number(value, digits) for value in values]
        if _tells_apart(shown, values, null):
            return shown
    return [number(value) for value in values]


def column_with_limits(rows: Sequence[Sequence[float]], null: float = 0.0) -> list[list[str]]:
    """`with_limits` for each row. Ratios get the same decimals, but for a row that needs very many."""
    needs = [_decimals_of_ratio(row) if null else None for row in rows]
    shared = max(filter(None, needs), default=0)
    return [
        [fixed(value, shared) for value in row] if need else with_limits(row, null)
        for row, need in zip(rows, needs, strict=True)
    ]


def column_by_spread(rows: Sequence[Sequence[float]]) -> list[list[str]]:
    """Estimates, each with its error or its two limits, to two digits of the error or three of the interval.

    Rows of a like size share their decimals.
    """
    spreads = [(row[1], 2) if len(row) == 2 else (row[2] - row[1], 3) for row in rows]
    needs = [_decimals(spread, digits) if _is_plain(spread) else None for spread, digits in spreads]
    known = sorted(need for need in needs if need is not None)
    shared = known[len(known) // 2] if known else 0
    written = []
    for row, need in zip(rows, needs, strict=True):
        decimals = need if need is None or need < shared - 2 else max(shared, need - 1)
        # A lower limit of 0.00 would hide on which side of 0 it lies.
        if decimals is None or any(0 < abs(value) < 0.5 / 10**decimals for value in row[1:]):
            written.append(with_limits(row))
        else:
            written.append([fixed(value, decimals) for value in row])
    return written


def to_spread(values: Sequence[float], spread: float) -> list[str]:
    """With the decimals that give `spread` two digits, and at least one decimal while it is under 100."""
    if not _is_plain(spread):
        return [short(value) for value in values]
    return [fixed(value, max(_decimals(spread, 2), int(spread < 100))) for value in values]


def p_value(p: float) -> str:
    """Three digits, down to where a tail area stops meaning anything."""
    if p < _SMALLEST_P:
        return f"<{_SMALLEST_P}"
    return f"{p:.2e}" if p < 1e-3 else number(p, 3)


def p_clause(p: float) -> str:
    """A p-value for a sentence."""
    return "p < 0.001" if p < 1e-3 else f"p = {number(p, 3)}"


def stars(p: float) -> str:
    """R's marks of significance."""
    return next(
        (mark for bound, mark in ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")) if p < bound), ""
    )


def _tells_apart(shown: Sequence[str], values: Sequence[float], null: float) -> bool:
    estimate, reach = values[0], max((abs(value - null) for value in values if isfinite(value)), default=0)
    finite = [float(text) for text, value in zip(shown, values, strict=True) if isfinite(value)]
    # A ratio of 1.004 has only one digit that says anything.
    close = not isfinite(estimate) or abs(float(shown[0]) - estimate) <= 0.03 * reach
    return close and len({null, *finite}) == len({null, *filter(isfinite, values)})


def _decimals_of_ratio(values: Sequence[float]) -> int | None:
    """The fewest decimals that give a ratio and its limits two digits each and tell them apart."""
    for decimals in _RATIO_DECIMALS:
        fits = all(10.0 ** (1 - decimals) <= value < _LARGEST_RATIO for value in values)
        if fits and _tells_apart([fixed(value, decimals) for value in values], values, null=1):
            return decimals
    return None


def _is_plain(value: float) -> bool:
    return _PLAIN_RANGE[0] <= abs(value) < _PLAIN_RANGE[1]


def _decimals(value: float, digits: int) -> int:
    return max(digits - 1 - floor(log10(abs(float(f"{value:.{digits - 1}e}")))), 0)
