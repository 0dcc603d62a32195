"""What follows a bar."""

import pytest

import kaiki as kk
from kaiki.formula.terms import bind_formula

COLUMNS = ["y", "x", "z", "a", "b"]


def groups(text):
    formula = bind_formula(text, COLUMNS)
    return [
        " + ".join([str(int(own.intercept)), *(formula.variables[k].text for (k,) in own.terms)])
        + f" | {':'.join(node.text for node in own.factors)}"
        for own in formula.groups
    ]


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("x | a + b", ["1 | a", "1 | b"]),
        ("x | a^b", ["1 | a:b"]),
        ("(1 | a/b)", ["1 | a", "1 | a:b"]),
        ("(x + z | a:b)", ["1 + x + z | a:b"]),
        ("(1 | a/b) - (1 | a)", ["1 | a:b"]),
        ("(x || a)", ["1 | a", "0 + x | a"]),
        ("(x - 1 | a) + (1 | b) + (1 | b)", ["0 + x | a", "1 | b"]),
    ],
)
def test_groupings(right, expected):
    assert groups(f"y ~ {right}") == expected


def test_a_random_term_leaves_the_fixed_part_alone():
    formula = bind_formula("y ~ z + (0 + x | a)", COLUMNS)
    assert (formula.intercept, formula.terms) == (True, ((0,),))


@pytest.mark.parametrize("right", [". | a + b", ". + (1 | a/b)"])
def test_the_dot_leaves_out_the_groups(right):
    assert bind_formula(f"y ~ {right}", COLUMNS).dot == ("x", "z")


@pytest.mark.parametrize(
    ("right", "cause"),
    [
        ("x | a | b", "Write absorbed effects"),
        ("x || a", "Write absorbed effects"),
        ("x | 1", "name the columns"),
        ("(0 | a)", "Before the"),
        ("(offset(x) | a)", "Before the"),
    ],
)
def test_refusals(right, cause):
    with pytest.raises(kk.KaikiError, match=cause):
        groups(f"y ~ {right}")
