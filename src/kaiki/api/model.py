"""`Model`: what is known of a fit without its rows."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from kaiki.api.frames import as_frame
from kaiki.data.inputs import Borrowed, open_source
from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Estimates, Regression
from kaiki.inference import prediction, tables
from kaiki.inference.hypotheses import unknown_coefficient, wald_test
from kaiki.inference.new_rows import Matcher, NewRows
from kaiki.likelihoods.family import Family
from kaiki.likelihoods.links import Link
from kaiki.notes import Note, warn


def _number(name: str, meaning: str) -> Any:
    return property(lambda self: getattr(self.estimates, name), doc=meaning)


class Model:
    """A fitted model that holds no rows. It is what `save` writes and `load` returns.

    A number that does not exist for a model is NaN.
    """

    nobs: float = _number("nobs", "The rows used, with repeated rows counted in full.")
    df_residual: float = _number("df_residual", "`nobs` less the number of estimable coefficients.")
    deviance: float = _number(
        "deviance", "The residual deviance: for a linear model, the residual sum of squares."
    )
    null_deviance: float = _number("null_deviance", "The deviance with only the intercept and the offset.")
    dispersion: float = _number(
        "dispersion", "Pearson's χ² over `df_residual`, or 1 where the family fixes it."
    )
    loglik: float = _number("loglik", "The log-likelihood, by R's conventions.")
    aic: float = _number("aic", "Akaike's information criterion.")
    bic: float = _number("bic", "The Bayesian information criterion.")
    sigma: float = _number("sigma", "The residual standard error of a Gaussian model.")
    r_squared: float = _number("r_squared", "The share of the variation that a linear model explains.")
    adj_r_squared: float = _number("adj_r_squared", "R², adjusted for the number of coefficients.")
    within_r_squared: float = _number("within_r_squared", "R² of what absorbed effects leave to explain.")
    f_statistic: float = _number("f_statistic", "A linear model's F of all terms against none.")
    theta: float = _number("theta", "The negative binomial's θ, where the variance is μ + μ²/θ.")
    theta_se: float = _number("theta_se", "The standard error of θ, where that was estimated.")

    def __init__(self, estimates: Estimates, pandas: bool = False) -> None:
        self.estimates, self._pandas = estimates, pandas
        #: The files that it was fitted on, which nothing that it writes may replace.
        self._inputs: Sequence[str] = ()

    @classmethod
    def from_coefficients(
        cls,
        formula: str,
        coef: Mapping[str, float] | Sequence[float],
        family: str | Family = "gaussian",
        link: str | Link | None = None,
        dispersion: float | None = None,
        reference: Mapping[str, object] | None = None,
    ) -> "Model":
        """A published or assumed equation, to predict and simulate from.

        `coef` is named as a fit's is, or is a list in that order if there are no factors. A factor's
        baseline is named in `reference`. A value that is neither it nor has a coefficient is refused.
        """
        from kaiki.api.assumed import assumed_estimates

        return Model(assumed_estimates(formula, coef, family, link, dispersion, reference or {}))

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self.estimates.design.formula

    @property
    def family(self) -> Family:
        """The distribution of the response."""
        return cast(Family, self.estimates.likelihood.family)

    @property
    def categories(self) -> list[Any]:
        """The values of an ordinal or multinomial response, in the order of `predict`'s columns."""
        return list(self.estimates.likelihood.categories)

    @property
    def strength(self) -> float:
        """That of the penalty, as it was given or chosen."""
        return self.estimates.path.strength if self.estimates.path else np.nan

    @property
    def link(self) -> Link:
        """The link function."""
        return self.estimates.likelihood.link

    @cached_property
    def coef(self) -> dict[str, float]:
        """The coefficients, in R's order: NaN if aliased, ±inf under separation."""
        return self._by_name(self.estimates.equation.estimates)

    @cached_property
    def se(self) -> dict[str, float]:
        """The coefficients' standard errors."""
        return self._by_name(self.estimates.standard_errors)

    @property
    def notes(self) -> list[Note]:
        """What was assumed or found. Each note has a stable `code` and its `text`."""
        return list(self.estimates.notes)

    def vcov(self, terms: str | Sequence[str] | None = None) -> Array:
        """The covariance matrix, or its part for some coefficients or whole terms. At most 5,000 rows."""
        covariance = self.estimates.uncentred_covariance
        if covariance is None:
            raise KaikiError("A model made from coefficients has no covariance.")
        columns = self._columns([terms] if isinstance(terms, str) else terms)
        matrix = covariance.of_columns(columns).matrix()
        unknown = np.isnan(self.estimates.standard_errors[columns])
        matrix[unknown] = matrix[:, unknown] = np.nan
        return matrix

    def summary(self, lang: str | None = None) -> Any:
        """The printed summary, as a string that a notebook shows as HTML. `lang` is "en" or "ja"."""
        from kaiki.present.summary import summarize

        return summarize(self.estimates, lang)

    def __str__(self) -> str:
        return str(self.summary())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return str(self.summary()._repr_html_())

    def tidy(
        self, level: float = 0.95, exponentiate: bool = False, ci: str = "wald", *, standardize: bool = False
    ) -> Any:
        """A row for each coefficient: its estimate, standard error, test and confidence interval.

        `exponentiate` gives odds or rate ratios. `ci="profile"` needs a `Fit` with the model's own
        covariance. `standardize` gives the change for one standard deviation, and needs a `Fit`.
        """
        return as_frame(self.coefficient_columns(level, exponentiate, ci, standardize), self._pandas)

    def coefficient_columns(
        self, level: float = 0.95, exponentiate: bool = False, ci: str = "wald", standardize: bool = False
    ) -> Columns:
        """`tidy` as a plain dict of columns."""
        if ci not in ("wald", "profile"):
            raise KaikiError('ci= must be "wald" or "profile", not "{value}".', value=ci)
        table = tables.coefficient_table(self.estimates, level)
        if ci == "profile":
            table |= self._profile_limits(level)
        if standardize:
            table = self._standardized(table)
        return tables.exponentiated(table) if exponentiate else table

    def path(self) -> Any:
        """A penalized fit's `strength, nonzero, cv_deviance, cv_error`, strongest first."""
        if not (path := self.estimates.path):
            raise KaikiError('path() needs a penalized fit, such as one with penalty="lasso".')
        own = {"nonzero": path.nonzero, "cv_deviance": path.cv_deviance, "cv_error": path.cv_error}
        return as_frame(
            {name: values.copy() for name, values in {"strength": path.strengths, **own}.items()},
            self._pandas,
        )

    def variances(self) -> Any:
        """A mixed model's `group, term, std_dev`, with the correlations and a row for any residual."""
        from kaiki.inference.group_tables import variances

        return as_frame(variances(self.estimates), self._pandas)

    def group_effects(self) -> Any:
        """Each group's absorbed or predicted effect: `group, level, term, estimate, std_error`."""
        from kaiki.inference.group_tables import group_effects

        return as_frame(group_effects(self.estimates), self._pandas)

    def glance(self) -> Any:
        """The model's numbers as one row. A penalized fit adds its row of `path`."""
        return as_frame(
            {name: [value] for name, value in tables.model_numbers(self.estimates).items()}, self._pandas
        )

    @Arithmetic()
    def predict(
        self, data: Any, scale: str = "response", *, unseen: str = "refuse", groups: bool = True
    ) -> Array:
        """The mean of each row of `data`, NaN where a predictor is missing. `scale` may be "link".

        With categories, each row gets their probabilities, or with `scale="class"` the likeliest.
        A level that the model has not seen is refused. With `unseen="nan"` it gives NaN, and with
        `"average"` the prediction for the average of the factor's levels.
        A known group has its own effect and a new one has none. With `groups=False` none has any.
        """
        return prediction.predict(
            self._for_rows(groups).equation, self._new_rows(data, (), unseen, groups), scale
        )

    @Arithmetic()
    def predict_interval(
        self,
        data: Any,
        kind: str = "confidence",
        level: float = 0.95,
        *,
        unseen: str = "refuse",
        groups: bool = True,
    ) -> Any:
        """Predictions with limits for the mean, or with `kind="prediction"` for a new observation."""
        rows = self._new_rows(
            data, prediction.optional_columns(self.estimates) if kind == "prediction" else (), unseen, groups
        )
        origin = rows.source.origin
        pandas = origin.pandas or (self._pandas and isinstance(data, Mapping))
        index = None if origin.index is None else origin.index.repeat(len(self.categories) or 1)
        return as_frame(prediction.predict_interval(self._for_rows(groups), rows, kind, level), pandas, index)

    @Arithmetic()
    def simulate(
        self, data: Any, seed: int | np.random.Generator | None = None, *, groups: bool = True
    ) -> Array:
        """A new response for each row of `data`, drawn from the model. `groups` is that of `predict`."""
        rows = self._new_rows(data, prediction.optional_columns(self.estimates), groups=groups)
        return prediction.simulate(self._for_rows(groups), rows, seed)

    @Arithmetic()
    def score(self, data: Any, *, unseen: str = "refuse", groups: bool = True) -> Any:
        """One row on how well the responses of `data` are predicted.

        It has the mean deviance, RMSE and MAE, and AUC and Brier score where they apply. With categories it
        has the deviance, Brier score and accuracy. `unseen` and `groups` are those of `predict`.
        """
        from kaiki.diagnostics.observed import scored_columns
        from kaiki.diagnostics.scoring import score

        rows = self._new_rows(data, scored_columns(self.estimates), unseen, groups)
        return as_frame(score(self._for_rows(groups), rows), self._pandas)

    @Arithmetic()
    def design(self, data: Any) -> Any:
        """The model matrix of the rows of `data`, with a column for each coefficient."""
        from kaiki.inference.model_matrix import model_matrix

        rows = self._new_rows(data, groups=False)
        origin = rows.source.origin
        return as_frame(model_matrix(self.estimates.without_groups, rows), origin.pandas, origin.index)

    @Arithmetic()
    def test(self, *hypotheses: str) -> Any:
        """The joint Wald test of linear hypotheses, such as `test("x = 0", "a[q] = a[r]")`."""
        return as_frame(wald_test(self.estimates, hypotheses), self._pandas)

    def explain(self, lang: str | None = None) -> Any:
        """What the numbers mean in plain sentences, as far as that needs no rows."""
        from kaiki.present.explain import explain_model

        return explain_model(self.estimates, lang)

    @Arithmetic()
    def plot(
        self,
        kind: str = "fit",
        *,
        terms: str | Sequence[str] | None = None,
        labels: Mapping[str, str] | None = None,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        reference: object = None,
        adjust: str | None = None,
        exponentiate: bool | None = None,
        level: float | None = None,
        residuals: bool = False,
        data: Any = None,
        unseen: str = "refuse",
        ax: Any = None,
        lang: str | None = None,
    ) -> Any:
        """A Matplotlib figure. `by`, `at`, `reference`, `adjust` and `level` are those of `contrasts`.

        A model without rows has "fit", over its saved ranges or `at`, "coefficients", "groups" and "path".

        Args:
            kind: "fit", "coefficients", "diagnostics", "means", "contrasts", "groups", "path", "roc",
                "calibration", "lift" or "rootogram".
            terms: The columns, coefficients or groupings to show.
            labels: Text for columns and levels, such as `{"smoke": "Smoking", "smoke[1]": "yes"}`.
            exponentiate: Whether contrasts are ratios. By default they are where the link gives ratios.
            residuals: Join each point of "fit" to its fitted mean.
            data: New rows for "roc", "calibration" and "lift". `unseen` is that of `predict`.
            ax: Axes of your own to draw on: one, or one for each panel.
        """
        from kaiki.diagnostics.observed import scored_columns
        from kaiki.present.plots import PlotOptions, plot

        rows = None if data is None else self._new_rows(data, scored_columns(self.estimates), unseen)
        options = PlotOptions(
            terms=terms,
            labels=labels,
            by=by,
            at=at,
            reference=reference,
            adjust=adjust,
            exponentiate=exponentiate,
            level=level,
            residuals=residuals or None,
            data=rows,
        )
        return plot(self._plotted, kind, ax, lang, options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, with no data rows. The loaded model predicts bit for bit the same."""
        from kaiki.saved.document import write_document
        from kaiki.saved.writing import model_record

        write_document(model_record(self.estimates, self._pandas), path, self._inputs)

    @property
    def _plotted(self) -> Regression | Estimates:
        return self.estimates

    def _profile_limits(self, level: float) -> Columns:
        raise KaikiError("Profile intervals need the data, which only a fit has.")

    def _standardized(self, table: Columns) -> Columns:
        raise KaikiError("Standardized coefficients need the data, which only a fit has.")

    def _by_name(self, values: Array) -> dict[str, float]:
        names, numbers = self.estimates.names, values.tolist()
        listed = self.estimates.equation.listed
        return dict(zip(map(names.__getitem__, listed), map(numbers.__getitem__, listed), strict=True))

    def _columns(self, wanted: Sequence[str] | None) -> Array:
        equation = self.estimates.equation
        if wanted is None:
            return np.array(equation.listed, dtype=np.intp)
        known: dict[str, Any] = {equation.names[column]: [column] for column in equation.listed}
        known |= {term.label: term.columns for term in equation.terms}
        for name in wanted:
            if name not in known:
                raise unknown_coefficient(str(name), list(known))
        return np.array([column for name in wanted for column in known[name]], dtype=np.intp)

    def _for_rows(self, groups: bool) -> Estimates:
        return self.estimates if groups else self.estimates.without_groups

    def _new_rows(
        self, data: Any, optional: Sequence[str] = (), unseen: str = "refuse", groups: bool = True
    ) -> NewRows:
        matcher = Matcher(self._for_rows(groups).design, optional)
        source = open_source(Borrowed(data) if isinstance(data, Mapping) else data, matcher, matcher.text)
        warn(source.origin.notes)
        return NewRows(source, matcher.names, self.estimates.notes, unseen, self.estimates.ranges)


def load(path: str | os.PathLike[str], family: Family | None = None, link: Link | None = None) -> Model:
    """The model that `save` wrote. A model with a family or link of your own needs that object again."""
    from kaiki.saved.document import damaged, read_document
    from kaiki.saved.reading import estimates_of, require_own_objects

    record = read_document(path)
    require_own_objects(record, family, link)
    try:
        return Model(estimates_of(record, family, link), record["data"]["pandas"])
    except (LookupError, TypeError, ValueError, AttributeError):
        raise damaged(path) from None
