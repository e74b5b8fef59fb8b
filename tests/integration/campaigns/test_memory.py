"""What a worker holds agrees with the database, however it got there."""

import random
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spamguard.checks.near_copies import store
from spamguard.checks.near_copies.index import MAX_PER_BAND
from spamguard.checks.near_copies.store import Fingerprints
from spamguard.checks.near_copies.text import SKETCH_BYTES
from spamguard.db import revisions
from spamguard.reports import HAM, SPAM, Report
from spamguard.site import connect

pytestmark = pytest.mark.both_engines

SKETCH = random.Random(0).randbytes(SKETCH_BYTES)
IMAGE = bytes(range(8))


@pytest.fixture
def connection(home):
    with connect(home, durable=False) as connection:
        yield connection


def add(connection, user, rating=SPAM):
    report = Report(user, b"digest", rating, 1.0, b"")
    store.add(connection, report, "text", SKETCH)
    store.add(connection, report, "image", IMAGE)
    return report


def users(copies):
    return sorted(copy.user for copy in copies)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(st.lists(st.sampled_from("abcde"), max_size=8), max_size=10))
def test_any_changes_are_followed(connection, rounds):
    connection.execute("DELETE FROM fingerprints")
    held, standing = Fingerprints(), {}
    with patch.object(store, "MAX_UNMERGED", 4), patch.object(revisions, "MAX_LAG", 10):
        for changes in rounds:
            for user in changes:
                if user in standing:
                    store.remove(connection, standing.pop(user))
                else:
                    standing[user] = add(connection, user)
            held = held.refreshed(connection)
            assert users(held.near("text", SKETCH)) == users(held.near("image", IMAGE)) == sorted(standing)
            assert held.image_reporters == set(standing)
            assert held.refreshed(connection) is held


def test_a_shared_band_is_not_enough(connection):
    add(connection, "ann")
    held = Fingerprints().refreshed(connection)
    assert held.near("text", SKETCH[:40] + bytes(24))
    assert not held.near("text", SKETCH[:36] + bytes(28))


def test_a_flood_of_complaints_does_not_hide_a_good_report(connection):
    add(connection, "ann", HAM)
    for number in range(MAX_PER_BAND + 1):
        add(connection, f"user{number}")
    copies = Fingerprints().refreshed(connection).near("text", SKETCH)
    assert len(copies) == MAX_PER_BAND
    assert "ann" in users(copies)


def test_an_image_is_found_by_distance(connection):
    add(connection, "ann")
    held = Fingerprints().refreshed(connection)
    assert users(held.near("image", bytes([0b1111]) + IMAGE[1:])) == ["ann"]
    assert not held.near("image", bytes([0b11111]) + IMAGE[1:])
