"""Searching the history, reading one entry, and rating it."""

import time

import pytest

from spamguard.checks.phishing.search import FAMILIES
from spamguard.console.language import TITLES
from spamguard.console.pages import history
from tests.support.console.mail import ANN, BOB, add_settings, arrive, scoring
from tests.support.console.site import POSTMASTER, html, text
from tests.support.profiles.mail import MINUTES, OFFER, grade, message

SUBJECTS = ".letter-heading a"


@pytest.mark.both_engines
def test_each_filter_narrows_the_search(console, home):
    add_settings(home, scoring(Sale=6))
    arrive(console, message(OFFER, subject="Sale", Message_ID="<1@shop.example>"), ANN)
    arrive(console, message(MINUTES, "club@boat.example", "会议纪要"), BOB)
    client, today = console.client(POSTMASTER), time.strftime("%Y-%m-%d")
    for query, expected in [
        ({}, "会议纪要 Sale"),
        ({"subject": " 纪要 "}, "会议纪要"),
        ({"sender": "Boat.Example"}, "会议纪要"),
        ({"recipient": ANN}, "Sale"),
        ({"action": "tag"}, "Sale"),
        ({"id": "<1@shop.example>"}, "Sale"),
        ({"id": "Q1", "since": today, "until": today}, "会议纪要 Sale"),
        ({"until": "2020-01-01"}, ""),
        ({"subject": "\0%", "action": "x", "before": "9" * 40}, ""),
    ]:
        response = client.get("/history", params=query)
        assert (response.status_code, text(response, SUBJECTS)) == (200, expected), query


@pytest.mark.parametrize("day", ["soon", "2027-02-30"])
def test_a_bad_date_is_explained(console, day):
    assert "Write a date like" in text(console.client(ANN).get("/history", params={"until": day}))


def test_paging_keeps_the_search(console, monkeypatch):
    monkeypatch.setattr(history, "PAGE_ROWS", 2)
    for subject in ("a1", "b", "a2", "a3"):
        arrive(console, message(OFFER, subject=subject), ANN)
    client = console.client(ANN)
    first = client.get("/history?subject=a")
    second = client.get(html(first).css_first("[rel=next]").attrs["href"])
    assert (text(first, SUBJECTS), text(second, SUBJECTS)) == ("a3 a2", "a1")
    assert not html(second).css("[rel=next]")


def test_an_entry_gives_its_findings_in_either_language(console, home):
    add_settings(home, scoring(Sale=6))
    path = arrive(console, message(OFFER, subject="Sale"), ANN)
    assert '+6.0 Points from rules RULE_POINTS rule "Sale" +6' in text(console.client(ANN).get(path))
    assert "规则计分" in text(console.client(ANN, headers={"Accept-Language": "zh"}).get(path))


def test_every_sign_has_a_title():
    assert {sign.name for family in FAMILIES for sign in family} <= TITLES.keys()


@pytest.mark.both_engines
def test_a_rating_reaches_that_user_and_can_be_taken_back(console):
    raw = message(OFFER)
    path, client = arrive(console, raw, ANN, BOB), console.client(ANN)
    assert text(client.submit(f"{path}/rating", rating="1", back=path), "[aria-pressed=true]") == "1 Spam"
    assert (grade(raw, ANN), grade(raw, BOB)) == ("spam", "ordinary")
    assert "Choose a rating" in text(client.submit(f"{path}/rating", rating="6", back=path))
    client.submit(f"{path}/rating", rating="none")
    assert grade(raw, ANN) == "ordinary"


def test_the_postmaster_cannot_teach_the_site_from_a_heading(console):
    path = arrive(console, message(OFFER), ANN)
    assert console.client(POSTMASTER).submit(f"{path}/rating", rating="1").status_code == 403
