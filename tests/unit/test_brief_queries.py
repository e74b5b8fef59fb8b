"""The small queries that a daemon's messages wait for, on SQLite."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamguard.checks import hourly
from spamguard.db.background import run_briefly
from spamguard.db.connection import Unavailable
from spamguard.db.database import writing
from spamguard.db.sqlite import set_aside
from spamguard.home import Home
from spamguard.site import database


def count_one_more(connection):
    with writing(connection):
        hourly.add(connection, hourly.CLIENT, "192.0.2.1", 1)
        return hourly.count(connection, hourly.CLIENT, "192.0.2.1").total


def test_threads_take_turns_even_with_no_time_to_wait(tmp_path):
    site = database(Home(tmp_path))
    with ThreadPoolExecutor(8) as threads:
        totals = threads.map(lambda _: run_briefly(site, count_one_more, time.monotonic()), range(200))
    assert sorted(totals) == list(range(1, 201))


def test_each_query_has_its_own_deadline_for_a_locked_database(tmp_path):
    site = database(Home(tmp_path))
    run_briefly(site, count_one_more, time.monotonic() + 3600)
    with site.connect() as other, writing(other), pytest.raises(Unavailable, match="locked"):
        run_briefly(site, count_one_more, time.monotonic())
    assert run_briefly(site, count_one_more, time.monotonic()) == 2


def test_a_database_that_was_replaced_is_opened_again(tmp_path):
    site = database(Home(tmp_path))
    run_briefly(site, count_one_more, time.monotonic())
    set_aside(site.home.database, "old")
    assert run_briefly(site, count_one_more, time.monotonic()) == 1
