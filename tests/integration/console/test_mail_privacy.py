"""One user against every URL and form that leads to another's mail and preferences."""

import pytest

from spamguard import reports
from spamguard.checks.preferences import thresholds
from spamguard.console.pages import history, preferences, quarantine, trial
from spamguard.site import connect
from tests.support.console.mail import ANN, BOB, arrive, held_for, id_in
from tests.support.console.site import POSTMASTER, html, text
from tests.support.profiles.mail import MINUTES, OFFER, message

pytestmark = pytest.mark.both_engines

ROUTES = [*history.ROUTES, *quarantine.ROUTES, *trial.ROUTES, *preferences.ROUTES]


def test_no_route_shows_or_changes_anothers_data(console):
    raw, bob = message(f"{MINUTES} Zanzibar.", subject="Zanzibar"), console.client(BOB)
    paths = {"history": arrive(console, raw, BOB), "quarantine": arrive(console, raw, BOB, held=True)}
    bob.submit(f"{paths['quarantine']}/rating", rating="5")
    bob.submit("/preferences/threshold", points="7.7")
    bob.submit("/preferences/words", words="zanzibar", stance="wanted")
    before = bob.get("/preferences")
    held, digest = id_in(paths["quarantine"]), html(before).css_first("[name=digest]").attrs["value"]
    aimed = {"user": BOB, "recipient": BOB, "copy": [held, f"{held} {BOB}"], "digest": digest}
    aimed |= {"sure": "", "rating": "1", "points": "2", "words": "zanzibar"}
    # Names that end, begin or look like Bob's, or that a search would take for his domain.
    for login in (ANN, "b@example.com", "bob", "bob@example.co", "example.com", "%"):
        client = console.client(login)
        for route in ROUTES:
            path = route.path.format(id=id_in(paths.get(route.path.split("/")[1], "")))
            answer = client.get(path, params=aimed) if route.method == "GET" else client.submit(path, **aimed)
            is_aimed_at_mail = "{id}" in route.path or route.path.startswith("/quarantine/")
            assert answer.status_code == (404 if is_aimed_at_mail else 200), (login, route.path)
            assert not any(secret in text(answer).lower() for secret in ("zanzibar", "7.7")), route.path
    assert text(bob.get("/preferences")) == text(before)
    assert held_for(console) == [BOB]
    with connect(console.home) as connection:
        assert (reports.users(connection), thresholds.find(connection, BOB)) == ([BOB], 7.7)


def test_a_stranger_is_sent_to_the_login(console):
    client = console.client()
    for route in ROUTES:
        path = route.path.format(id=1)
        assert (client.get(path) if route.method == "GET" else client.submit(path)).url.path == "/login"


def test_a_shared_message_does_not_give_away_its_other_recipients(console):
    raw, outcome = message(OFFER, To=f"{ANN}, {BOB}"), f"250 queued as B0BSID for {BOB}"
    pages = [arrive(console, raw, BOB, ANN, held=held, outcome=outcome) for held in (False, True)]
    ann, postmaster = console.client(ANN), console.client(POSTMASTER)
    for path in (*pages, "/history", "/quarantine"):
        assert BOB in postmaster.get(path).text
        answer = ann.get(path)
        assert "News" in text(answer)
        assert not any(secret in answer.text for secret in (BOB, "B0BSID"))
    assert not html(ann.get("/history?id=B0BSID")).css(".letter-heading")
    assert html(postmaster.get("/history?id=B0BSID")).css(".letter-heading")
    assert text(ann.get(f"/history?recipient={BOB}")) == text(ann.get("/history?recipient=no@example.com"))
