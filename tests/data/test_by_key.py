"""Sums by key, whichever way they are held."""

from collections import Counter
from functools import reduce
from operator import add

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kaiki.data.by_key import ByKey

BLOCKS = st.tuples(st.sampled_from([1, 5, 60, 3000, 10**8, 2**62]), st.integers(0, 50))


@given(st.lists(BLOCKS, min_size=1, max_size=8), st.integers(0, 3), st.booleans())
def test_the_totals_are_those_of_a_dictionary(blocks, width, from_the_right):
    random, expected, parts = np.random.default_rng(0), Counter(), []
    for top, size in blocks:
        keys, values = random.integers(0, top, size), random.integers(-9, 9, size)
        parts.append(ByKey(keys, np.tile(values, (width, 1))))
        for key, value in zip(keys.tolist(), values.tolist(), strict=True):
            expected[key] += value
    total = reduce(lambda a, b: b + a, parts) if from_the_right else reduce(add, parts)
    for _ in range(2):
        keys, sums = total.totals()
        assert keys.tolist() == sorted(expected)
        assert sums.tolist() == [[expected[key] for key in sorted(expected)]] * width
