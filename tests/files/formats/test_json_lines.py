"""JSON Lines."""

from datetime import date
from math import inf

import pytest

from kaiki import KaikiError
from kaiki.files.reader import load


def test_json_lines(save):
    text = '{"x": 0.1234567890123456, "day": "2024-01-05"}\n\n{"x": 1e-20, "ok": true}\n{"x": "3"}\n'
    loaded = load(save(text, "data.jsonl"))
    assert loaded.frame.to_dict(as_series=False) == {
        "x": [0.1234567890123456, 1e-20, 3],
        "day": [date(2024, 1, 5), None, None],
        "ok": [None, True, None],
    }
    assert str(loaded.places.locate(1)).startswith("line 3 ")
    with pytest.raises(KaikiError, match="line 5 of"):
        load(save(text + '{"x": 4', "data.jsonl"))


def test_words_that_python_writes_for_numbers(save):
    text = '{"x": NaN, "s": "a \\" NaN"}\n{"x": -Infinity, "s": "Infinity pool"}\n{"x": 1.5, "s": "b"}\n'
    assert load(save(text, "data.jsonl")).frame.rows() == [
        (None, 'a " NaN'),
        (-inf, "Infinity pool"),
        (1.5, "b"),
    ]


def test_unused_key_of_mixed_types(save):
    path = save('{"x": 1, "odd": [1]}\n{"x": 2, "odd": {"a": 1}}\n', "data.jsonl")
    assert load(path, choose=lambda names, _: ["x"]).frame.rows() == [(1,), (2,)]
