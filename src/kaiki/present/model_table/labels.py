"""The user's own wording for the terms and columns in a table of models."""

import re
from collections.abc import Iterable, Mapping, Sequence

from kaiki.design.design import Design, Term, Variable
from kaiki.errors import KaikiError
from kaiki.estimation.records import Estimates
from kaiki.formula.syntax import Call, plain_column


def checked_labels(given: Mapping[str, str] | None, names: Iterable[str]) -> dict[str, str]:
    """The argument `labels=`, each of whose keys must be among the `names`."""
    if not isinstance(given, Mapping | None):
        raise KaikiError("labels= takes a dict from terms or columns to their text.")
    texts, known = {str(key): str(text) for key, text in (given or {}).items()}, dict.fromkeys(names)
    if unknown := [key for key in texts if key not in known]:
        raise KaikiError(
            "labels= names {unknown}, which the table does not have. Use one of: {known}.",
            unknown=unknown,
            known=list(known),
        )
    return texts


class TermLabels:
    """Text for a coefficient, a term, a variable, a column or a response. The most specific one wins."""

    def __init__(self, given: Mapping[str, str] | None, models: Sequence[Estimates]) -> None:
        self._given = checked_labels(given, (name for model in models for name in _names_in(model)))

    def get(self, name: str) -> str | None:
        """The text for exactly this name."""
        return self._given.get(name)

    def group(self, label: str) -> str:
        """A grouping's text, else its name."""
        return self._given.get(label, label)

    def variable(self, variable: Variable) -> str:
        """A column's text stands for factor(column) too. In log(column) it replaces the name alone."""
        if variable.label in self._given:
            return self._given[variable.label]
        own = {column: self._given[column] for column in variable.columns if column in self._given}
        if not own:
            return variable.label
        if column := plain_column(variable.node):
            return own.get(column, variable.label)
        # Among a spline's arguments, the text would read as more of them.
        node = variable.node
        if (
            variable.width > 1
            and isinstance(node, Call)
            and (column := plain_column(node.arguments[0])) in own
        ):
            return f"{own[column]} ({node.function})"
        names = "|".join(map(re.escape, sorted(own, key=len, reverse=True)))
        return re.sub(rf"(?<![\w.])`?({names})`?(?![\w.(])", lambda found: own[found[1]], variable.label)

    def term(self, design: Design, term: Term) -> str:
        """A term's text, else those of its variables."""
        variables = (self.variable(design.variables[place]) for place in term.variables)
        return self._given.get(design.term_label(term), ":".join(variables))

    def coefficients(self, design: Design) -> dict[str, str]:
        """The text for each coefficient, by its name. Levels keep their brackets."""
        texts = {name: name for name in design.names}
        for term, span in zip(design.terms, design.spans, strict=True):
            variables = [design.variables[place] for place in term.variables]
            pattern = ":".join(rf"{re.escape(variable.label)}(\[.*\]|)" for variable in variables)
            whole = self.get(design.term_label(term))
            for name in (design.names[column] for column in span):
                if found := re.fullmatch(pattern, name, re.DOTALL):
                    parts = (
                        self.variable(v) + level for v, level in zip(variables, found.groups(), strict=True)
                    )
                    texts[name] = ":".join(parts) if whole is None else whole + "".join(found.groups())
        return {name: self._given.get(name, text) for name, text in texts.items()}


def _names_in(model: Estimates) -> list[str]:
    designs = model.equation.designs
    terms = [design.term_label(term) for design in designs for term in design.terms]
    variables = [name for variable in model.design.variables for name in (variable.label, *variable.columns)]
    columns = [name for design in designs for name in design.names]
    coefficients = [model.names[place] for place in model.equation.listed]
    groups = [own.label for own in model.design.groupings]
    return [*terms, *variables, model.design.response_label, *columns, *coefficients, *groups]
