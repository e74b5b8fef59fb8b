"""A worker's lists follow a small change without reading the rest."""

import random
import time

import pytest

from spamguard.checks.lists import store
from spamguard.checks.lists.entries import parse_entry
from spamguard.checks.lists.store import Lists, OwnedEntry
from spamguard.db.database import writing
from spamguard.settings.owners import SITE, of_user
from spamguard.site import connect

ANN = "ann@example.com"
TEXTS = ["a.example", "pat@a.example", "192.0.2.0/24", "192.0.2.7", "link:b.example", "https://b.example/x"]


@pytest.fixture
def connection(home):
    with connect(home, durable=False) as connection:
        yield connection


def block(connection, *texts, owner=SITE):
    with writing(connection):
        store.put(connection, [OwnedEntry(owner, parse_entry(text)) for text in texts], blocks=True)


def test_small_changes_lead_to_what_a_fresh_read_gives(connection, monkeypatch):
    chance, held = random.Random(1), Lists()
    for _ in range(200):
        owner, entry = chance.choice([SITE, of_user(ANN)]), parse_entry(chance.choice(TEXTS))
        expires_at, blocks = chance.choice([None, 1, int(time.time()) + 600]), chance.random() < 0.5
        with writing(connection):
            if chance.random() < 0.5:
                store.put(connection, [OwnedEntry(owner, entry, expires_at)], blocks)
            else:
                store.remove(connection, owner, entry, blocks)
        if chance.random() < 0.1:
            store.STORE.upkeep["Lists"](connection, None)
        if chance.random() < 0.5:
            with monkeypatch.context() as patch:
                patch.delattr(store, "_read_all")
                held = held.refreshed(connection)
            fresh = Lists(revision=-1).refreshed(connection)
            assert held.anchors >= fresh.anchors
            assert vars(held) | {"anchors": None} == vars(fresh) | {"anchors": None}


def test_a_change_that_is_not_on_record_is_not_missed(connection):
    block(connection, "first.example")
    held = Lists().refreshed(connection)
    block(connection, *(f"n{n}.example" for n in range(store.MAX_NOTED_ENTRIES + 1)))
    block(connection, "last.example")
    held = held.refreshed(connection)
    assert len(held.ends) == store.MAX_NOTED_ENTRIES + 3
    for n in range(store.MAX_NOTED_CHANGES + 1):
        block(connection, f"more{n}.example")
    assert held.refreshed(connection).blocks(SITE, "more0.example", time.time())


def test_an_erased_user_leaves_no_trace(connection):
    block(connection, "private.example", owner=of_user(ANN))
    held = Lists().refreshed(connection)
    with writing(connection):
        store.STORE.erase(connection, ANN)
    assert not held.refreshed(connection).anchors
    assert not connection.execute("SELECT * FROM list_changes").fetchall()
