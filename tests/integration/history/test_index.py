"""The index changes how quickly the history answers, and never what."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from spamguard import history
from spamguard.history import index
from spamguard.history.index import catch_up
from spamguard.history.personal import erase
from spamguard.history.search import HistoryQuery, Matches, by_id, recent_verdicts, search
from spamguard.history.tallies import Counts, overview, report
from spamguard.settings import HistorySettings, Settings
from spamguard.settings.users import Users
from spamguard.site import connect
from spamguard.verdict import Action
from tests.support.history.samples import finished, record

pytestmark = pytest.mark.usefixtures("small_spans")

USERS = Users({})
NAMES = st.sampled_from(["ann@example.com", "bob@example.com"])
MESSAGES = st.builds(
    finished,
    to=st.dictionaries(NAMES, st.sampled_from([Action.ACCEPT, Action.TAG]), min_size=1),
    days_ago=st.sampled_from([0, 0, 2, 40]),
    subject=st.sampled_from(["lunch", "发票", "two\nlines"]),
)
CHANGES = st.lists(MESSAGES, min_size=1, max_size=9) | NAMES | st.just("expire")


@pytest.fixture
def connection(any_home):
    with connect(any_home) as connection:
        yield connection


def subjects(connection, users=USERS, **terms):
    return [
        found.entry.subject
        for found in search(connection, users, HistoryQuery(**terms), 99, seconds=99).found
    ]


def summaries(connection):
    tables = ("history_keys", "history_tallies")
    return [row for table in tables for row in connection.execute(f"SELECT * FROM {table}")]


def changed(connection, kept, change):
    """Make the change, and say what the history should then hold."""
    if isinstance(change, list):
        history.HistoryWriter()(connection, Settings(), change)
        return kept + [
            (
                one.at,
                one.verdicts[0].summary.subject,
                [
                    (to, verdict.action)
                    for to, verdict in zip(one.envelope.recipients, one.verdicts, strict=True)
                ],
            )
            for one in change
        ]
    if change == "expire":
        history.expire(connection, Settings())
        return [row for row in kept if row[0] > time.time() - 30 * 86_400]
    erase(connection, USERS, change)
    rows = [(at, subject, [to for to in recipients if to[0] != change]) for at, subject, recipients in kept]
    return [row for row in rows if row[2]]


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CHANGES, st.booleans()), min_size=3, max_size=6))
def test_answers_are_exact_whatever_happens_to_the_rows(connection, monkeypatch, steps):
    monkeypatch.setattr("spamguard.history.tallies.MAX_BLOCKS_READ", 99)
    history.expire(connection, Settings(history=HistorySettings(keep_days=0)))
    assert summaries(connection) == []
    kept = []
    for change, is_indexed in steps:
        kept = changed(connection, kept, change)
        connection.execute("DELETE FROM daily_totals")  # They have their own tests.
        if is_indexed:
            catch_up(connection)
        for text in ("发", "o\nl"):
            assert subjects(connection, subject=text) == [row[1] for row in kept[::-1] if text in row[1]]
        for days in (1, 99):
            since, until = time.time() - days * 86_400, time.time() + 1
            rows = [row for row in kept[::-1] if row[0] >= since]
            tagged = [subject for _, subject, to in rows if ("ann@example.com", Action.TAG) in to]
            assert subjects(connection, user="ann@example.com", action=Action.TAG, since=since) == tagged
            counts = Counter(to for row in rows for to in row[2])
            assert report(connection, since, until).users == {
                user: Counts(counts[user, "accept"], counts[user, "tag"], spam=counts[user, "tag"])
                for user, _ in counts
            }
            assert overview(connection, since, until, "day").totals.total == counts.total()


def test_an_id_that_is_given_out_again_is_found(any_home, connection):
    for user in ("ann", "bob", "carol", "carol"):
        record(any_home, finished(to={user: Action.ACCEPT}))
    erase(connection, USERS, "bob")
    catch_up(connection)
    erase(connection, USERS, "carol")
    record(any_home, finished(subject="new"))
    assert subjects(connection, subject="new") == ["new"]


def test_an_erased_user_is_in_no_summary(any_home, connection):
    shared = finished(to={"ann": Action.TAG, "zoe": Action.TAG})
    record(any_home, *[finished()] * 2, shared, *[finished()] * 5)
    assert (catch_up(connection), catch_up(connection)) == (6, 0)
    assert "zoe" in str(summaries(connection))
    erase(connection, USERS, "zoe")
    assert "zoe" not in str(summaries(connection))
    assert catch_up(connection) == 2  # Her block, and its volume.
    assert "zoe" not in str(summaries(connection))


def test_a_block_that_is_ruled_out_is_not_read(any_home, connection):
    record(any_home, *[finished(subject="lunch")] * 3)
    catch_up(connection)
    connection.execute("UPDATE history SET subject = ?", (b"dinner",))
    assert len(subjects(connection, subject="dinner")) == 1


def test_several_nodes_may_index_while_mail_is_recorded(any_home, connection):
    def node(_):
        with connect(any_home) as own:
            for _ in range(5):
                record(any_home, *[finished()] * 3)
                catch_up(own)

    with ThreadPoolExecutor() as nodes:
        list(nodes.map(node, range(3)))
    assert report(connection, 0, time.time()).users == {"bob@example.com": Counts(accept=45)}


@pytest.mark.parametrize("seconds", [0, 99])
def test_pages_lead_to_every_match_once_even_if_time_runs_out(any_home, connection, seconds):
    record(any_home, *[finished(subject="odd" if number % 2 else "even") for number in range(1, 12)])
    assert catch_up(connection, seconds=0) == 1
    pages = [search(connection, USERS, HistoryQuery(subject="odd"), 3, None, seconds)]
    while pages[-1].older:
        pages.append(search(connection, USERS, HistoryQuery(subject="odd"), 3, pages[-1].older, seconds))
    assert [found.id for page in pages for found in page.found] == [11, 9, 7, 5, 3, 1]
    assert (len(pages), pages[0].is_cut_short) == ((2, False) if seconds else (6, True))


def test_a_user_finds_only_their_own_part(any_home, connection):
    lookalikes = ["x.strasse@example.com", "strasse@example.com.cn", "straße@example.com", "strasse"]
    lookalikes.append("x\nstrasse@example.com\taccept")
    record(any_home, *[finished(to={name: Action.ACCEPT}) for name in lookalikes])
    record(any_home, finished(to={"Old+a@example.com": Action.ACCEPT, "bob": Action.TAG}, subject="shared"))
    user, users = "strasse@example.com", Users({"old@example.com": "strasse@example.com"})
    assert subjects(connection, users, user=user) == ["shared"]
    assert subjects(connection, users, user=user, recipient="nobody") == ["shared"]
    assert subjects(connection, users, user=user, action=Action.TAG) == []
    assert [to.address for to in by_id(connection, users, 6, user).recipients] == ["Old+a@example.com"]
    assert len(by_id(connection, users, 6).recipients) == 2
    assert not any(by_id(connection, users, number, user) for number in (-1, 1, 3, 5, 7, 10**30))
    assert search(connection, users, HistoryQuery(), 1, before=-(10**30)) == Matches([])


def test_recent_verdicts_leave_out_later_word_and_unjudged_mail(any_home, connection):
    one = finished()
    record(any_home, one, replace(one, server="quarantine"), replace(one, verdicts=[]), one)
    assert [found.id for found in recent_verdicts(connection, USERS, "bob@example.com", 9)] == [4, 1]


@pytest.mark.parametrize("step", ["_of_block", "_of_volume"])
def test_a_user_who_is_erased_while_a_span_is_summed_up_stays_erased(connection, any_home, monkeypatch, step):
    record(any_home, *[finished(to=dict.fromkeys(["ann@example.com", "bob@example.com"], Action.TAG))] * 4)
    sum_up = getattr(index, step)

    def overtaken(*arguments):
        summaries = sum_up(*arguments)
        with connect(any_home, wait_seconds=1) as other:  # So the write lock is free, too.
            erase(other, USERS, "ann@example.com")
        return summaries

    monkeypatch.setattr(index, step, overtaken)
    catch_up(connection)
    assert "ann@example.com" not in str(summaries(connection))
    assert list(report(connection, 0, time.time() + 1).users) == ["bob@example.com"]
