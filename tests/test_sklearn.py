"""The scikit-learn estimators, against scikit-learn's own checks and models."""

import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris, make_blobs
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kaiki as kk
from kaiki.sklearn import GLMClassifier, GLMRegressor

EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
separated = pytest.mark.filterwarnings("ignore::kaiki.KaikiWarning")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def people(random):
    columns = {"y": random.normal(size=90), "the city": list("abc") * 30, "owner": random.random(90) < 0.5}
    dummies = pd.get_dummies(pd.DataFrame(columns), drop_first=True, dtype=float)
    matrix = dummies[["y", "the city_b", "the city_c", "owner"]].to_numpy(float)
    return columns, matrix, matrix @ [1, 2, 3, 4] + random.normal(size=90)


@separated
@parametrize_with_checks([GLMRegressor(), GLMRegressor("poisson"), GLMClassifier(), GLMClassifier("probit")])
def test_scikit_learns_checks(estimator, check):
    is_weighted = "sample_weight_equivalence" in str(check) and getattr(estimator, "link", "") == "probit"
    if is_weighted and sklearn.__version__.startswith("1.6."):
        pytest.skip("This check of 1.6 gives the two fits of a binary classifier other classes.")
    check(estimator)


@parametrize_with_checks(
    [GLMRegressor(penalty=kk.ElasticNet(1, 0.01)), GLMClassifier(penalty=kk.ElasticNet(0.5, 0.01))]
)
def test_scikit_learns_checks_with_a_penalty(estimator, check):
    check(estimator)


def test_penalties_are_scikit_learns_on_standardized_columns():
    X, y = load_iris(return_X_y=True)
    X = StandardScaler().fit_transform(X)
    ours = GLMRegressor(penalty=kk.ElasticNet(0.4, 0.05)).fit(X, y)
    assert_allclose(ours.coef_, ElasticNet(0.05, l1_ratio=0.4, tol=1e-13).fit(X, y).coef_, atol=1e-9)
    ours = GLMClassifier(penalty=kk.ElasticNet(0, 1 / len(y))).fit(X, y)
    theirs = LogisticRegression(**EXACT).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-7)


def test_a_penalty_can_be_searched_and_pickled():
    X, y = load_iris(return_X_y=True)
    grid = {"penalty": ["lasso", kk.ElasticNet(1, 100.0)]}
    best = GridSearchCV(GLMRegressor(), grid, cv=2, scoring="neg_mean_squared_error").fit(X[:, 2:], y)
    copy = pickle.loads(pickle.dumps(best.best_estimator_))
    assert copy.get_params()["penalty"] == "lasso"
    assert copy.model_.strength in copy.model_.path()["strength"].to_list()
    assert_allclose(copy.predict(X[:, 2:]), best.predict(X[:, 2:]))
    with pytest.raises(kk.KaikiError, match="firth"):
        GLMClassifier(penalty="ridge", method="firth").fit(X, y == 1)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows", [200, 8000])
def test_weighted_fits_match_scikit_learn(random, intercept, rows):
    X, weights = random.normal(size=(rows, 10)), random.uniform(0, 2, rows)
    counts = random.poisson(np.exp(0.4 * X[:, 0]))
    for ours, theirs, y in [
        (GLMRegressor(), LinearRegression(), counts),
        (GLMRegressor("poisson"), PoissonRegressor(alpha=0, **EXACT), counts / 3),
        (GLMClassifier(), LogisticRegression(C=np.inf, **EXACT), np.where(counts > 0, "case", "control")),
    ]:
        for estimator in (ours, theirs):
            estimator.set_params(fit_intercept=intercept).fit(X, y, sample_weight=weights)
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
        assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-7)
        method = "predict_proba" if hasattr(ours, "classes_") else "predict"
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("labels", [[3, 10, -1, 2], ["bus", "car", "NA", "Walk"], ["10", "9", "08", "1"]])
def test_several_classes_get_one_multinomial_model(random, intercept, labels):
    X, weights = 1 + random.normal(size=(300, 2)), random.uniform(0, 2, 300)
    y = np.array(labels)[(X @ random.normal(size=(2, 4)) + random.gumbel(size=(300, 4))).argmax(axis=1)]
    ours = GLMClassifier(fit_intercept=intercept).fit(X, y, weights)
    theirs = LogisticRegression(C=np.inf, fit_intercept=intercept, **EXACT).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-7)
    assert ours.model_.categories == list(theirs.classes_)


