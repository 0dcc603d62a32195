"""The working of a model with groups. Its matrices have a column for each group, and are not written out."""

from collections.abc import Iterator
from math import isfinite

from kaiki.estimation.records import Estimates
from kaiki.messages import Message
from kaiki.present.document import Heading, MathLines, Paragraph, Part, Text, clip, sentences
from kaiki.present.explain.errors_working import error_steps, product_symbol
from kaiki.present.numerals import fixed, short, whole
from kaiki.present.wording.records import with_offset


def steps(model: Estimates) -> Iterator[Part]:
    """The model, what is maximized, and the standard errors."""
    if model.design.absorbs:
        yield from _absorbing(model)
        bread = f"({product_symbol(model, 'X̃', 'X̃')})"
        yield from error_steps(
            model, bread, () if model.spec.is_robust else _within_information(model, bread)
        )
    elif model.likelihood.is_least_squares:
        yield from _linear_mixed(model)
        yield from error_steps(model, "", _generalized_information())
    else:
        yield from _laplace(model)
        yield from error_steps(model, "", _joint_information())


def _setting(model: Estimates) -> Iterator[Message]:
    assert model.groups
    name: Text = clip(model.design.response_label)
    if model.design.offsets and model.likelihood.is_least_squares:
        name = Message("{name} less the offset", name=name)
    yield Message(
        "Let y be {name}, in n = {rows} observations. X has the predictors' columns, "
        "and Z has one for each of "
        "the {count} effects of the groups.",
        name=name,
        rows=whole(model.nobs),
        count=whole(model.groups.layout.size),
    )
    if weights := model.spec.roles.weights:
        yield Message("The prior weight w of a row includes {name}.", name=clip(weights))
    if frequency := model.spec.roles.frequency:
        yield Message("Each row is counted {name} times.", name=clip(frequency))


def _absorbing(model: Estimates) -> Iterator[Part]:
    assert model.groups
    yield Heading(Message("Absorbing the groups"))
    yield Paragraph(sentences(*_setting(model)))
    if model.likelihood.is_least_squares:
        yield MathLines(["E(y) = Xb + Zα"])
        yield Paragraph(
            Message(
                "X̃ and ỹ are what is left of X and y after least squares on Z. With one factor, they are the "
                "deviations from each group's means. Least squares on them gives the same b as dummies would."
            )
        )
        gram, moment = (product_symbol(model, own, "X̃") for own in ("X̃", "ỹ"))
        yield MathLines([f"({gram}) b = {moment}", *_within_share(model)])
    else:
        yield MathLines([with_offset(model.design, f"{model.likelihood.link.formulas[0]} = Xb + Zα")])
        yield Paragraph(
            Message(
                "Newton's method makes the score U zero for b and α together. X̃ is what is left of X after "
                "least squares on Z with the weights W, and gives the same b as dummies would."
            )
        )
        yield MathLines(["W = diag(w / (v(μ) g′(μ)²))", "b ← b + (X̃′WX̃)⁻¹ U"])
    yield Paragraph(
        Message(
            "Of the effects, {effects} are not redundant. With the coefficients that makes p = {count}, and "
            "leaves {df} degrees of freedom.",
            effects=whole(model.groups.absorbed_rank),
            count=whole(model.rank),
            df=whole(model.df_residual),
        )
    )


def _within_share(model: Estimates) -> Iterator[Message]:
    if model.df_model and 0 <= model.within_r_squared < 1:
        total = short(model.deviance / (1 - model.within_r_squared), 6)
        share = f"1 − {short(model.deviance, 6)} / {total} = {fixed(model.within_r_squared, 4)}"
        value = f"1 − SSE / {product_symbol(model, 'ỹ', 'ỹ')} = {share}"
        yield Message("{name} = {value}", name=Message("Within R-squared"), value=value)


def _within_information(model: Estimates, bread: str) -> Iterator[Part]:
    if not model.likelihood.has_dispersion:
        yield MathLines([f"V = {bread}⁻¹"])
        return
    is_linear = model.likelihood.is_least_squares
    symbol, squares = ("s²", "SSE") if is_linear else ("φ", "Σ (w (y − μ)² / v(μ))")
    value = f"{short(model.pearson, 5)} / {whole(model.df_residual)} = {short(model.dispersion, 5)}"
    yield MathLines([f"{symbol} = {squares} / (n − p) = {value}", f"V = {symbol} {bread}⁻¹"])


def _linear_mixed(model: Estimates) -> Iterator[Part]:
    is_restricted, rows = model.spec.method == "reml", "diag(1 / w)" if model.spec.roles.weights else "I"
    yield Heading(Message("The mixed model"))
    yield Paragraph(
        sentences(
            *_setting(model),
            Message(
                "The random effects u are normal, with the covariance G. "
                "So the rows of a group are correlated, "
                "and y has the covariance Σ. For a given Σ, generalized least squares gives b."
            ),
        )
    )
    yield MathLines(
        [
            "y = Xb + Zu + e",
            f"Σ = ZGZ′ + σ² {rows}",
            "(X′Σ⁻¹X) b = X′Σ⁻¹y",
            "r = y − Xb",
        ]
    )
    yield Paragraph(
        Message(
            "G and σ² are searched for, to maximize the restricted log-likelihood (REML). It allows for the "
            "p coefficients having been estimated."
        )
        if is_restricted
        else Message("G and σ² are searched for, to maximize the log-likelihood.")
    )
    rest = "log |X′Σ⁻¹X| + (n − p) log 2π" if is_restricted else "n log 2π"
    yield MathLines([f"−2ℓ = log |Σ| + r′Σ⁻¹r + {rest} = {short(-2 * model.loglik, 6)}"])
    yield Paragraph(
        Message("A group's predicted effect is drawn toward 0, the more so the fewer rows it has.")
    )
    yield MathLines(["û = GZ′Σ⁻¹r"])


def _generalized_information() -> Iterator[Part]:
    yield Paragraph(
        Message(
            "The coefficients' covariance V rests on the estimated Σ. "
            "Satterthwaite's degrees of freedom allow "
            "for that: they are 2v² / Var(v) for an entry v on the diagonal of V."
        )
    )
    yield MathLines(["V = (X′Σ⁻¹X)⁻¹"])


def _laplace(model: Estimates) -> Iterator[Part]:
    yield Heading(Message("The mixed model"))
    yield Paragraph(
        sentences(
            *_setting(model),
            Message(
                "The random effects u are normal, with the covariance G. "
                "The likelihood is an integral over u. "
                "Laplace's method approximates it about the likeliest effects û, where the rows have the "
                "information W. b and G are searched for, to maximize it."
            ),
        )
    )
    value = f" = {short(model.loglik, 6)}" if isfinite(model.loglik) else ""
    yield MathLines(
        [
            with_offset(model.design, f"{model.likelihood.link.formulas[0]} = Xb + Zu"),
            f"ℓ = log f(y | û) − ½ û′G⁻¹û − ½ log |I + GZ′WZ|{value}",
        ]
    )


def _joint_information() -> Iterator[Part]:
    yield Paragraph(
        Message(
            "The coefficients' covariance V is their part of the inverse of the curvature of −ℓ in all the "
            "parameters, the variances included."
        )
    )
