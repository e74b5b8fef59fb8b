"""What the store's modules may take for granted on either engine."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from spamguard.checks.keywords import store as keywords
from spamguard.checks.keywords.store import Keyword
from spamguard.db import revisions
from spamguard.db.connection import Unavailable
from spamguard.db.database import reading, writing
from spamguard.site import connect
from tests.programs import PATIENCE

pytestmark = pytest.mark.both_engines

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20)
ROW = st.tuples(TEXT, st.binary(max_size=20), st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False))
COLUMNS = ("user_name", "digest", "rating", "reported_at", "record")


@pytest.fixture
def connection(home):
    with connect(home, durable=False) as connection:
        yield connection


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(ROW, max_size=6, unique_by=lambda row: row[0]), st.booleans())
def test_values_come_back_as_they_went_and_text_sorts_by_its_bytes(connection, rows, in_bulk):
    rows = [(*row, b"\\x\0") for row in rows]
    with writing(connection):
        connection.execute("DELETE FROM reports")
        if in_bulk:
            connection.insert("reports", COLUMNS, rows)
        else:
            connection.executemany("INSERT INTO reports VALUES (?, ?, ?, ?, ?)", rows)
    query = f"SELECT {', '.join(COLUMNS)} FROM reports ORDER BY user_name"
    assert connection.execute(query).fetchall() == list(connection.stream(query)) == sorted(rows)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(ROW)
@example(("'); DELETE FROM reports; -- %s $1 ? \\'", b"'\\", -1, -math.inf))
def test_values_stay_values_in_a_transaction_that_is_sent_whole(connection, row):
    adding = ("INSERT INTO reports VALUES (?, ?, ?, ?, ?)", (*row, b""))
    assert connection.write(("DELETE FROM reports WHERE '?' <> '5%'", ()), adding) == 1
    assert connection.execute(f"SELECT {', '.join(COLUMNS)} FROM reports").fetchall() == [(*row, b"")]


def test_a_nul_and_a_truth_value_go_into_it_as_into_any_other(connection):
    connection.write(("INSERT INTO revisions VALUES (?, ?)", ("a\0'b", True)))
    name, revision = connection.execute("SELECT name, revision FROM revisions").fetchone()
    assert (name.replace("\0", "\ufffd"), revision) == ("a\ufffd'b", 1)


def test_such_a_transaction_waits_its_turn_and_happens_whole_or_not_at_all(connection, home):
    adding = ("INSERT INTO revisions VALUES (?, 1)", ["a"])
    with connect(home, wait_seconds=0.01) as other:
        with writing(connection), pytest.raises(Unavailable, match="locked"):
            other.write(adding)
        with pytest.raises(Exception, match=r"(?i)unique"):
            other.write(adding, adding)
        assert other.write(adding) == 1


def test_the_shared_dialect(connection):
    connection.executemany("INSERT INTO words VALUES (?, ?, ?)", [("a", True, 1), ("b", False, 2)])
    row = connection.execute(
        "SELECT 'it''s? 5%', sum(ham), avg(spam), group_concat(word, ?), instr(?, ?) "
        "FROM words WHERE spam < ?",
        ("-", b"a\0\xffb", b"\xffb", math.inf),
    ).fetchone()
    assert [(value, type(value)) for value in row] == [
        (value, type(value)) for value in ("it's? 5%", 1, 1.5, "a-b", 3)
    ]


def test_a_nul_in_text_fails_nothing_and_matches_only_itself(connection):
    for name in ("a", "a\0", "a\0"):
        revisions.advance(connection, name)
    assert [revisions.current(connection, name) for name in ("a", "a\0", "a\0b")] == [1, 2, 0]


def test_keywords_are_read_in_one_row_whatever_their_owners_are_called(connection):
    keywords.put(connection, 'group:a|b "c"', [Keyword(" 发票 ", "", 0.1), Keyword("b", "", 0.1)])
    keywords.put(connection, "site", [Keyword("b", "", -1e-7)])
    assert keywords.points_by_owner(connection) == {
        'group:a|b "c"': {" 发票 ".encode(): 0.1, b"b": 0.1},
        "site": {b"b": -1e-7},
    }


def test_writers_take_turns(home, connection):
    def count_on(_):
        with connect(home, durable=False) as own:
            for _ in range(10):
                with writing(own):
                    (total,) = own.execute("SELECT count(*) FROM words").fetchone()
                    own.execute("INSERT INTO words (word) VALUES (?)", (str(total),))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count_on, range(3)))
    assert {int(word) for (word,) in connection.execute("SELECT word FROM words")} == set(range(30))


def test_a_writer_that_cannot_wait_is_told_so_and_can_try_again(home, connection):
    with connect(home, wait_seconds=0.01) as hasty:
        with writing(connection), pytest.raises(Unavailable, match="locked"), writing(hasty):
            pass
        with writing(hasty):
            revisions.advance(hasty, "a")
    assert revisions.current(connection, "a") == 1


def test_a_reading_sees_one_moment_and_keeps_nobody_waiting(home, connection):
    with reading(connection):
        assert revisions.current(connection, "a") == 0
        with connect(home, wait_seconds=0.01) as other, writing(other):
            revisions.advance(other, "a")
        assert revisions.current(connection, "a") == 0
    assert revisions.current(connection, "a") == 1


def test_a_fault_of_ours_is_not_blamed_on_the_database(connection):
    with pytest.raises(Exception, match=r"(?i)null") as raised, writing(connection):
        revisions.advance(connection, "a")
        connection.execute("INSERT INTO revisions (name) VALUES ('b')")
    assert not isinstance(raised.value, Unavailable)
    assert revisions.every(connection) == {}


def test_a_named_lock_has_one_holder(home, connection):
    entered = threading.Event()

    def enter(other):
        with other.lock("training"):
            entered.set()

    with connect(home) as other, ThreadPoolExecutor(1) as pool:
        with connection.lock("training"):
            with other.lock("upkeep"):  # Another name is another lock.
                pass
            pool.submit(enter, other)
            assert not entered.wait(0.15)
        assert entered.wait(PATIENCE)
