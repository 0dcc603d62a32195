"""Kaiki's models as scikit-learn estimators."""

import re
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from kaiki.api.fit import Fit
from kaiki.api.fitting import fit_spec, with_penalty
from kaiki.api.model import Model
from kaiki.data.inputs import Borrowed
from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic, sum_in_threads
from kaiki.design.frames import Roles
from kaiki.design.unseen import checked_choice
from kaiki.errors import KaikiError, missing_extra
from kaiki.estimation.penalties import PENALTIES
from kaiki.estimation.records import Equation, Lazy
from kaiki.estimation.shrinkage.elastic_net import ElasticNet
from kaiki.estimation.solve import solve
from kaiki.estimation.spec import Spec
from kaiki.formula.names import fold
from kaiki.likelihoods.choose import choose_likelihood
from kaiki.likelihoods.family import Family
from kaiki.likelihoods.likelihood import FAR
from kaiki.likelihoods.links import Link
from kaiki.likelihoods.smoothed import SmoothedMultinomial
from kaiki.messages import Message
from kaiki.notes import Note, silenced, warn

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise missing_extra("sklearn") from error

__all__ = ["GLMClassifier", "GLMRegressor"]

_METHODS = ("auto", "ml", "firth")
# The other warnings are about standard errors, and stay in the model's notes.
_WARNINGS_ABOUT_PREDICTIONS = ("separation", "firth_fallback", "boundary")
_TRANSPOSE_FROM_COLUMNS = 8
_TRANSPOSE_CELLS = 1 << 16


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What both estimators do: turn X into named columns, fit, and predict."""

    link: str | Link | None
    formula: str | None
    fit_intercept: bool
    penalty: str | ElasticNet | None
    method: str
    unseen: str
    model_: Model

    def _columns(self, X: Any, fitting_as: str | Family | None = None) -> dict[str, Any]:
        """X's columns by name, not copied unless a fit is quicker for it."""
        fitting = fitting_as is not None
        keys = getattr(X, "column_names", None) if hasattr(X, "num_rows") else getattr(X, "columns", None)
        if keys is not None:
            validate_data(self, X, reset=fitting, skip_check_array=True)
            if fitting and all(isinstance(key, str) for key in keys):
                self.feature_names_in_ = np.array(keys, dtype=object)  # older releases miss those of PyArrow
            columns = [X[key] for key in keys]
        else:
            # The fit and the predictions show missing values anyway, so a pass to look for them is saved.
            X = validate_data(self, X, reset=fitting, dtype=[np.float64, np.float32], ensure_all_finite=False)
            many_passes = (
                fitting_as is not None and not choose_likelihood(fitting_as, self.link).is_least_squares
            )
            columns = list(_by_column(X) if many_passes else X.T)
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(len(columns))])
        return dict(zip(names, columns, strict=True))

    def _fit(self, columns: dict[str, Any], y: Array, weights: Array | None, family: str | Family) -> None:
        """Keep the model, and the version of it that predicts."""
        if self.method not in _METHODS:
            raise KaikiError(
                'method= must be one of {known}, not "{value}".', known=_METHODS, value=self.method
            )
        checked_choice(self.unseen)
        terms = self._terms()
        # Were the formula able to name them, the response and the weights could serve as predictors.
        taken = {*columns, *re.findall(r"\w+", fold(terms))}
        response, weight = _unused("y", taken), None if weights is None else _unused("sample_weight", taken)
        data = Borrowed(columns | {response: y} | ({weight: weights} if weight else {}))
        formula = f"{response} ~ {terms}"
        # A fold may then lack all but one level of a factor.
        takes_any_level = self.unseen != "refuse" or "lump(" in terms

        def fit_by(method: str) -> Fit:
            spec = Spec(formula, choose_likelihood(family, self.link), PENALTIES.get(method), Roles(weight))
            with silenced():
                return fit_spec(with_penalty(spec, self.penalty), data, is_part=takes_any_level)

        fit, notes = fit_by("firth" if self.method == "firth" else "ml"), []
        if fit.estimates.rows < (len(y) if weights is None else np.count_nonzero(weights)):
            raise _incomplete()
        falls_back = self.method == "auto" and bool(fit.regression.solution.unbounded)
        if falls_back and fit.estimates.spec.likelihood.has_jeffreys_prior:
            message = Message(
                "The data is separated, so some estimates would be infinite. Firth's method was used."
            )
            fit, notes = fit_by("firth"), [Note("firth_fallback", message, warning=True)]
        self.model_ = _without_rows(fit, notes)
        equation, notes = fit.estimates.equation, self.model_.notes
        if falls_back and fit.categories:
            message = Message(
                "The classes are separated, so model_ has estimates that are not finite. For coef_ and the "
                "predictions, half a row of each class was spread over the data."
            )
            equation, notes = _smoothed(fit), [Note("separation", message, warning=True)]
        self._predictor = Model(replace(self.model_.estimates, equation=_shortest(equation, fit)))
        warn(note for note in notes if note.code in _WARNINGS_ABOUT_PREDICTIONS)

    def _terms(self) -> str:
        response, _, terms = ("." if self.formula is None else self.formula).rpartition("~")
        if response.strip():
            raise KaikiError('formula= takes only the terms after "~", because the response is y.')
        return terms if self.fit_intercept else f"{terms} - 1"

    def _predicted(self, X: Any, scale: str) -> Array:
        check_is_fitted(self)
        columns = self._columns(X)
        values = self._predictor.predict(columns, scale, unseen=self.unseen)
        if np.isnan(values).any() and (self.unseen != "nan" or self._has_gaps(columns)):
            raise _incomplete()
        return values

    def _has_gaps(self, columns: dict[str, Any]) -> bool:
        """Whether some row has no prediction for another reason than an unseen level."""
        with silenced():
            return bool(np.isnan(self._predictor.predict(columns, "link", unseen="average")).any())

    def _coefficients(self) -> tuple[Array, Array]:
        """The intercepts and the other coefficients, with a row for each linear predictor."""
        equation = self._predictor.estimates.equation
        first = int(equation.design.intercept)
        estimates = equation.estimates.reshape(len(equation.likelihood.formulas), -1)
        return estimates[:, :first].sum(axis=1), estimates[:, first:]


class GLMRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A generalized linear model.

    Args:
        family: Any family of `kaiki.glm` whose response is a number.
        link: Any link of `kaiki.glm`. By default the family's usual one.
        formula: The terms after `~`, in the names of X's columns, or `x0`, `x1`, ... for an array.
            By default every column.
        fit_intercept: Whether the model has an intercept.
        penalty: `"lasso"`, `"ridge"` or a `kaiki.ElasticNet`. By default there is none.
        method: `"ml"`, `"firth"`, or `"auto"` for Firth's method only where the data is separated.
        unseen: For a level that the fit has not seen: `"refuse"`, `"nan"`, or `"average"` to predict it as
            the average of the factor's levels, which lets cross-validation go on.

    Attributes:
        coef_: A coefficient for each column of the design, in the order of `model_.coef`.
        intercept_: The intercept, or 0.
        model_: The `kaiki.Model`, with the standard errors and the summary. It holds no rows.
    """

    def __init__(
        self,
        family: str | Family = "gaussian",
        link: str | Link | None = None,
        *,
        formula: str | None = None,
        fit_intercept: bool = True,
        penalty: str | ElasticNet | None = None,
        method: str = "auto",
        unseen: str = "refuse",
    ) -> None:
        self.family, self.link, self.formula = family, link, formula
        self.fit_intercept, self.penalty, self.method, self.unseen = fit_intercept, penalty, method, unseen

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        try:
            tags.target_tags.positive_only = choose_likelihood(self.family, self.link).mean_range[0] >= 0
        except KaikiError:
            return tags  # fit() is the place to refuse a parameter
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `sample_weight` gives the prior weights, as `weights=` of `kaiki.glm` does."""
        if choose_likelihood(self.family, self.link).models_categories:
            raise KaikiError(
                "The {family} family predicts categories, not numbers. Use GLMClassifier or kk.glm.",
                family=self.family,
            )
        y, weights = _targets(self, X, y, sample_weight, np.float64)
        self._fit(self._columns(X, self.family), y, weights, self.family)
        self._y_range = (1e-9 * y.mean(), y.max()) if self._predictor.estimates.equation.limits else None
        (self.intercept_,), (self.coef_,) = self._coefficients()
        return self

    def predict(self, X: Any) -> Array:
        """The mean response of each row."""
        eta = self._predicted(X, "link")
        with Arithmetic():
            means: Array = self.model_.link.inverse(eta)
        # Under separation a mean can be exactly 0 or infinite, and no deviance could score that.
        return np.where(np.isinf(eta), np.clip(means, *self._y_range), means) if self._y_range else means


class GLMClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Logistic regression: binomial for two classes, and multinomial for more.

    The arguments are those of `GLMRegressor`. Another link than the logit, and `method="firth"`, are for two
    classes. With more, `"auto"` keeps separated estimates finite by adding half a row of each class.

    Attributes:
        classes_: The classes, sorted. With two, the second is the event.
        coef_: One row of coefficients for two classes. Else a row for each, and the rows add up to 0.
        intercept_: The intercept of each row of `coef_`.
        model_: The `kaiki.Model`, which compares each class with the first. It holds no rows.
    """

    def __init__(
        self,
        link: str | Link = "logit",
        *,
        formula: str | None = None,
        fit_intercept: bool = True,
        penalty: str | ElasticNet | None = None,
        method: str = "auto",
        unseen: str = "refuse",
    ) -> None:
        self.link, self.formula, self.fit_intercept = link, formula, fit_intercept
        self.penalty, self.method, self.unseen = penalty, method, unseen

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._is_for_many_classes()
        return tags

    def _is_for_many_classes(self) -> bool:
        try:
            choose_likelihood("multinomial", self.link)
        except KaikiError:
            return False
        return self.method != "firth"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `sample_weight` gives the prior weights, as `weights=` of `kaiki.glm` does."""
        y, weights = _targets(self, X, y, sample_weight, None)
        columns = self._columns(X, "binomial")
        self.classes_ = _classes(y if weights is None else y[weights > 0])
        if len(self.classes_) == 2:
            self._fit(columns, (y == self.classes_[1]).astype(float), weights, "binomial")
            self.intercept_, self.coef_ = self._coefficients()
            return self
        if not self._is_for_many_classes():
            # scikit-learn's checks look for the first sentence.
            raise KaikiError(
                'Only binary classification is supported. That is so with method="firth" and any link but '
                "the logit. For {count} classes, use the defaults, or wrap the estimator in "
                "OneVsRestClassifier.",
                count=len(self.classes_),
            )
        self._fit(columns, y, weights, "multinomial")
        self.intercept_, self.coef_ = map(_for_every_class, self._coefficients())
        return self

    def decision_function(self, X: Any) -> Array:
        """Of two classes, the event's log-odds, whatever the link. Else each class's linear predictor."""
        scores = self._log_chances(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class."""
        return np.asarray(softmax(self._log_chances(X), axis=1))

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        logs = self._log_chances(X)
        classes, lost = self.classes_[logs.argmax(axis=1)], np.isnan(logs[:, 0])
        if not lost.any():
            return np.asarray(classes)
        return np.where(lost, np.nan, classes if classes.dtype.kind in "iuf" else classes.astype(object))

    @Arithmetic()
    def _log_chances(self, X: Any) -> Array:
        """Each class's log probability, give or take a number for each row.

        They are kept finite, so that even rows that are far out or separated can be ranked.
        """
        check_is_fitted(self)
        equation = self._predictor.estimates.equation
        if len(self.classes_) == 2:
            low, high = equation.likelihood.eta_range
            eta = np.clip(self._predicted(X, "link"), max(low, -1e100), min(high, 1e100))
            event, other = equation.likelihood.link.log_tails(eta)[:2]
            logs = np.fmax(np.column_stack([other, event]), -1e100)
            return np.where(np.isnan(eta)[:, None], np.nan, logs)
        if equation.limits:  # log-odds against a class that is ruled out are all infinite
            logs = np.maximum(np.log(self._predicted(X, "response")), -FAR)
            return np.asarray(logs - logs.mean(axis=1, keepdims=True))
        logs = _for_every_class(self._predicted(X, "link").T)
        logs[:, np.isnan(logs[1])] = np.nan
        return logs.T


def _targets(estimator: Any, X: Any, y: Any, sample_weight: Any, dtype: Any) -> tuple[Array, Array | None]:
    if y is None:
        raise KaikiError(
            "{name} requires y to be passed, but the target y is None.", name=type(estimator).__name__
        )
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
    weights = None
    if sample_weight is not None:
        given = np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
        weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
        if weights.ndim > 1 or weights.min() < 0 or not weights.any():
            raise KaikiError("sample_weight needs one number for each row: none negative, and not all zero.")
    check_consistent_length(X, y, weights)
    return y, weights


def _classes(y: Array) -> Array:
    classes = np.unique(np.array(list(set(y.tolist())), object) if y.dtype == object else y)
    # It sorts what it is given, and warns if there are under two rows to a class.
    check_classification_targets(np.resize(classes, min(len(y), 3 * len(classes))))
    if len(classes) < 2:
        raise KaikiError("y has only one class, {name}, and a classifier needs two.", name=classes[0])
    return classes


def _for_every_class(against_first: Array) -> Array:
    """With a row for the first class too, and centred as scikit-learn's are, unless some are infinite."""
    values = np.insert(against_first, 0, 0.0, axis=0)
    with Arithmetic():
        values -= np.where(np.isfinite(means := values.mean(axis=0)), means, 0.0)
    return values


def _incomplete() -> KaikiError:
    return KaikiError("X has missing values (NaN). Impute them, or leave their rows out.")


def _unused(name: str, taken: set[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name


def _by_column(X: Array) -> Array:
    """X′. Gathering many strided columns on every pass costs more than one copy in cache-sized blocks."""
    if X.flags.f_contiguous or X.shape[1] < _TRANSPOSE_FROM_COLUMNS or X.size <= _TRANSPOSE_CELLS:
        return X.T
    transposed, step = np.empty(X.shape[::-1], X.dtype), max(_TRANSPOSE_CELLS // X.shape[1], 64)

    def copy(start: int) -> None:
        transposed[:, start : start + step] = X[start : start + step].T

    sum_in_threads(copy, range(0, len(X), step))
    return transposed


def _without_rows(fit: Fit, notes: list[Note]) -> Model:
    """The residuals' quartiles and the columns' ranges are left out, because they would slow the fit."""
    estimates = fit.estimates
    known = estimates.lazy.compute(["null_deviance", "loglik", "theta_se", "wald_overall"])
    lazy = Lazy(known | {"residual_quartiles": None})
    return Model(replace(estimates, lazy=lazy, ranges=None).noting(notes))


@Arithmetic()
def _smoothed(fit: Fit) -> Equation:
    """The multinomial model once half a row of each class is spread over the rows. It is always finite."""
    rows, estimates, added = fit.regression.rows, fit.estimates, len(fit.categories) / 2
    likelihood = SmoothedMultinomial(fit.categories, added / (rows.totals.weight + added))
    centred = solve(replace(estimates.spec, likelihood=likelihood), rows).coefficients
    return replace(estimates.equation, centred=centred, shown={}, limits=())


@Arithmetic()
def _shortest(equation: Equation, fit: Fit) -> Equation:
    """Of all the coefficients that fit collinear columns equally well, the shortest: b - N(N′N)⁻¹N′b.

    Dropping the later columns, as a summary does, predicts badly with more columns than rows.
    """
    aliased, centred = fit.regression.solution.aliased, equation.centred
    if aliased and len(aliased.vectors):
        slopes = np.arange(len(centred)) % equation.design.width >= equation.design.intercept
        centred = centred - np.linalg.lstsq(aliased.vectors.T[slopes], centred[slopes])[0] @ aliased.vectors
    infinite = {column: value for column, value in equation.shown.items() if np.isinf(value)}
    return replace(equation, centred=centred, shown=infinite, undetermined=None)
