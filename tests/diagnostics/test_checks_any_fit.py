"""check() works on every kind of fit, and does not depend on how the rows are stored."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import kaiki as kk

pytestmark = pytest.mark.filterwarnings("ignore::kaiki.KaikiWarning")


class Squared(kk.Family):
    def variance(self, mu):
        return mu**2

    def unit_deviance(self, y, mu):
        return 2 * (y / mu - 1 - np.log(y / mu))


class FixedSquared(Squared):
    has_dispersion, discrete = False, True


def table(rows):
    random = np.random.default_rng(rows)
    x, z, noise = random.normal(size=(3, rows))
    g, eta = np.arange(rows) % 4, 0.4 * x + 0.2 * x * x
    columns = {
        "amount": np.exp(eta + 0.5 * noise),
        "count": random.poisson(np.exp(eta + 0.7 * noise)),
        "event": 1 * (eta + noise > 0.3),
        "hits": random.binomial(8, 1 / (1 + np.exp(-eta - noise))),
        "f": random.integers(1, 4, rows),
        "w": random.uniform(0.5, 2, rows),
        "grade": np.searchsorted([-0.8, 0, 0.8], eta + noise),
        "visits": random.poisson(np.exp(1 + eta + 0.5 * noise)) * (random.normal(size=rows) < 0.6 + z),
    }
    return pd.DataFrame({"x": x, "z": z, "g": np.array(list("abcd"))[g], "id": np.arange(rows)} | columns)


MODELS = [
    ("amount", "gaussian", {}),
    ("amount", "gaussian", {"weights": "w", "vcov": "HC3"}),
    ("count", "gaussian", {}),
    ("event", "gaussian", {}),
    ("amount", "gamma", {}),
    ("amount", "inverse_gaussian", {"link": "log"}),
    ("amount", Squared(), {}),
    ("amount", FixedSquared(), {}),
    ("count", kk.Tweedie(1.5), {}),
    ("count", "poisson", {}),
    ("count", "poisson", {"link": "identity"}),
    ("count", "poisson", {"cluster": "g"}),
    ("count", "poisson", {"method": "firth"}),
    ("count", "quasipoisson", {}),
    ("count", "negbin", {}),
    ("count", kk.NegativeBinomial(20), {}),
    ("event", "binomial", {}),
    ("event", "binomial", {"weights": "w", "link": "cloglog"}),
    ("event", "binomial", {"method": "firth"}),
    ("event", "quasibinomial", {}),
    ("cbind(hits, 8 - hits)", "binomial", {}),
    ("cbind(hits, 8 - hits)", "quasibinomial", {}),
]
JOINT_MODELS = [
    ("grade", "ordinal", {}),
    ("grade", "ordinal", {"weights": "w", "link": "cloglog"}),
    ("grade", "ordinal", {"cluster": "g", "link": "probit"}),
    ("event", "ordinal", {}),
    ("grade", "multinomial", {}),
    ("event", "multinomial", {"weights": "w"}),
    ("visits", "poisson", {"zero": "~ z"}),
    ("visits", "negbin", {"zero": "~ g", "cluster": "g"}),
    ("visits", "poisson", {"hurdle": "~ z + g", "weights": "w"}),
    ("visits", "negbin", {"hurdle": "~ 1"}),
    ("visits", kk.NegativeBinomial(20), {"hurdle": "~ z"}),
]
# Counted rows have no order.
OF_THE_ORDER = ("serial_correlation", "pattern_in_rows", "durbin_watson", "serial_p")
every_model = pytest.mark.parametrize(("response", "family", "options"), MODELS)


def assert_same(first, second, but=()):
    codes = [[finding.code for finding in own if finding.code not in but] for own in (first, second)]
    measures = [
        {name: value for name, value in own.measures.items() if name not in but} for own in (first, second)
    ]
    assert codes[0] == codes[1]
    assert measures[0] == pytest.approx(measures[1], rel=1e-5, abs=1e-9)


@pytest.mark.parametrize(("response", "family", "options"), MODELS + JOINT_MODELS)
def test_frequencies_are_repeated_rows(response, family, options):
    data, formula = table(150), f"{response} ~ x + z + g"
    repeated = data.loc[data.index.repeat(data.f)]
    assert_same(
        kk.glm(formula, data, family, frequency="f", **options).check(),
        kk.glm(formula, repeated, family, **options).check(),
        but=OF_THE_ORDER,
    )


def awkward_tables():
    data = table(40)
    return {
        "usual": data,
        "a level of zeros": data.assign(
            count=data["count"] * (data.g != "a"), event=data.event * (data.g != "a")
        ),
        "exact": data.assign(
            amount=2.0 + (data.g == "a"), count=2 + (data.g == "a"), event=1 * (data.x > 0), hits=4
        ),
        "constant": data.assign(amount=2.0, count=0, event=0, hits=0),
        "seven rows": data[:7],
        "two rows": data[:2],
    }


def reason_to_refuse(rows, terms, response, family, options):
    """Every other fit must succeed."""
    counts = family in ("poisson", "negbin") or isinstance(family, kk.NegativeBinomial | FixedSquared)
    trials = family == "binomial" and ("weights" in options or response.startswith("cbind"))
    if rows == "two rows" and "g" in terms.split() and not (counts or trials):
        return "Column g is text that differs in every row"
    return None


@every_model
@pytest.mark.parametrize("rows", awkward_tables())
def test_awkward_fits_give_only_real_numbers(rows, response, family, options):
    data = awkward_tables()[rows]
    for terms in ("1", "0 + offset(w)", "0 + g", "x + I(2 * x) + g", "factor(id)", "g * x", "ns(x, 2)"):
        formula = f"{response} ~ {terms}"
        if (rows, terms, options) == ("seven rows", "g * x", {"link": "identity"}):
            continue  # it fits a count of 0 exactly, and rounding decides whether that mean is valid
        if reason := reason_to_refuse(rows, terms, response, family, options):
            with pytest.raises(kk.KaikiError, match=reason):
                kk.glm(formula, data, family, **options)
        else:
            found = kk.glm(formula, data, family, **options).check()
            assert np.isfinite(list(found.measures.values())).all(), (terms, found.measures)
            assert "nan" not in str(found).split(), terms


def awkward_joint_tables():
    data = table(60)
    is_a = data.g == "a"
    return {
        "usual": data,
        "a level at the bottom": data.assign(**{y: data[y] * ~is_a for y in ("grade", "event", "visits")}),
        "exact": data.assign(
            grade=np.searchsorted([-0.5, 0.5], data.x), event=1 * (data.x > 0), visits=2 * is_a
        ),
        "no zeros, many grades": data.assign(
            visits=data.visits + 1, grade=(3 * data.amount).round().clip(upper=8)
        ),
        "seven rows": data[:7].assign(event=np.arange(7) % 2),
    }


@pytest.mark.parametrize(("response", "family", "options"), JOINT_MODELS)
@pytest.mark.parametrize("rows", awkward_joint_tables())
def test_awkward_joint_fits_give_only_real_numbers(rows, response, family, options):
    for terms in ("1", "x + I(2 * x) + g", "g * x"):
        fit = kk.glm(f"{response} ~ {terms}", awkward_joint_tables()[rows], family, **options)
        found = fit.check()
        assert np.isfinite(list(found.measures.values())).all(), (terms, found.measures)
        assert "nan" not in str(found), terms
        assert np.isfinite(fit.residuals()).all() and np.isfinite(fit.augment().leverage).all(), terms
        assert not (fit.vif().vif < 1 - 1e-6).any(), terms
        if family != "multinomial":
            assert np.isfinite(fit.residuals("quantile")).all(), terms
        if not fit.categories:
            assert np.isfinite(fit.residuals("pearson")).all(), terms


def test_an_exact_fit_has_no_pattern_in_its_rounding_errors():
    x = np.linspace(1, 3, 200)
    for family, link, y in [("gaussian", None, 0.1 + x / 3), ("gamma", "log", np.exp(x / 3))]:
        checks = kk.glm("y ~ x", {"x": x, "y": y}, family, link=link).check()
        assert not checks
        assert str(checks).startswith("No check applies")


@pytest.mark.parametrize(
    ("response", "family", "options"), [MODELS[i] for i in (0, 11, 16, 20)] + JOINT_MODELS[2::2]
)
def test_files_and_partitions_agree_with_memory(response, family, options, tmp_path):
    data, formula = table(3000), f"{response} ~ x + z + g"
    data.to_parquet(tmp_path / "rows.parquet")
    expected = kk.glm(formula, data, family, **options).check()
    for source in (kk.scan(tmp_path / "rows.parquet"), dd.from_pandas(data, npartitions=3)):
        assert_same(kk.glm(formula, source, family, **options).check(), expected)


def test_no_task_carries_the_rows(monkeypatch):
    import cloudpickle

    sizes = []
    for response, family, options in MODELS + JOINT_MODELS:
        fit = kk.glm(f"{response} ~ x + z + g", table(3000), family, **options)
        add_up = fit.regression.rows.sum

        def measured(task, add_up=add_up):
            sizes.append(len(cloudpickle.dumps(task)))
            return add_up(task)

        monkeypatch.setattr(fit.regression.rows, "sum", measured)
        fit.check()
    # A curve that is found takes one more pass, to see whether its predictor is a few codes.
    assert len(MODELS) < len(sizes) <= 5.5 * len(MODELS + JOINT_MODELS)
    assert max(sizes) < 20_000


def test_a_hundred_thousand_levels():
    random, level = np.random.default_rng(0), np.arange(300_000) // 3
    x, noise = random.normal(size=(2, len(level)))
    data = {"level": level, "x": x, "y": np.sin(level) + x + noise}
    assert not kk.lm("y ~ x + factor(level)", data).check()
    assert kk.lm("I(y + x^2 / 4) ~ x + factor(level)", data).check()[0].code == "curvature"
