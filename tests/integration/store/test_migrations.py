"""Migrations on both engines: new columns, changed data, failures halfway, and processes that race."""

import multiprocessing
import os
import signal

import pytest

from spamguard.db.database import Database
from spamguard.db.store import Store
from spamguard.errors import UserError
from spamguard.site import stores
from tests.programs import PATIENCE

NOTES = [
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, address TEXT NOT NULL, hits INTEGER NOT NULL)",
    "INSERT INTO notes (address, hits) VALUES ('ann@a.example', 1), ('王@b.example', 2)",
]
ROWS = [(1, "ann@a.example", 1), (2, "王@b.example", 2)]
ADD_DOMAIN = "ALTER TABLE notes ADD COLUMN domain TEXT NOT NULL DEFAULT ''"
DOUBLE_HITS = "UPDATE notes SET hits = 2 * hits"  # Shows how many times it has run.

_processes = multiprocessing.get_context("spawn")


def fill_domains(connection):
    rows = connection.execute("SELECT address, id FROM notes").fetchall()
    domains = [(address.partition("@")[2], row_id) for address, row_id in rows]
    connection.executemany("UPDATE notes SET domain = ? WHERE id = ?", domains)


def release(home, *later):
    """The database of a release that has these migrations after the first."""
    return Database(home, (Store(dict(enumerate([NOTES, *later], 1))),))


def state(database):
    with database.connect() as connection:
        return connection.version, connection.execute("SELECT * FROM notes ORDER BY id").fetchall()


@pytest.fixture
def old(any_home):
    assert state(release(any_home)) == (1, ROWS)
    return release(any_home)


def test_an_added_column_has_its_default_and_the_same_type_on_both_engines(old):
    new = release(old.home, ["ALTER TABLE notes ADD COLUMN size INTEGER NOT NULL DEFAULT 7"])
    with new.connect() as connection:
        connection.execute("INSERT INTO notes (address, hits, size) VALUES ('', 0, ?)", (2**40,))
    assert state(new) == (2, [*((*row, 7) for row in ROWS), (3, "", 0, 2**40)])


def test_data_is_migrated_once_and_in_order_across_several_versions(old):
    new = release(old.home, [ADD_DOMAIN, fill_domains], [DOUBLE_HITS])
    migrated = [(1, "ann@a.example", 2, "a.example"), (2, "王@b.example", 4, "b.example")]
    assert state(new) == state(new) == (3, migrated)


def test_a_new_site_ends_up_like_a_migrated_one(any_home):
    assert state(release(any_home, [ADD_DOMAIN, fill_domains]))[1][1] == (*ROWS[1], "b.example")


def test_all_stores_reach_one_version_before_any_goes_on(any_home):
    first, second = Store({2: [DOUBLE_HITS]}), Store({1: NOTES})
    assert state(Database(any_home, (first, second)))[1][1] == (2, "王@b.example", 4)


def test_a_semicolon_or_a_type_in_a_text_stays_text(old):
    new = release(old.home, ["UPDATE notes SET address = 'a; TEXT? b' WHERE id = 1"])
    assert state(new)[1][0] == (1, "a; TEXT? b", 1)


@pytest.mark.parametrize(
    "failure", [lambda _: 1 / 0, "UPDATE notes SET hits = NULL"], ids=["a function", "a statement"]
)
def test_one_that_fails_halfway_leaves_all_as_it_was(old, failure):
    steps = [ADD_DOMAIN, "CREATE TABLE more (word TEXT)", DOUBLE_HITS]
    with pytest.raises(Exception, match=r"(?i)division|null"):
        state(release(old.home, steps, [fill_domains, failure]))
    assert state(old) == (1, ROWS)
    assert state(release(old.home, steps))[1][1] == (2, "王@b.example", 4, "")


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def test_so_does_one_whose_process_is_killed(old):
    process = _processes.Process(target=migrate_with, args=[old.home, [ADD_DOMAIN, DOUBLE_HITS, die]])
    process.start()
    process.join(PATIENCE)
    assert process.exitcode == -signal.SIGKILL
    assert state(old) == (1, ROWS)
    assert state(release(old.home, [ADD_DOMAIN]))[0] == 2


def migrate_with(home, steps):
    state(release(home, steps))


def race(home, barrier):
    """Neither begins to migrate until both have seen that the database is out of date."""
    from spamguard.db import database

    def migrate_together(*arguments, migrate=database.migrate):
        barrier.wait(PATIENCE)
        return migrate(*arguments)

    database.migrate = migrate_together
    assert state(release(home, [ADD_DOMAIN, DOUBLE_HITS]))[0] == 2


@pytest.mark.parametrize("is_new", [True, False], ids=["a new site", "an older site"])
def test_of_two_processes_that_start_at_once_one_migrates_and_both_go_on(any_home, is_new):
    if not is_new:
        state(release(any_home))
    barrier = _processes.Barrier(2)
    processes = [_processes.Process(target=race, args=[any_home, barrier]) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(PATIENCE)
    assert [process.exitcode for process in processes] == [0, 0]
    assert [hits for _, _, hits, _ in state(release(any_home, []))[1]] == [2, 4]


def test_the_earlier_release_then_refuses_the_database(old):
    state(release(old.home, [ADD_DOMAIN]))
    with pytest.raises(UserError, match="later release: upgrade"):
        state(old)


def test_our_own_versions_have_no_gap():
    versions = {version for store in stores() for version in store.migrations}
    assert versions == set(range(1, max(versions) + 1))
