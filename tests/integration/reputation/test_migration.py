"""What 0.2.0 knew of correspondents and link hosts counts as before in the reputation store."""

import time
from dataclasses import replace

import pytest

from spamguard.checks.reputation import store
from spamguard.checks.reputation.store import RecordState, Reputations, TrackRecord, hashed, host_id, site_id
from spamguard.db.database import Database, writing
from spamguard.site import connect, stores
from tests.support.lists.mail import ANN, BOB, found
from tests.support.lists.traffic import HOST, LINK
from tests.support.reputation.mail import PAT

NOW = int(time.time())
SOON = NOW + 3600
EVE = "eve@spam.example"
ROWS = {
    "correspondents": [
        (hashed(ANN, PAT), hashed(ANN), hashed(PAT), 1, 7, 100, NOW, SOON, 1),
        (hashed(BOB, PAT), hashed(BOB), hashed(PAT), 0, 2, 100, NOW, SOON, 0),
        (hashed(BOB, PAT, "id"), hashed(BOB), hashed(PAT), 2, 0, NOW, NOW, SOON, 2),
    ],
    "reported_authors": [(hashed(ANN), b"spam", hashed(EVE))],
    "good_sites": [("trained.example", 100, 1), ("shop.example", NOW, 0)],
    "suspect_hosts": [
        (HOST, "spam.example", "a.example b.example c.example", NOW, 1, SOON),
        ("www.victim.example", "victim.example", "a.example victim.example", NOW, 0, SOON),
    ],
    "vouched_hosts": [(f"user:{ANN}", b"good", HOST), ("site", b"good", "else.example")],
    "revisions": [("correspondents added", 2), ("link_hosts", 1)],
}


@pytest.fixture
def connection(any_home):
    earlier = [replace(one, migrations={n: one.migrations.get(n, ()) for n in (1, 2)}) for one in stores()]
    with Database(any_home, tuple(earlier)).connect() as old, writing(old):
        for table, rows in ROWS.items():
            old.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    with connect(any_home) as migrated:
        yield migrated


def test_correspondents_keep_their_records_and_their_bars(connection):
    with writing(connection):
        barred = TrackRecord(hashed(ANN, EVE), RecordState.GOOD_CORRESPONDENT, hashed(ANN), hashed(EVE))
        store.put(connection, [barred])
    assert set(Reputations().refreshed(connection).settled) == {hashed(ANN, PAT), hashed(BOB, PAT, "id")}
    (new,) = store.find(connection, [hashed(BOB, PAT)], NOW).values()
    assert (new.state, new.days, new.since, new.expires_at) == (RecordState.NEW_CORRESPONDENT, 2, 100, SOON)


def test_link_hosts_keep_their_standing(connection):
    assert (found(link=LINK, to=ANN), found(link=LINK, to=BOB)) == ("", "SPAM_LINK_HOST")
    states = {
        site_id("trained.example"): RecordState.TRUSTED_SITE,
        site_id("shop.example"): RecordState.GOOD_SITE,
        host_id("www.victim.example"): RecordState.SUSPECT_HOST,
    }
    records = store.find(connection, states, NOW)
    assert {key: record.state for key, record in records.items()} == states
    assert not any(record.senders for record in records.values())
    assert connection.execute(
        "SELECT 1 FROM reputation_reports WHERE user_hash = ?", (hashed(""),)
    ).fetchone()
