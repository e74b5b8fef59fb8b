"""How much of the time that the system's clock shows is believed."""

import time

import pytest

from spamguard.db.clock import ClockReading
from spamguard.durations import DAY_SECONDS
from spamguard.spool.store import SpooledCopy, SpooledRecipient


def believed_after(*days):
    reading = ClockReading(0.0)
    for day in days:
        reading = reading.followed_by(day * DAY_SECONDS)
    return reading.believed / DAY_SECONDS


@pytest.mark.parametrize(
    ("days", "believed"),
    [
        (range(400), 399),
        (range(0, 400, 7), 399),
        ([1, 801], 1),
        ([1, 801, 801, 802, 803], 3),
        ([1, 801, 1601], 1),
        ([1, 801, 802, 4], 4),  # Put right.
        ([1, 801, 402], 1),  # Only in part.
        ([1, 801, 1, 801, 2], 2),  # One of several machines is wrong.
        ([1, -800, -799, 3], -799),  # What was stored meanwhile has the wrong date.
        (range(800, 830), 29),
        (range(800, 831), 830),
        (range(14, 29), 28),  # Off for a fortnight.
    ],
)
def test_the_day_that_expiry_goes_by(days, believed):
    assert believed_after(*days) == believed


@pytest.mark.parametrize(("seconds_ahead", "is_due"), [(-1, True), (600, False), (800 * DAY_SECONDS, True)])
def test_a_spooled_copy_does_not_wait_for_a_date_that_a_wrong_clock_set(seconds_ahead, is_due):
    recipient = SpooledRecipient("<ann@example.com>", "451 later", refused=False)
    assert SpooledCopy("Q1", "<>", (recipient,), {}, 0, time.time() + seconds_ahead).is_due == is_due