def test_separated_classes_get_half_a_row_each():
    X, y = load_iris(return_X_y=True)
    with pytest.warns(kk.KaikiWarning, match="half a row") as caught:
        ours = GLMClassifier().fit(X, y)
    assert len(caught) == 1
    added = np.repeat([0, 1, 2], 150)
    weights = (np.tile(y, 3) == added) + 0.5 / 150
    theirs = LogisticRegression(C=np.inf, **EXACT).fit(np.tile(X, (3, 1)), added, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-7)
    assert not np.isfinite(list(ours.model_.coef.values())).all()


def test_maximum_likelihood_keeps_the_odds_of_the_classes_that_overlap():
    X, y = load_iris(return_X_y=True)
    with pytest.warns(kk.KaikiWarning, match="Separation"):
        ours = GLMClassifier(method="ml").fit(X, y)
    theirs = LogisticRegression(C=np.inf, **EXACT).fit(X[50:], y[50:])
    assert_allclose(ours.predict_proba(X)[50:, 1:], theirs.predict_proba(X[50:]), atol=1e-6)
    assert_allclose(ours.predict_proba(X)[:50, 0], 1)


@pytest.mark.parametrize("options", [{"link": "probit"}, {"method": "firth"}])
def test_options_for_two_classes_take_more_through_one_against_the_rest(random, options):
    X, y = random.normal(size=(90, 2)), np.arange(90) % 3
    with pytest.raises(kk.KaikiError, match="OneVsRestClassifier"):
        GLMClassifier(**options).fit(X, y)
    assert OneVsRestClassifier(GLMClassifier(**options)).fit(X, y).predict_proba(X).shape == (90, 3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_may_hold_text_and_a_column_named_y(people, frame):
    columns, matrix, y = people
    ours, theirs = GLMRegressor().fit(frame(columns), y), LinearRegression().fit(matrix, y)
    assert_allclose(ours.coef_, theirs.coef_)
    assert_allclose(ours.predict(frame(columns)), theirs.predict(matrix))
    assert list(ours.model_.coef)[2] == "the city[b]"


def test_a_formula_chooses_and_transforms_columns(people):
    columns, matrix, y = people
    frame = pd.DataFrame(columns).assign(unused=np.nan)
    ours = GLMRegressor(formula="~ y + I(y^2) + offset(2 * y)").fit(frame, y)
    square, slope, intercept = np.polyfit(matrix[:, 0], y, 2)
    assert_allclose([ours.intercept_, *ours.coef_], [intercept, slope - 2, square])
    assert_allclose(ours.predict(frame), np.polyval([square, slope, intercept], matrix[:, 0]))


def test_grid_search_over_a_pipeline_finds_the_curve(random):
    X = random.normal(size=(300, 2))
    y = random.random(300) < 1 / (1 + np.exp(1 - 2 * X[:, 0] ** 2))
    grid = {"glmclassifier__formula": [None, "x1 + poly(x0, 2)"], "glmclassifier__link": ["logit", "probit"]}
    pipeline = make_pipeline(StandardScaler(), GLMClassifier())
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", error_score="raise").fit(X, y)
    assert search.best_params_["glmclassifier__formula"] == "x1 + poly(x0, 2)"


def test_separated_classes_get_firths_estimates():
    X, y = np.repeat([[0.0], [1.0]], 10, axis=0), np.repeat([0, 1], 10)
    with pytest.warns(kk.KaikiWarning, match="Firth"):
        ours = GLMClassifier().fit(X, y)
    # In a saturated model, Firth's method adds a half to each cell.
    assert_allclose(ours.predict_proba([[0], [1]])[:, 1], [0.5 / 11, 10.5 / 11])


@separated
@pytest.mark.parametrize("method", ["auto", "ml"])
@pytest.mark.parametrize("data", [load_iris(return_X_y=True), make_blobs(90, centers=2, random_state=1)])
def test_separated_classes_can_be_scored(data, method):
    for scoring in ("accuracy", "roc_auc_ovr"):
        scores = cross_val_score(GLMClassifier(method=method), *data, scoring=scoring, error_score="raise")
        assert scores.mean() > 0.9


@separated
@pytest.mark.parametrize("family", ["poisson", "negbin", kk.Tweedie(1.5)])
def test_a_level_of_zeros_is_predicted_small_and_positive(family):
    X, y = pd.DataFrame({"g": list("abc") * 4}), np.array([0, 2, 5, 0, 3, 9, 0, 1, 4, 0, 6, 2])
    predictions = GLMRegressor(family).fit(X, y).predict(X)
    assert_allclose(predictions[:3], [0, 3, 5], atol=0.13)
    assert np.isfinite(mean_tweedie_deviance(y, predictions, power=1.5))


@pytest.mark.parametrize("shape", [(20, 60), (50, 4)])
def test_collinear_columns_get_the_shortest_coefficients(random, shape):
    X, y = 3 + random.normal(size=shape), random.normal(size=shape[0])
    X[:, 1], X[:, 2] = 2 * X[:, 0] + 1, 7
    ours, theirs = GLMRegressor().fit(X, y), LinearRegression().fit(X, y)
    new = random.normal(size=shape)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-7)


