"""`step`: the fit of the terms that a stepwise selection keeps."""

from dataclasses import replace

from kaiki.api.fit import Fit
from kaiki.data.threads import Arithmetic
from kaiki.estimation.records import Regression
from kaiki.formula.syntax import Name, Node, columns_in
from kaiki.inference.selection import stepwise


def step(fit: Fit, criterion: str) -> Fit:
    """The fit's own call without those terms, and with notes that list the steps."""
    with Arithmetic():
        omitted, notes = stepwise(fit.regression, criterion)
    design = fit.estimates.design
    terms = [[design.variables[place].node for place in term.variables] for term in design.terms]
    dropped = [nodes for place, nodes in enumerate(terms) if place in omitted]
    kept = [node for place, nodes in enumerate(terms) if place not in omitted for node in nodes]
    gone = [node for nodes in dropped for node in nodes if node not in kept]
    formula = ". ~ ." + "".join(" - " + ":".join(f"({node.text})" for node in nodes) for nodes in dropped)
    chosen = fit.update(formula, where=_same_rows(fit.regression, gone))
    assert fit._call
    assert chosen._call
    call = chosen._call._replace(
        candidates=fit._call.candidates or fit, criteria=(*fit._call.criteria, criterion)
    )
    return Fit(replace(chosen.regression, estimates=chosen.estimates.noting(notes)), call)


def _same_rows(regression: Regression, gone: list[Node]) -> str | None:
    """The `where=` that keeps out a row which only a variable that has gone had made incomplete."""
    model, cases, columns = regression.estimates, regression.rows.recipe.cases, columns_in(*gone)
    gappy: list[Node] = [Name(name) for name in cases.required if name in columns]
    gappy += [node for node in cases.ranges if node in gone]
    if model.rows == model.input_rows or not gappy:
        return model.spec.where
    given = [f"({model.spec.where})"] if model.spec.where else []
    return " & ".join([*given, *(f"!is.na({node.text})" for node in gappy)])
