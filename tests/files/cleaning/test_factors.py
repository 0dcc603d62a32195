"""factor() and cluster= see cells as they were written."""

import warnings

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import kaiki as kk

Y = np.array([1.0, 4, 9, 7, 3, 8, 11, 5])
MEANS = [2, 6, 10, 6]

pytestmark = pytest.mark.filterwarnings("ignore:.*kept apart")


@pytest.fixture
def table(save):
    return lambda cells, name="d.csv": save(pd.DataFrame({"g": cells * 2, "y": Y}).to_csv(index=False), name)


@pytest.mark.parametrize("route", [lambda path: path, kk.scan], ids=["path", "scan"])
@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ("1.1 1.10 1.2 2.1", None),
        ("1.10 1.2 2.50 10.5", None),
        ("1 1.0 2 10", None),
        ("1,2 1,20 2,3 3", None),
        ("0.5kg 1kg 2kg 10kg", None),
        ("2024年2月 2024年9月 2024年10月 2025年1月", None),
        ("01/02/2024 02/02/2024 03/04/2024 05/06/2024", None),
        ("0.5 1.0 2.0 10.0", "0.5 1 2 10"),
        ("2.0 4.0 6.0 10.0", "2 4 6 10"),
    ],
)
def test_levels_and_predictions(table, tmp_path, route, cells, levels):
    path = table(cells.split())
    fit = kk.lm("y ~ 0 + factor(g)", route(path))
    assert fit.coef == approx(
        {f"factor(g)[{g}]": m for g, m in zip((levels or cells).split(), MEANS, strict=True)}
    )
    fit.save(tmp_path / "m.json")
    model, second = kk.load(tmp_path / "m.json"), table(cells.split()[1:2] * 4, "new.csv")
    assert [*model.predict(route(path))[:4], model.predict(route(second))[0]] == approx([*MEANS, 6])


def test_equal_numbers_get_the_warning(table):
    with pytest.warns(kk.KaikiWarning, match='"1.1" / "1.10"'):
        kk.lm("y ~ factor(g)", table(["1.1", "1.10", "1.2", "2.1"]))


def test_levels_are_found_by_their_numbers_too(table):
    path = table(["0.50", "1.00", "1.50", "2.00"])
    fit = kk.lm("y ~ factor(g)", path, reference={"g": 1.5})
    assert [fit.coef["(Intercept)"], *fit.predict({"g": [0.5, 2]})] == approx([10, 2, 6])
    assert list(kk.lm("y ~ factor(g, levels = c(1.5, 0.5))", path).coef.values()) == approx([10, -8])


def test_other_spelling_is_a_new_level(table):
    fit = kk.lm("y ~ factor(g)", table(["1.1", "1.2", "1.3", "2.1"]))
    with pytest.raises(kk.KaikiError, match=r'"1\.10".*has not seen'):
        fit.predict(table(["1.10"] * 4, "new.csv"))


def test_clusters_stay_apart(table):
    path = table(["1.1", "1.10", "1.2", "2.1"])
    sums = (Y - Y.mean()).reshape(2, 4).sum(0)
    with pytest.warns(kk.KaikiWarning, match="kept apart"):
        assert kk.lm("y ~ 1", path, cluster="g").se["(Intercept)"] == approx(np.sqrt(4 / 3 * sums @ sums) / 8)


def test_a_column_is_still_numbers_outside_factor(table):
    path, g = table(["0.50", "1.00", "1.50", "2.50"]), np.tile([0.5, 1, 1.5, 2.5], 2)
    for term, x in (("g", g), ("log(g)", np.log(g))):
        assert list(kk.lm(f"y ~ {term}", path, cluster="g").coef.values()) == approx(
            np.polyfit(x, Y, 1)[::-1]
        )


def test_two_row_table_is_fitted_as_typed(save):
    fit = kk.glm("cbind(回復, 非回復) ~ 群", save("群,回復,非回復\n薬あり,30,10\n対照,15,25\n"), "binomial")
    assert np.exp(fit.coef["群[薬あり]"]) == approx(5)


def test_column_of_circles_and_blanks_gets_advice_that_works(workbook):
    path = workbook(data=[["喫煙", "y"], ["○", 5], [None, 1], ["○", 7], [None, 3]])
    with pytest.raises(kk.KaikiError, match=r"write I\(!is.na\(喫煙\)\)"):
        kk.lm("y ~ 喫煙", path)
    assert list(kk.lm("y ~ I(!is.na(喫煙))", path).coef.values()) == approx([2, 4])


def test_read_says_what_a_model_would(save):
    path = save('調査\n店,売上\na,"1,000円"\nb,"2,000円"\nc,-\n合計,"3,000円"\n', encoding="cp932")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kk.read(path)
    told = [note.text for note in kk.lm("売上 ~ 1", path).notes if note.code != "rows_dropped"]
    assert (len(told), [str(warning.message) for warning in caught]) == (5, told)
