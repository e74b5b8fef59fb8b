"""A site with real Postfix and only the milter, where released mail and digests meet the filter again."""

import smtplib

import pytest

from tests.integration.quarantine.conftest import held_for, listed, status
from tests.programs import LOOPBACK, spamguard
from tests.programs.postfix import SENDER
from tests.support.postfix.site import ANN, BOB, EVE, MILTER, Site

CHINESE = "王莉@example.com"
MESSAGE = b"From: sender@client.example\nSubject: Offer,\n\tfolded\n\n.Caf\xc3\xa9\n"
LINE = b"Another line of the offer, which goes on.\n"


class QuarantiningSite(Site):
    def snippet(self, name):
        text = super().snippet(name)
        if name != "spamguard.toml":
            return text
        return text + (
            f'[quarantine]\nserver = "{LOOPBACK}:{self.port}"\ndomains = ["example.com"]\n'
            "max_message_bytes = 300_000\n[scan]\nmax_bytes = 4096\n"
            "[policy]\ntag_at = -1000.0\nquarantine_at = -999.0\n"
        )


@pytest.fixture
def site(home, sample_home):
    with QuarantiningSite(MILTER, home).running(sample_home) as site:
        yield site


def test_held_released_and_neither_forged_nor_replayed(site):
    original = MESSAGE + LINE * 5000  # Far past the scan limit, in several chunks.
    site.send(b"X-Spam-Flag: YES\n" + original, ANN, EVE)
    assert (site.postfix.collect(), held_for()) == ({}, ["ann", "eve"])

    spamguard.run("quarantine", "release", listed()[0]["id"])
    mail = site.postfix.collect()
    [copy], [other] = mail[ANN], mail[EVE]
    assert listed() == []
    assert copy.startswith(f"Return-Path: <{SENDER}>".encode())
    for delivered in (copy, other):
        head, _, body = delivered.partition(b"\n\n")
        assert MESSAGE.partition(b"\n\n")[0] in head
        assert body == original.partition(b"\n\n")[2]
        assert head.count(b"X-Spam-Status: No") == 1
        assert b"X-Spam-Flag" not in head

    def is_junk_at_delivery(message):
        """For a third user: these two have now reported it as good mail, and need no pass."""
        return "X-Spam-Flag: YES" in spamguard.run("filter", "--user", CHINESE, stdin=message).stdout

    assert [is_junk_at_delivery(message) for message in (copy + b"More\n", copy, copy)] == [True, False, True]

    replayed = other[other.index(b"X-Quarantine-Pass") :]
    for message in (replayed, b"X-Quarantine-Pass: " + b"0" * 32 + b"\n" + MESSAGE):
        site.send(message, CHINESE, mail_options=["SMTPUTF8"])
    assert (site.postfix.collect(), held_for()) == ({}, ["王莉"] * 2)


def test_what_is_not_held_is_delivered(site):
    site.send(MESSAGE, ANN, BOB)
    assert (sorted(site.postfix.collect()), held_for()) == ([BOB], ["ann"])
    site.send(MESSAGE + LINE * 8000, ANN)
    [copy] = site.postfix.collect()[ANN]
    assert b"X-Spam-Flag: YES" in copy
    assert copy.count(LINE) == 8000
    assert held_for() == ["ann"]


def test_mail_that_cannot_be_held_is_deferred(site, home):
    home.database.unlink()
    home.database.mkdir()
    with pytest.raises(smtplib.SMTPDataError, match="451"):
        site.send(MESSAGE, ANN)
    assert site.postfix.collect() == {}


def test_digests_pass_the_milter_and_addresses_beyond_ascii_work(site):
    site.send(MESSAGE, ANN, CHINESE, mail_options=["SMTPUTF8"])
    spamguard.run("maintain")
    mail = site.postfix.collect()
    assert sorted(mail) == [ANN, CHINESE]
    for [digest] in mail.values():
        assert digest.startswith(b"Return-Path: <>")
        assert b"X-Spam-Status: No" in digest
    assert "PROBLEM" not in status()
    spamguard.run("quarantine", "release", listed()[0]["id"], "--user", CHINESE)
    assert (list(site.postfix.collect()), held_for()) == ([CHINESE], ["ann"])
