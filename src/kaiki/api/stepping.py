"""`step`: the fit of the terms that a stepwise selection keeps."""

from dataclasses import replace

from kaiki.api.fit import Fit
from kaiki.data.threads import Arithmetic
from kaiki.formula.syntax import Name, columns_in
from kaiki.inference.selection import stepwise


def step(fit: Fit, criterion: str) -> Fit:
    """A row that only a dropped term had made incomplete stays out, by `where=`."""
    regression = fit.regression
    with Arithmetic():
        omitted, notes = stepwise(regression, criterion)
    design, cases, where = (
        regression.estimates.design,
        regression.rows.recipe.cases,
        regression.estimates.spec.where,
    )
    terms = [
        [design.variables[place].node for place in design.terms[own].variables] for own in sorted(omitted)
    ]
    dropped = [node for nodes in terms for node in nodes]
    kept = [
        design.variables[place].node
        for own, term in enumerate(design.terms)
        if own not in omitted
        for place in term.variables
    ]
    gappy = [Name(name) for name in cases.required if name in columns_in(*dropped) and Name(name) not in kept]
    gappy_nodes = [*gappy, *(node for node in cases.ranges if node in dropped and node not in kept)]
    conditions = [f"!is.na({node.text})" for node in gappy_nodes]
    if where:
        conditions.insert(0, f"({where})" if conditions else where)
    formula = ". ~ ." + "".join(" - " + ":".join(f"({node.text})" for node in nodes) for nodes in terms)
    chosen = fit.update(formula, where=" & ".join(conditions) or None)
    found = chosen.regression
    return Fit(replace(found, estimates=found.estimates.noting(notes)), chosen._call)
