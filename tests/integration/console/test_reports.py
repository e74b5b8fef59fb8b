"""Reports count each recipient's mail, and their CSV is safe to open in a spreadsheet."""

import codecs
import csv
import io
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from spamguard.console.pages.reports import as_csv
from spamguard.history import tallies
from spamguard.verdict import Action
from tests.support.console.site import POSTMASTER, html, running, text
from tests.support.history.samples import finished, record


def rows(content):
    assert content.startswith(codecs.BOM_UTF8)
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_the_page_and_the_file_agree_by_user_and_by_domain(any_home):
    record(
        any_home,
        finished(to={"Ann+shop@example.com": Action.TAG, "bob@example.com": Action.REJECT}),
        finished(to={"ann@example.com": Action.ACCEPT, "李@example.org": Action.QUARANTINE}),
    )
    with running(any_home) as console:
        client = console.client(POSTMASTER)
        assert rows(client.get("/reports.csv").content) == [
            ["User", "Messages", "Accepted", "Tagged", "Quarantined", "Rejected", "Not delivered", "Spam"],
            ["ann@example.com", "2", "1", "1", "0", "0", "0", "50.0%"],
            ["bob@example.com", "1", "0", "0", "0", "1", "0", "100.0%"],
            ["李@example.org", "1", "0", "0", "1", "0", "0", "100.0%"],
        ]
        page = client.get("/reports?by=domain&q=.COM")
        assert text(page, "td:not(.mix)") == "example.com 3 1 1 0 1 0 66.7%"
        file = client.get("/reports.csv?by=domain&q=.COM")
        assert rows(file.content)[1:] == [text(page, "td:not(.mix)").split()]
        assert file.headers["content-disposition"].startswith('attachment; filename="spamguard-domains-')
        assert rows(client.get("/reports.csv", headers={"Accept-Language": "zh"}).content)[0][0] == "用户"


def test_both_days_count_whole(home, console):
    moments = ["2020-02-29 23:59:59", "2020-03-01 00:00:00", "2020-03-02 23:59:59", "2020-03-03 00:00:00"]
    record(home, *(replace(finished(), at=datetime.fromisoformat(one).timestamp()) for one in moments))
    client = console.client(POSTMASTER)
    for query, total in (
        ("since=2020-03-01&until=2020-03-02", "2"),
        ("since=2020-03-02&until=2020-03-01", "2"),
        ("since=0001-01-01&until=9999-12-31", "4"),
    ):
        assert rows(client.get(f"/reports.csv?{query}").content)[1][1] == total
    assert html(client.get("/reports")).css_first("[name=since]").attributes["value"] == str(
        date.today() - timedelta(29)
    )
    assert "Write a date like" in text(client.get("/reports?since=last+week"))


def test_the_file_has_every_row_though_the_page_has_fifty(home, console):
    record(home, finished(to={f"user{number}@example.com": Action.ACCEPT for number in range(70)}))
    client = console.client(POSTMASTER)
    assert text(client.get("/reports"), ".paging span") == "1–50 of 70"
    assert len(rows(client.get("/reports.csv?page=2").content)) == 71


def test_incomplete_figures_are_shown_with_a_warning_and_never_saved(console, monkeypatch):
    monkeypatch.setattr(tallies, "report", lambda *_: tallies.Breakdown({}, {}, False))
    client = console.client(POSTMASTER)
    assert "still being indexed" in text(client.get("/reports"), ".notice")
    assert client.get("/reports.csv").is_error


@pytest.mark.parametrize("address", ["=1*2@example.com", "-2*3@example.com", "@sum(1)@example.com"])
def test_a_hostile_recipient_stays_text(home, console, address):
    record(home, finished(to={address: Action.ACCEPT, "<i>x</i>@example.com": Action.ACCEPT}))
    client = console.client(POSTMASTER)
    assert f"'{address}" in [row[0] for row in rows(client.get("/reports.csv").content)]
    assert "<i>x</i>@example.com" in text(client.get("/reports"), "td.main")


@given(st.text(st.sampled_from('=+-@＝ \t\r\n\0",;a中\ud800') | st.characters()))
def test_no_text_becomes_a_formula_or_another_cell(name):
    ((cell, number),) = rows(as_csv([[name, -1]]))
    assert number == "-1"
    assert not cell.strip().startswith(tuple("=+-@＝"))
    assert cell.isprintable()
    assert ";" not in cell
