"""What the figures count, and under which names."""

import time
from datetime import datetime

import pytest
from msgspec.structs import replace

from spamguard.history import tallies
from spamguard.history.index import catch_up
from spamguard.history.tallies import Counts, overview, report
from spamguard.site import connect
from spamguard.verdict import Action, Finding
from tests.support.history.samples import finished, record

pytestmark = pytest.mark.usefixtures("small_spans")


def scored(message, score):
    return replace(message, verdicts=[replace(verdict, score=score) for verdict in message.verdicts])


def last_day():
    return time.time() - 86_400, time.time()


@pytest.fixture
def in_adelaide(monkeypatch):
    """Half an hour off the hours of UTC, and 4 April 2027 has 25 hours."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "ACST-9:30ACDT,M10.1.0,M4.1.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("is_indexed", [False, True])
def test_each_recipient_counts_once(any_home, is_indexed):
    to = {"Ann+x@Example.com": Action.TAG, "bob@example.com": Action.QUARANTINE}
    findings = (Finding("KEYWORD", 1.0, "one"), Finding("KEYWORD", 1.0, "another"))
    spam = scored(finished("b1@shop.example", to, findings=findings, author="Shop <Hi@shop.example>"), 1e9)
    later = [replace(spam, server="quarantine"), replace(spam, server="held")]
    record(any_home, spam, scored(finished("", {"carol": Action.ACCEPT}), -0.5), *later, finished(days_ago=2))
    with connect(any_home) as connection:
        if is_indexed:
            catch_up(connection)
        figures, totals = overview(connection, *last_day(), "hour"), report(connection, *last_day())
    good, flagged = Counts(accept=1), Counts(tag=1, quarantine=1, spam=2)
    assert figures.totals == Counts(1, 1, 1, spam=2)
    assert list(figures.scores.items()) == [(-1, good), (30, flagged)]
    assert list(figures.senders.items()) == [("hi@shop.example", flagged), ("<>", good)]
    assert figures.findings == {"KEYWORD": flagged}
    assert list(totals.users) == ["ann@example.com", "bob@example.com", "carol"]
    assert list(totals.domains.items()) == [("example.com", flagged), ("", good)]


@pytest.mark.usefixtures("in_adelaide")
def test_hours_and_days_are_local(home):
    times = ("2027-04-03 23:59", "2027-04-04 00:00", "2027-04-04 23:59", "2027-04-06 00:00")
    moments = [datetime.fromisoformat(text).timestamp() for text in times]
    record(home, *[replace(finished(), at=at) for at in moments])
    with connect(home) as connection:
        catch_up(connection)
        days = overview(connection, moments[0], moments[3], "day").timeline
        hours = overview(connection, moments[1], moments[2] + 60, "hour").timeline
    assert [(time.ctime(start)[8:16], counts.total) for start, counts in days.items()] == [
        (" 3 00:00", 1),
        (" 4 00:00", 2),
        (" 5 00:00", 0),
    ]
    assert [counts.total for counts in hours.values()] == [1, *[0] * 23, 1]


def test_figures_say_when_the_index_is_far_behind(home, monkeypatch):
    monkeypatch.setattr(tallies, "MAX_BLOCKS_READ", 2)
    record(home, *[finished()] * 9)
    with connect(home) as connection:
        before = overview(connection, *last_day(), "day")
        catch_up(connection)
        after = overview(connection, *last_day(), "day")
    assert [(one.totals.total, one.is_complete) for one in (before, after)] == [(3, False), (9, True)]


def test_a_span_keeps_its_busiest_senders(home, monkeypatch):
    monkeypatch.setattr("spamguard.history.tallies.MAX_SENDERS", 2)
    record(home, *[finished(sender) for sender in "abcc"])
    with connect(home) as connection:
        catch_up(connection)
        figures = overview(connection, *last_day(), "day")
    assert (len(figures.senders), figures.senders["c"].total, figures.totals.total) == (2, 2, 4)