@separated
@pytest.mark.parametrize("classes", [2, 3])
def test_more_columns_than_rows_still_classifies(classes):
    X, y = make_blobs(130, n_features=80, centers=classes, cluster_std=8, random_state=0)
    assert GLMClassifier().fit(X[:30], y[:30]).score(X[30:], y[30:]) > 0.95


def test_the_estimator_keeps_no_rows_and_leaves_them_alone(random, tmp_path):
    X, y = random.normal(size=(5000, 3)), random.normal(size=5000)
    ours, watcher = GLMRegressor().fit(X, y), weakref.ref(X)
    assert X.flags.writeable and y.flags.writeable
    del X
    gc.collect()
    assert watcher() is None
    assert len(pickle.dumps(ours)) < 10_000
    assert "x2" in str(ours.model_)
    ours.model_.save(tmp_path / "model.json")
    loaded = kk.load(tmp_path / "model.json")
    assert_allclose(loaded.predict({"x0": [1], "x1": [2], "x2": [3]}), ours.predict([[1, 2, 3]]))


@pytest.mark.parametrize(
    ("options", "first", "weights", "complaint"),
    [
        ({}, np.nan, None, "missing values"),
        ({}, 0, [-1, 1, 1, 1], "none negative"),
        ({"formula": "z ~ x0"}, 0, None, "only the terms"),
        ({"formula": "x0 + log(y)"}, 0, None, 'no column "y"'),
        ({"method": "best"}, 0, None, "method="),
        ({"family": "ordinal"}, 0, None, "GLMClassifier"),
        ({"family": "poison"}, 0, None, "no family"),
    ],
)
def test_refusals(options, first, weights, complaint):
    with pytest.raises(kk.KaikiError, match=complaint):
        GLMRegressor(**options).fit([[first], [1], [2], [4]], [1, 3, 2, 5], weights)


def test_without_scikit_learn_the_extra_is_named():
    code = "import sys; sys.modules['sklearn'] = None; import kaiki.sklearn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert 'needs the "sklearn" extra' in run.stderr
