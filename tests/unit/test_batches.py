"""Batches are bounded, and lose nothing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.batches import MAX_BYTES, MAX_ITEMS, in_batches


@given(st.lists(st.integers(0, 100) | st.integers(0, 2 * MAX_BYTES), max_size=100))
def test_batches_are_bounded_and_keep_the_order(sizes):
    batches = list(in_batches(sizes, int))
    assert [size for batch in batches for size in batch] == sizes
    assert all(0 < len(batch) <= MAX_ITEMS and sum(batch[:-1]) < MAX_BYTES for batch in batches)


def test_what_came_before_a_failure_is_still_given():
    batches = in_batches(1 / number for number in (1, 2, 0, 4))
    assert next(batches) == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(batches)
