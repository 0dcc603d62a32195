"""The library's tables, laid out for reading."""

from collections.abc import Callable, Mapping, Sequence
from math import isnan
from typing import Any

from kaiki.messages import Message
from kaiki.present import numerals
from kaiki.present.document import Tabular, Text, clip
from kaiki.present.model_table.results import LABEL_HEADINGS, NUMBER_HEADINGS

_HEADINGS: dict[str, Text] = LABEL_HEADINGS | NUMBER_HEADINGS | {"term": ""}
_HEADINGS |= {f"{name}_se": Message("SE") for name in NUMBER_HEADINGS}
_FORMATS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("p_value", "interaction_p_value"), numerals.p_value),
    "statistic": lambda value: numerals.fixed(value, 3),
    **dict.fromkeys(("df", "df_residual", "df_denominator", "nobs", "nonzero"), numerals.short),
    **dict.fromkeys(("loglik", "aic", "bic", "vif"), numerals.fixed),
}
_MEASURED = (
    "fitted",
    "probability",
    "residual",
    "std_residual",
    "leverage",
    "cooks_distance",
)


def readable(columns: Mapping[str, Any], caption: Message, headings: Mapping[str, Text]) -> Tabular:
    """A table with headings in words. A number that does not exist is left blank."""
    shown = [_cells(name, list(values)) for name, values in columns.items()]
    rows = list(zip(*(cells for cells, _ in shown), strict=True))
    header = [headings.get(name) or _HEADINGS.get(name, name) for name in columns]
    return Tabular(header, rows, "".join(side for _, side in shown), caption)


def _cells(name: str, values: Sequence[Any]) -> tuple[list[str], str]:
    if not all(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
        return ["" if value is None else clip(str(value)) for value in values], "<"
    is_measured = name in _HEADINGS or name in _MEASURED or name.startswith("corr_")
    if is_measured and name not in _FORMATS:
        cells = numerals.column(values)
    else:
        cells = list(map(_FORMATS.get(name, lambda value: f"{value:.10g}"), values))
    return ["" if isnan(value) else cell for value, cell in zip(values, cells, strict=True)], ">"
