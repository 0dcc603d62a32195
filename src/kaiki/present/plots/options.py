"""What a user may ask of a plot, and the user's own text for the names on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates
from kaiki.formula.syntax import plain_column
from kaiki.inference.new_rows import NewRows
from kaiki.present.model_table.labels import TermLabels


@dataclass(frozen=True, eq=False)
class PlotOptions:
    """The arguments of `Fit.plot`. Those that were not given are None."""

    terms: str | Sequence[str] | None = None
    labels: Mapping[str, str] | None = None
    by: str | Sequence[str] | None = None
    at: Mapping[str, object] | None = None
    reference: object = None
    adjust: str | None = None
    exponentiate: bool | None = None
    level: float | None = None
    residuals: bool | None = None
    data: NewRows | None = None

    @property
    def given(self) -> list[str]:
        return [name for name, value in vars(self).items() if value is not None]


class PlotLabels:
    """The keys of a table's `labels=`, and also a grouping and any level, as in `sex[1]`."""

    def __init__(self, given: Mapping[str, str] | None, model: Estimates) -> None:
        if not isinstance(given, Mapping | None):
            raise KaikiError("labels= takes a dict from terms or columns to their text.")
        design, self._designs = model.design, model.equation.designs
        self._given, self._response = (
            {str(k): str(text) for k, text in (given or {}).items()},
            design.response_label,
        )
        #: A column and factor(column) answer for each other.
        self._aliases: dict[str, str] = {}
        for variable in design.variables:
            if (column := plain_column(variable.node)) and column != variable.label:
                self._aliases |= {column: variable.label, variable.label: column}
        variables = [name for own in design.variables for name in (own.label, *own.columns)]
        terms = [own.term_label(term) for own in self._designs for term in own.terms]
        coefficients = [model.names[place] for place in model.equation.listed] if given else []
        names = [self._response, *design.kinds, *variables, *terms, *(own.label for own in design.groupings)]
        self._require_known(model, list(dict.fromkeys([*names, *coefficients])))
        shared = (key for key in (*variables, *terms, *coefficients) if self._find(key) is not None)
        self.terms = TermLabels({key: self.name(key) for key in shared}, [model])

    @property
    def response(self) -> str:
        return self.name(self._response)

    @property
    def has_response(self) -> bool:
        """Whether the user has named the response."""
        return self._response in self._given

    def name(self, name: str) -> str:
        """The text for a column, a grouping or a coefficient."""
        return name if (text := self._find(name)) is None else text

    def level(self, name: str, level: str) -> str:
        """The text for one value of a column."""
        return level if (text := self._find(f"{name}[{level}]")) is None else text

    def category(self, value: str) -> str:
        """The text for one value of the response."""
        return self.level(self._response, value)

    def coefficients(self, names: Sequence[str]) -> list[str]:
        """The text for each. That of a second formula or a category keeps its prefix."""
        texts: dict[str, str] = {}
        for design in self._designs if self._given else ():
            texts |= self.terms.coefficients(design)

        def text(name: str) -> str:
            prefix, _, rest = name.partition("~")
            return texts.get(name) or (f"{prefix}~{texts[rest]}" if rest in texts else name)

        return [self._given.get(name) or text(name) for name in names]

    def _find(self, key: str) -> str | None:
        name, bracket, level = key.partition("[")
        return self._given.get(key, self._given.get(self._aliases.get(name, name) + bracket + level))

    def _require_known(self, model: Estimates, names: list[str]) -> None:
        levels = {own.label: own.levels.names for own in model.design.variables if own.levels}
        levels |= {self._response: list(model.outcomes)} if model.outcomes else {}
        unknown = []
        for key in (key for key in self._given if key not in names):
            name, _, level = key.removesuffix("]").partition("[")
            own = levels.get(name, levels.get(self._aliases.get(name, name), [level]))
            unknown += [] if name in names and key.endswith("]") and level in own else [key]
        if unknown:
            raise KaikiError(
                "labels= names {unknown}, which the model does not have. Use a level, as in name[level], or "
                "one of: {known}.",
                unknown=unknown,
                known=names,
            )
