"""Releases as reports, and exporting and erasing a user."""

import json
from base64 import b64decode

import pytest

from spamguard import logins
from spamguard.checks.preferences import thresholds
from spamguard.site import connect
from tests.integration.quarantine.conftest import held_for, listed
from tests.programs import wait_until
from tests.support.cli.commands import current_home, query, refusal, run, verdicts, write_settings
from tests.support.reports.mail import ANN, BOB, LETTER, PATH, crlf, standing

SETTINGS = "[policy]\ntag_at = -1000.0\nquarantine_at = -999.0"


@pytest.fixture
def held(site, trained_home):
    """The id of a message that is in the history, and in the quarantine for Ann and for Bob."""
    write_settings(trained_home, SETTINGS)
    site.start()
    site.connect().send("Ann+x", "bob", text=crlf(LETTER))
    wait_until(lambda: query(trained_home, "SELECT id FROM history"))
    return listed()[0]["id"]


def give_data(user):
    run("learn", "--ham", "--user", user, PATH)
    run("block", "add", "--user", user, "pest.example")
    run("keywords", "add", "--user", user, "regatta")
    run("profile", "add", "--wanted", "--user", user, "sailing")
    with connect(current_home()) as connection:
        thresholds.put(connection, user, 7.0)
        logins.issue(connection, logins.TokenKind.SESSION, user, 3600)


def exported(user):
    return [json.loads(line) for line in run("user", "export", user).splitlines()]


def test_a_release_is_that_users_report_of_good_mail(site, held, home):
    run("quarantine", "release", held, "--user", ANN)
    run("quarantine", "delete", held)
    assert standing(home) == [(ANN, 5)]
    run("learn", "--spam", "--user", ANN, "-", stdin=site.hop.mail[-1].text)
    assert standing(home) == [(ANN, 1)]


def test_a_release_that_fails_teaches_nothing(site, held, home):
    site.hop.close()
    assert "stays held" in refusal("quarantine", "release", held, "--user", ANN)
    assert standing(home) == []


@pytest.mark.both_engines
def test_an_export_has_all_of_one_user_and_nothing_of_another(held):
    give_data(ANN)
    give_data(BOB)
    records = {record["kind"]: record for record in exported("ANN@example.com")}
    assert set(records) >= {"report", "profile word", "block", "keyword", "history", "quarantine"}
    assert (records["threshold"]["tag_at"], records["login"]["token"]) == (7.0, "session")
    assert records["report"]["message"]["subject"].encode() in LETTER
    assert b64decode(records["quarantine"]["base64"]) == crlf(LETTER)
    assert BOB not in json.dumps(records)


@pytest.mark.both_engines
def test_erasing_spares_held_mail_unless_told_and_spares_other_users(site, held, home):
    before = verdicts("--user", ANN, PATH)
    give_data(ANN)
    give_data(BOB)
    anns, bobs = exported(ANN), exported(BOB)
    assert "--delete-mail" in refusal("user", "erase", ANN)
    assert exported(ANN) == anns

    assert "quarantined messages: 1," in run("user", "erase", "--delete-mail", ANN)
    assert (exported(ANN), held_for()) == ([], ["bob"])
    # A message's outcome is exported only once it has no other recipient.
    assert [one | {"outcome": ""} for one in exported(BOB)] == [one | {"outcome": ""} for one in bobs]
    assert verdicts("--user", ANN, PATH) == before
    for table in ("profiles", "report_extracts", "fingerprints"):
        assert query(home, f"SELECT DISTINCT user_name FROM {table}") == [(BOB,)]
    for file in home.folder.glob("spamguard.db*"):
        assert b"Ann+x" not in file.read_bytes()
        assert f"user:{ANN}".encode() not in file.read_bytes()


@pytest.mark.both_engines
def test_what_was_stored_before_an_alias_was_made_goes_too(home):
    give_data("annie")
    write_settings(home, f'[aliases]\nannie = "{ANN}"')
    assert exported(ANN)
    run("user", "erase", ANN)
    write_settings(home, "")
    assert exported("annie") == []
    assert run("user", "erase", "annie") == "Nothing is stored about annie.\n"
