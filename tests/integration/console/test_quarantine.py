"""Listing, reading, releasing and deleting held mail."""

import time
from contextlib import closing

import pytest

from spamguard.console import browsing
from spamguard.console.pages import quarantine
from spamguard.quarantine.store import Quarantine, QuarantineView
from spamguard.site import connect
from tests.programs import LOOPBACK
from tests.support.cli.commands import run
from tests.support.console.mail import ANN, BOB, add_settings, arrive, held_for, id_in, scoring
from tests.support.console.site import POSTMASTER, html, text
from tests.support.profiles.mail import OFFER, grade, message
from tests.support.smtp.peers import HANG_UP, Hop

SALE = message(OFFER, subject="Sale")


@pytest.fixture
def hop(home):
    with closing(Hop()) as hop:
        add_settings(home, f'[quarantine]\nserver = "{LOOPBACK}:{hop.port}"\ndomains = ["example.com"]\n')
        add_settings(home, f"[policy]\nquarantine_at = 5\n{scoring(Sale=6)}")
        yield hop


@pytest.mark.both_engines
def test_pages_run_from_the_newest(console, monkeypatch):
    monkeypatch.setattr(browsing, "PAGE_ROWS", 2)
    for subject, recipients in (("one", [ANN]), ("two", [ANN, BOB]), ("three", [ANN])):
        arrive(console, message(OFFER, subject=subject), *recipients, held=True)
    client = console.client(POSTMASTER)
    for query, expected in [
        ("", "three two"),
        ("page=2", "two one"),
        ("page=99", "two one"),
        ("user=Bob%2Bx@example.com", "two"),
    ]:
        assert text(client.get(f"/quarantine?{query}"), ".letter-heading a") == expected


@pytest.mark.both_engines
def test_a_user_releases_their_own_copy_and_the_filter_learns(console, hop):
    path, client = arrive(console, SALE, ANN, BOB, held=True), console.client(ANN)
    entry = html(client.get("/history")).css_first(".letter-heading a").attrs["href"]
    assert html(client.get(entry)).css(f'a[href="{path}"]')
    answer = client.submit("/quarantine/release", copy=id_in(path), back=path)
    assert (answer.url.path, text(answer, ".notice")) == ("/quarantine", "1 message was released.")
    assert ([sent.users for sent in hop.mail], held_for(console)) == ([["ann"]], [BOB])
    assert grade(SALE) == "wanted"
    assert text(client.get("/history"), ".badge") == "Released"
    assert not html(client.get(entry)).css(f'a[href="{path}"]')


def test_a_held_copy_never_reads_rejected(home, console):
    add_settings(home, f"[policy]\nquarantine_at = 5\nreject_at = 5.5\n{scoring(Sale=6)}")
    path = arrive(console, SALE, ANN, held=True)
    assert text(console.client(ANN).get(path), ".verdict .badge") == "Quarantined"


@pytest.mark.both_engines
def test_the_command_finds_mail_that_was_held_before_an_alias_was_made(console):
    held = id_in(arrive(console, SALE, BOB, held=True))
    add_settings(console.home, f'[aliases]\n"{BOB}" = "{ANN}"\n')
    for name in (ANN, BOB):
        assert held in run("quarantine", "list", "--user", name)


def test_a_rows_button_releases_that_row_whatever_is_ticked(console, hop):
    held = id_in(arrive(console, SALE, ANN, BOB, held=True))
    console.client(POSTMASTER).submit("/quarantine/release", copy=f"{held} {ANN}", only=f"{held} {BOB}")
    assert held_for(console) == [ANN]


def test_mail_that_the_server_refuses_stays(console, hop):
    hop.on("RCPT", "450 4.2.2 Mailbox full")
    held = id_in(arrive(console, SALE, ANN, held=True))
    answer = console.client(ANN).submit("/quarantine/release", copy=held, back="/quarantine")
    assert "Mailbox full" in text(answer, ".problem")
    assert held_for(console) == [ANN]


