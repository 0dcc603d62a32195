"""`table`: models side by side, crude and adjusted estimates, or a frame of results."""

from collections.abc import Mapping, Sequence
from typing import Any

from kaiki.api.fit import Fit
from kaiki.api.frames import DATA_FILES
from kaiki.api.model import Model
from kaiki.data.threads import Arithmetic
from kaiki.errors import KaikiError
from kaiki.inference.distributions import critical_value
from kaiki.inference.tables import LEVEL
from kaiki.language import choose_language
from kaiki.messages import Message
from kaiki.present.document import Text
from kaiki.present.model_table import ModelTable
from kaiki.present.model_table.choice import TermChoice
from kaiki.present.model_table.content import ModelOptions
from kaiki.present.model_table.crude import crude_and_adjusted
from kaiki.present.model_table.first_table import first_table, is_description
from kaiki.present.model_table.labels import TermLabels
from kaiki.present.model_table.results import result_table
from kaiki.present.model_table.side_by_side import ModelColumn, side_by_side
from kaiki.present.model_table.style import NumberStyle

MOST_CELLS = 100_000


@Arithmetic()
def table(
    *fits: Any,
    crude: bool = False,
    names: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    stars: bool | Sequence[float] | Mapping[str, float] | None = None,
    digits: int | None = None,
    exponentiate: bool | None = None,
    level: float | None = None,
    ci: str = "wald",
    lang: str | None = None,
) -> ModelTable:
    """A table for a paper. It prints as text, and `save` writes Word, Excel, Markdown, HTML, LaTeX or CSV.

    Args:
        fits: The models, a column each. Loaded models will do, except with `crude`. Or one frame of
            results, such as that of `describe`, `means` or `anova`.
        crude: For one fit, set each variable's estimate from a model of its own beside the adjusted one.
        names: The models' headings, in place of "Model 1" and so on.
        labels: Text to show for terms, columns or coefficients, such as `{"smoke": "Smoking"}`.
        keep: The terms, columns or coefficients to show, in this order. Other text is a regular expression.
        drop: Those to leave out.
        stars: True, False, p-values such as `[0.1, 0.05, 0.01]`, or marks such as `{"+": 0.1}`. By default
            only models side by side have stars.
        digits: The decimals of estimates, errors and limits.
        exponentiate: Show odds, risk or rate ratios. By default only `crude` does, where the link gives them.
        level: The confidence level, by default 0.95. For a frame, the one that it was made with.
        ci: `"wald"` or `"profile"` intervals.
        lang: `"en"` or `"ja"`; by default the locale's.
    """
    lang = choose_language(lang)
    if level is not None:
        critical_value(level, float("inf"))  # it refuses what is no level
    if len(fits) == 1 and (columns := frame_columns(fits[0])) is not None:
        if crude or exponentiate or names is not None or ci != "wald":
            raise KaikiError(
                "crude=, names=, exponentiate= and ci= are for models. A frame is shown as it is."
            )
        style = NumberStyle(False if stars is None else stars, digits)
        if is_description(columns):
            return ModelTable.showing(first_table(columns, labels, keep, drop, style), lang, [*DATA_FILES])
        return ModelTable.showing(
            result_table(columns, labels, keep, drop, level, style), lang, [*DATA_FILES]
        )
    if not fits or not all(isinstance(fit, Model) for fit in fits):
        raise KaikiError(
            "table() needs one or more models, each as an argument of its own, or one frame of results."
        )
    models, style = (
        [fit.estimates for fit in fits],
        NumberStyle(not crude if stars is None else stars, digits),
    )
    options = ModelOptions(
        level or LEVEL, ci, TermLabels(labels, models), TermChoice(models, keep, drop), style
    )

    def tabulate(fit: Model) -> dict[str, Any]:
        return fit.coefficient_columns(options.level, ci=ci)

    if crude:
        if len(fits) > 1 or names is not None or not isinstance(fits[0], Fit):
            raise KaikiError("crude=True takes one fit that knows its rows, and no names=.")
        content = crude_and_adjusted(
            fits[0].regression, lambda own: tabulate(Fit(own)), exponentiate, options
        )
    else:
        entries = list(map(ModelColumn, _headings(names, len(fits)), models, map(tabulate, fits)))
        content = side_by_side(entries, bool(exponentiate), options)
    return ModelTable.showing(content, lang, [path for fit in fits for path in fit._inputs])


def frame_columns(frame: Any) -> dict[str, list[Any]] | None:
    """A pandas or Polars frame as Python's own values, with None for a gap. Anything else gives None."""
    if not any(kind.__name__ == "DataFrame" for kind in type(frame).__mro__) or hasattr(frame, "dask"):
        return None
    if not 0 < len(frame) * len(frame.columns) <= MOST_CELLS:
        raise KaikiError(
            "A table takes a frame of results with 1 to {most} cells. For the data itself, "
            "use describe() first.",
            most=MOST_CELLS,
        )
    if hasattr(frame, "iloc"):
        # An index of names or of groups says what the rows are.
        if any(frame.index.names) or frame.index.dtype.kind not in "iu":
            frame = frame.reset_index(allow_duplicates=True)
        cells = frame.astype(object).where(frame.notna(), None).to_numpy().T.tolist()
    else:
        cells = [column.to_list() for column in frame]
    columns = {
        str(name): [None if cell != cell else cell for cell in own]
        for name, own in zip(frame.columns, cells, strict=True)
    }
    if len(columns) < len(cells):
        raise KaikiError("The frame has two columns of the same name. Rename one of them.")
    return columns


def _headings(names: Sequence[str] | None, count: int) -> Sequence[Text]:
    if names is None:
        return [Message("Model {number}", number=number) for number in range(1, count + 1)]
    headings = [names] if isinstance(names, str) else [str(name) for name in names]
    if not len(headings) == len(set(headings)) == count:
        raise KaikiError("names= needs a different name for each model, {count} in all.", count=count)
    return headings
