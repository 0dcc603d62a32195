"""`Fit`: a model that also knows its data."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from kaiki.api.frames import DATA_FILES, as_frame
from kaiki.api.model import Model
from kaiki.data.table import Array
from kaiki.data.threads import Arithmetic
from kaiki.design.screening import Screening
from kaiki.diagnostics import influence
from kaiki.errors import KaikiError
from kaiki.estimation.records import Columns, Regression
from kaiki.estimation.spec import Spec
from kaiki.inference import prediction


class FitCall(NamedTuple):
    """What a refit needs of the call of `lm` or `glm`."""

    fitter: Callable[..., "Fit"]
    #: Before it met the data, which may have added its own weights.
    spec: Spec
    #: As it was given. That of `spec` may be only the default for clusters.
    vcov: str
    #: It has the columns that a refit may add. None once the fit has been pickled.
    data: Any
    screening: Screening
    #: After `step`: the fit that had all the candidate terms, and the criterion of each selection since.
    candidates: "Fit | None" = None
    criteria: tuple[str, ...] = ()


class Fit(Model):
    """A `Model` with the rows that it was fitted on. Its estimates outlast any edit to the data."""

    def __init__(self, regression: Regression, call: FitCall | None = None) -> None:
        super().__init__(regression.estimates, regression.rows.source.origin.pandas)
        self._regression, self._inputs = regression, regression.rows.source.origin.paths
        self._call = call
        DATA_FILES.update(self._inputs)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the columns that were fitted, and none of the user's others."""
        call = self._call
        if call is None or isinstance(call.data, str | os.PathLike):
            return vars(self)
        return vars(self) | {"_call": call._replace(data=None)}

    @property
    def regression(self) -> Regression:
        """The records of the fit. Whoever reads its rows next first makes sure that they are unchanged."""
        self._regression.rows.doubt()
        return self._regression

    @cached_property
    def fitted(self) -> Array:
        """The fitted mean of each input row, or its row of probabilities. NaN for the rows left out."""
        with Arithmetic():
            return prediction.fitted(self.regression)

    @Arithmetic()
    def residuals(self, kind: str = "response", seed: int = 0) -> Array:
        """A residual for each input row: "response", "deviance", "pearson" or "quantile"."""
        return influence.residuals(self.regression, kind, seed)

    @Arithmetic()
    def augment(self) -> Any:
        """A row for each input row: `fitted, residual, std_residual, leverage, cooks_distance`.

        With categories, `likeliest` and `probability` replace the first two. Only a GLM has `std_residual`.
        A penalized fit has only the first two.
        """
        return as_frame(
            influence.augment(self.regression), self._pandas, self.regression.rows.source.origin.index
        )

    @Arithmetic()
    def anova(self, type: int = 2) -> Any:
        """A test of each term: after the earlier terms (type 1), those that do not contain it
        (2), or all (3).
        """
        from kaiki.inference.anova import anova

        return as_frame(anova(self.regression, type), self._pandas)

    @Arithmetic()
    def effects(
        self,
        at: Mapping[str, object] | None = None,
        *,
        by: str | Sequence[str] | None = None,
        terms: Sequence[str] | None = None,
        ratio: bool = False,
        level: float = 0.95,
    ) -> Any:
        """Average marginal effects: slopes for numbers, differences from the baseline for
        factors and 0/1 columns.

        Args:
            at: Values to hold columns at, such as `{"age": [30, 50]}`. Each combination gets its own rows.
            by: Columns within whose groups the effects are averaged.
            terms: The columns to report, if not all.
            ratio: Give ratios of the average predictions, such as risk ratios, in place of differences.
            level: The confidence level.
        """
        from kaiki.inference.effects import effects

        return as_frame(effects(self.regression, at, by, terms, ratio, level), self._pandas)

    @Arithmetic()
    def means(
        self,
        term: str | Sequence[str],
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        *,
        level: float = 0.95,
    ) -> Any:
        """Adjusted means: other factors weigh equally, and numbers stand at their means.

        Args:
            term: The column, or columns, whose values each get a mean.
            by: Columns within whose values the means are given.
            at: Values to hold columns at, such as `{"age": [30, 50]}`.
            level: The confidence level.
        """
        from kaiki.inference.means import means

        return as_frame(means(self.regression, term, by, at, level), self._pandas)

    @Arithmetic()
    def contrasts(
        self,
        term: str | Sequence[str],
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        *,
        reference: object = None,
        adjust: str | None = None,
        exponentiate: bool = False,
        level: float = 0.95,
    ) -> Any:
        """Differences of the adjusted means on the link scale, later less earlier. See `means`.

        Args:
            reference: The value that each other is compared with. By default all pairs are compared.
            adjust: `"tukey"` (the default for pairs), `"dunnett"` (against a level), `"holm"`,
                `"bonferroni"` or `"none"` (for a number). It widens the intervals too.
            exponentiate: Give odds or rate ratios.
        """
        from kaiki.inference.contrasts import contrasts

        table = contrasts(self.regression, term, by, at, reference, adjust, exponentiate, level)
        return as_frame(table, self._pandas)

    def update(self, formula: str = ". ~ .", **options: Any) -> "Fit":
        """A new fit on the same data. A dot stands for that side of this formula, as in `". ~ . + x"`.

        `options` are those of `glm`, and replace this fit's. None takes one away. Another `family` comes
        with its own link, and `data` gives other rows.
        """
        from kaiki.api.refitting import update

        return update(self, formula, options)

    def step(self, criterion: str = "aic") -> "Fit":
        """The fit of the terms that stepwise selection keeps, by `"aic"` or `"bic"`, on the same rows.

        Its notes list the steps. Its p-values are optimistic.
        """
        from kaiki.api.stepping import step

        return step(self, criterion)

    def validate(self, folds: int | str = 10, group: str | None = None, seed: int = 0) -> Any:
        """`score` by cross-validation, with standard errors. Each fold learns its own knots and scales.

        It also chooses its own penalty strength and, after `step`, its own terms.

        Args:
            folds: How many folds, or the column that names each row's.
            group: A column whose rows stay in one fold, such as a patient's visits. By default, the
                fit's `cluster`, or its penalty's column of folds.
            seed: The same seed gives the same folds.
        """
        from kaiki.api.refitting import validate

        return as_frame(validate(self, folds, group, seed), self._pandas)

    @Arithmetic()
    def vif(self) -> Any:
        """The generalized variance inflation factor of each term."""
        from kaiki.diagnostics.collinearity import variance_inflation

        return as_frame(variance_inflation(self.regression), self._pandas)

    @Arithmetic()
    def check(self, lang: str | None = None) -> Any:
        """What the diagnostics find, each finding with its `code`, its evidence and its remedy."""
        from kaiki.diagnostics.checks import run_checks

        return run_checks(self.regression, lang)

    @Arithmetic()
    def explain(self, lang: str | None = None) -> Any:
        """What the numbers mean in plain sentences, and the working behind them."""
        from kaiki.present.explain import explain

        return explain(self.regression, lang)

    @property
    def _plotted(self) -> Regression:
        return self.regression

    @Arithmetic()
    def report(
        self,
        path: str | os.PathLike[str],
        lang: str | None = None,
        *,
        level: float = 0.95,
        tables: Mapping[str, Any] | None = None,
        command: str | None = None,
    ) -> None:
        """Write one self-contained HTML file.

        Args:
            level: The confidence level of its tables, plots and sentences. Its tests are at 1 - `level`.
            tables: More frames of results by their captions, such as `{"Means": fit.means("g")}`.
            command: Replaces the code that it shows for reproducing the fit.
        """
        from kaiki.api.table import frame_columns
        from kaiki.present.report import write_report
        from kaiki.present.report.extra import ExtraTable

        given = {"": None} if not isinstance(tables, Mapping | None) else tables or {}
        extra = [ExtraTable(str(caption), frame_columns(frame) or {}) for caption, frame in given.items()]
        if not all(table.columns for table in extra):
            raise KaikiError("tables= takes a dict from captions to frames of results.")
        write_report(self.regression, path, lang, command, self._inputs, level=level, tables=extra)

    @Arithmetic()
    def _standardized(self, table: Columns) -> Columns:
        from kaiki.inference.standardized import standardized

        return standardized(self.regression, table)

    @Arithmetic()
    def _profile_limits(self, level: float) -> Columns:
        from kaiki.inference.profile import profile_limits

        return profile_limits(self.regression, level)
