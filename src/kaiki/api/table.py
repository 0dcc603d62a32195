"""`table`: models side by side, or crude and adjusted estimates."""

from collections.abc import Mapping, Sequence

from kaiki.api.fit import Fit
from kaiki.api.model import Model
from kaiki.data.threads import Arithmetic
from kaiki.errors import KaikiError
from kaiki.language import choose_language
from kaiki.messages import Message
from kaiki.present.document import Text
from kaiki.present.model_table import ModelTable
from kaiki.present.model_table.crude import crude_and_adjusted
from kaiki.present.model_table.labels import TermLabels
from kaiki.present.model_table.side_by_side import ModelColumn, side_by_side


@Arithmetic()
def table(
    *fits: Model,
    crude: bool = False,
    names: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    exponentiate: bool | None = None,
    level: float = 0.95,
    ci: str = "wald",
    lang: str | None = None,
) -> ModelTable:
    """A table for a paper. It prints as text, and `save` writes it as Markdown, HTML, LaTeX or CSV too.

    Args:
        fits: The models, a column each. Loaded models will do, except with `crude`.
        crude: For one fit, set each variable's estimate from a model of its own beside the adjusted one.
        names: The models' headings, in place of "Model 1" and so on.
        labels: Text to show for terms, columns or coefficients, such as `{"smoke": "Smoking"}`.
        exponentiate: Show odds or rate ratios. By default only `crude` does, where the link gives them.
        level: The confidence level.
        ci: `"wald"` or `"profile"` intervals.
        lang: `"en"` or `"ja"`; by default the locale's.
    """
    lang = choose_language(lang)
    if not fits or not all(isinstance(fit, Model) for fit in fits):
        raise KaikiError("table() needs one or more models, each as an argument of its own.")
    wording = TermLabels(labels, [fit.estimates for fit in fits])
    if crude:
        if len(fits) > 1 or names is not None or not isinstance(fits[0], Fit):
            raise KaikiError("crude=True takes one fit that knows its rows, and no names=.")
        content = crude_and_adjusted(
            fits[0].regression,
            lambda regression: Fit(regression).coefficient_columns(level, ci=ci),
            exponentiate,
            level,
            ci,
            wording,
        )
    else:
        entries = [
            ModelColumn(name, fit.estimates, fit.coefficient_columns(level, ci=ci))
            for name, fit in zip(_headings(names, len(fits)), fits, strict=True)
        ]
        content = side_by_side(entries, bool(exponentiate), level, ci, wording)
    return ModelTable.showing(content, lang, [path for fit in fits for path in fit._inputs])


def _headings(names: Sequence[str] | None, count: int) -> Sequence[Text]:
    if names is None:
        return [Message("Model {number}", number=number) for number in range(1, count + 1)]
    headings = [names] if isinstance(names, str) else [str(name) for name in names]
    if not len(headings) == len(set(headings)) == count:
        raise KaikiError("names= needs a different name for each model, {count} in all.", count=count)
    return headings
