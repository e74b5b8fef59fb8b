"""A message waits for a shared database only so long, and the next one not at all."""

import asyncio
import threading
import time
from functools import partial

import pytest

from spamguard.checks import greylist, hourly
from spamguard.db import background
from spamguard.db.connection import Unavailable
from spamguard.site import connect, database
from tests.programs import PATIENCE, wait_until


def test_a_late_query_is_undone_and_none_is_begun_meanwhile(postgresql_home, monkeypatch):
    background.run(database(postgresql_home), lambda _: None)
    monkeypatch.setattr(background, "PATIENCE_SECONDS", 0.5)
    answer, done, undone = threading.Event(), [], []
    with pytest.raises(Unavailable, match="no answer"):
        background.run(
            database(postgresql_home),
            lambda _: answer.wait(PATIENCE) and "id",
            lambda _, late: undone.append(late),
        )
    with pytest.raises(Unavailable, match="no answer"):
        background.run(database(postgresql_home), done.append)
    answer.set()
    assert wait_until(lambda: undone) == ["id"]
    assert not done


def test_so_it_is_on_an_event_loop(postgresql_home, monkeypatch):
    background.run(site := database(postgresql_home), lambda _: None)
    monkeypatch.setattr(background, "PATIENCE_SECONDS", 0.5)
    answer, done = threading.Event(), []
    for work in (lambda _: answer.wait(PATIENCE), done.append):
        with pytest.raises(Unavailable, match="no answer"):
            asyncio.run(background.query(site, work, 0))
    answer.set()
    assert not done


def test_a_flood_of_queries_is_not_taken_for_a_silent_server(postgresql_home, monkeypatch):
    background.run(site := database(postgresql_home), lambda _: None)
    monkeypatch.setattr(background, "PATIENCE_SECONDS", 1.5)

    async def flood():
        return await asyncio.gather(
            *(background.query(site, lambda _: time.sleep(0.01), 0) for _ in range(200))
        )

    assert asyncio.run(flood()) == [None] * 200


def test_the_usual_queries_take_few_round_trips(postgresql_home, monkeypatch):
    counted, trips = [(hourly.RECIPIENT, f"user{number}") for number in range(150)], []
    with connect(postgresql_home) as connection:
        wait = connection._link.wait
        monkeypatch.setattr(connection._link, "wait", lambda *given: trips.append(1) or wait(*given))
        for work, expected in [
            (partial(hourly.add_one_to_each, counted=counted), 1),
            (partial(hourly.totals, counted=counted), 1),
            (partial(greylist._attempt, greylist.Keys({b"attempt": 240.0}, [b"server"])), 2),
        ]:
            trips.clear()
            work(connection)
            assert len(trips) == expected
        assert hourly.totals(connection, [*counted, (hourly.CLIENT, "user0")]) == [1] * 150 + [0]
