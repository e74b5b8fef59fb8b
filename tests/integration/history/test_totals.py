"""Daily totals outlive the history, but not an erasure."""

import json
import time
from types import SimpleNamespace

import pytest

from spamguard.envelope import Envelope
from spamguard.history.tallies import Counts, overview, report
from spamguard.servers.smtp import refusals
from spamguard.site import connect
from spamguard.smtp.replies import Reply
from spamguard.verdict import Action
from tests.support.cli.commands import query, run
from tests.support.console.mail import ANN, BOB, add_settings
from tests.support.history.samples import finished, found, record

pytestmark = pytest.mark.usefixtures("small_spans")

BOTH = {ANN: Action.TAG, BOB: Action.ACCEPT}


def users(home, first=999, last=0):
    with connect(home) as connection:
        return report(connection, time.time() - first * 86_400, time.time() - last * 86_400).users


def test_expiry_changes_no_figure_for_13_months(any_home, monkeypatch):
    monkeypatch.setattr("spamguard.history.ROWS_PER_EXPIRY", 2)
    record(any_home, *(finished(to=BOTH, days_ago=days) for days in (430, 390, 40, 40, 40, 1)))
    record(
        any_home, finished(days_ago=40, outcome="refused: 554 No"), finished(days_ago=40, outcome="deferred")
    )
    before = users(any_home, 400)
    assert before == {ANN: Counts(tag=5, spam=5), BOB: Counts(accept=5, undelivered=1)}
    for _ in range(2):
        run("maintain")
        assert len(found()) == 1
        assert {user: counts for user, counts in users(any_home).items() if counts.total} == before
    assert users(any_home, 42, 38)[ANN].tag == 3
    with connect(any_home) as connection:
        figures = overview(connection, time.time() - 50 * 86_400, time.time(), "day")
    assert [(day.total, day.defer) for day in figures.timeline.values() if day.total] == [(7, 1), (2, 0)]


def test_they_are_exported_erased_and_restored(any_home, tmp_path):
    record(any_home, finished(to=BOTH, days_ago=40))
    run("maintain")
    exported = json.loads(run("user", "export", ANN))
    assert (exported["kind"], exported["tag"]) == ("daily total", 1)
    run("backup", tmp_path / "site.zip")
    assert "daily totals: 1" in run("user", "erase", ANN)
    assert list(users(any_home)) == [BOB]
    run("restore", tmp_path / "site.zip")
    assert users(any_home) == {ANN: Counts(tag=1, spam=1), BOB: Counts(accept=1)}


@pytest.mark.parametrize("days_ago", [[40], [40, 2]])
def test_a_site_without_a_history_keeps_none(any_home, days_ago):
    record(any_home, *(finished(to=BOTH, days_ago=days) for days in days_ago))
    run("maintain")
    add_settings(any_home, "\n[history]\nkeep_days = 0\n")
    record(any_home, finished(to=BOTH))
    run("maintain")
    assert not query(any_home, "SELECT day FROM daily_totals")
    assert not query(any_home, "SELECT id FROM history")


def test_a_reply_that_quotes_a_user_is_in_no_others_export_and_is_erased(home):
    record(home, finished(to=BOTH, outcome=f"refused: 552 {BOB} is over quota"))
    exported = run("user", "export", ANN)
    assert '"state": "refused"' in exported
    assert BOB not in exported
    run("user", "erase", BOB)
    assert found()[0]["outcome"] == "refused: 552 ... is over quota"


def test_the_next_hops_early_refusals_are_found_but_bounded_and_not_counted(home, monkeypatch):
    monkeypatch.setattr(refusals, "MAX_RECORDED", 3)
    monkeypatch.setattr(refusals, "MAX_RECORDED_OF_CLIENT", 2)
    now = time.time() - 40 * 86_400
    monkeypatch.setattr(refusals, "time", SimpleNamespace(time=lambda: now))
    noted = refusals.HopRefusals(lambda outcome: record(home, outcome))
    for number, client in enumerate("1112231"):
        now += 3600 * (number == 6)
        noted.note(Envelope(ANN, (f"{number}@example.com",), f"192.0.2.{client}"), Reply(550, "Unknown"))
    assert [entry["recipients"][0]["address"][0] for entry in found("--state", "refused")] == list("0136")
    assert "Not delivered, because the next hop refused it" in run("history", "--to", "3@example.com")
    with connect(home) as connection:
        assert overview(connection, now - 86_400, time.time(), "day").totals == Counts()
    run("maintain")
    assert not users(home)
