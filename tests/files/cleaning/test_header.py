"""Headers of several rows."""

import pytest

import kaiki as kk
from kaiki.files.reader import load

BODY = "a,1,2,3,4\nb,2,5,1,7\nc,4,4,8,2\nd,7,9,5,5\n"
TERMS = ["氏名", "前期 国語", "前期 数学", "後期 国語", "後期 数学"]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("氏名,前期,,後期,\n,国語,数学,国語,数学", TERMS),
        (",前期,,後期,\n氏名,国語,数学,国語,数学", TERMS),
        ("氏名,前期,前期,後期,後期\n,国語,数学,国語,数学", TERMS),
        ("氏名,前期,前期,後期,後期\n氏名,国語,数学,国語,数学", TERMS),
        ("成績表,,,,\n氏名,前期,,後期,\n,国語,数学,国語,数学\n,点,点,点,点", TERMS),
        (",body,,blood,\nid,cm,kg,low,high", ["id", "body cm", "body kg", "blood low", "blood high"]),
        (",前期,,後期,\n,国語,数学,国語,数学\n氏名,,,,", TERMS),
        ("id,age,x,,\n,,a,b,c", ["id", "age", "x a", "x b", "x c"]),
        (",2023,,2024,\nid,in,out,in,out", ["id", "2023 in", "2023 out", "2024 in", "2024 out"]),
        ("id,in,,out,\n,2023,2024,2023,2024", ["id", "in 2023", "in 2024", "out 2023", "out 2024"]),
        ("id,A,,,\n,p,,q,\n,x,y,x,y", ["id", "A p x", "A p y", "A q x", "A q y"]),
        (
            "ダウンロードした時刻：2024/05/01 10:00:00\n\n,東京,東京,大阪,大阪\n"
            "地点,気温,気温,気温,気温\n,,,,\n,,品質,,品質",
            ["地点", "東京 気温", "東京 気温 品質", "大阪 気温", "大阪 気温 品質"],
        ),
    ],
)
def test_names_hold_each_part(save, header, names):
    loaded = load(save(f"{header}\n{BODY}"))
    assert (loaded.frame.columns, loaded.frame.height, loaded.frame.row(0)) == (names, 4, ("a", 1, 2, 3, 4))
    assert "header_rows" in [note.code for note in loaded.notes]


def test_first_row_of_given_marks_is_data(save):
    path = save("id,x,y\na,***,---\nb,1,2\nc,3,4\nd,5,6\n")
    assert kk.read(path, missing=["***", "---"]).row(0) == ("a", None, None)


def test_repeats_of_both_rows_are_left_out(save):
    assert (
        load(save(f"氏名,前期,,後期,\n,国語,数学,国語,数学\n{BODY}" * 2)).frame["後期 数学"].to_list()
        == [4, 7, 2, 5] * 2
    )


def test_a_formula_may_leave_out_a_group_that_is_not_needed(save):
    path = save(",body,,blood,\nid,cm,kg,low,high\n" + BODY)
    assert kk.lm("kg ~ 1", path).coef["(Intercept)"] == pytest.approx(5)
    assert list(kk.lm("`body kg` ~ . - id - `blood low` - `blood high`", path).coef)[1:] == ["body cm"]