@pytest.mark.both_engines
def test_deleting_asks_first(console):
    held, client = id_in(arrive(console, SALE, ANN, BOB, held=True)), console.client(ANN)
    assert text(client.submit("/quarantine/delete", copy=held), "h1") == "Delete 1 message?"
    assert held_for(console) == [ANN, BOB]
    client.submit("/quarantine/delete", copy=held, sure="")
    assert held_for(console) == [BOB]


@pytest.mark.parametrize("verb", ["release", "delete"])
def test_a_copy_that_is_being_released_is_left_alone(console, home, hop, verb):
    held = id_in(arrive(console, SALE, ANN, held=True))
    with connect(home) as connection:
        Quarantine(connection).claim(Quarantine(connection).copies(), 60)
    answer = console.client(ANN).submit(f"/quarantine/{verb}", copy=held, sure="", back="/quarantine")
    assert "by somebody else" in text(answer, ".problem")
    assert (hop.mail, held_for(console)) == ([], [ANN])


def test_a_mailbox_that_hangs_does_not_use_up_the_others_time(console, hop, monkeypatch):
    monkeypatch.setattr(quarantine, "RELEASING_SECONDS", 0)
    held = [id_in(arrive(console, SALE, to, held=True)) for to in (ANN, ANN, BOB)]
    hop.on("RCPT", HANG_UP)
    answer = console.client(POSTMASTER).submit("/quarantine/release", copy=held)
    assert "Time ran out before 1 message was tried" in text(answer, ".warning")
    assert held_for(console) == [ANN, ANN]


def test_all_that_match_takes_no_more_than_was_shown(console):
    for _ in range(2):
        arrive(console, SALE, ANN, held=True)
    fields = {"matching": 1, "until": time.time(), "sure": "", "back": "/quarantine"}
    assert "More mail matches" in text(console.client(ANN).submit("/quarantine/delete", **fields), ".problem")
    assert held_for(console) == [ANN, ANN]


@pytest.mark.both_engines
def test_what_became_of_a_copy_is_told_only_to_its_user_until_they_are_erased(console, hop):
    path, ann = arrive(console, SALE, ANN, held=True), console.client(ANN)
    ann.submit("/quarantine/delete", copy=id_in(path), sure="")
    assert text(ann.get(path), ".notice") == "1 message was already deleted."
    assert "already deleted" in text(ann.submit("/quarantine/release", copy=id_in(path)), ".problem")
    assert console.client(BOB).get(path).status_code == 404
    run("user", "erase", ANN)
    assert console.client(POSTMASTER).get(path).status_code == 404


def test_nothing_ticked_is_explained(console):
    assert "Tick from 1" in text(console.client(ANN).submit("/quarantine/release", back="/quarantine"))


def test_mail_that_was_held_before_an_alias_was_made_is_still_theirs(console, home):
    path = arrive(console, SALE, "a@example.com", held=True)
    add_settings(home, f'[aliases]\n"a@example.com" = "{ANN}"\n')
    assert OFFER in text(console.client(ANN).get(path), ".mail")


def test_the_postmasters_rating_speaks_for_the_site(console):
    path = arrive(console, SALE, ANN, held=True)
    console.client(POSTMASTER).submit(f"{path}/rating", rating="1")
    assert (grade(SALE, BOB), held_for(console)) == ("spam", [ANN])


def test_the_postmaster_finds_a_message_by_the_id_in_a_digest(console):
    path = arrive(console, SALE, ANN, held=True)
    assert console.client(POSTMASTER).get("/quarantine", params={"user": id_in(path)}).url.path == path


def test_a_page_of_everybodys_mail_does_not_sort_all_of_it(home, monkeypatch):
    with connect(home) as connection:
        execute, plan = connection.execute, []

        def explaining(query, values):
            plan.extend(step[-1] for step in execute(f"EXPLAIN QUERY PLAN {query}", values))
            return execute(query, values)

        monkeypatch.setattr(connection, "execute", explaining)
        QuarantineView(connection, None).newest(50, 0)
    assert plan and "USE TEMP B-TREE FOR ORDER BY" not in plan
