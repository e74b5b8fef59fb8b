"""A scan and a report cut a message over `scan.max_bytes` alike, so the report counts at every server."""

import base64
import json
import random
import re
import smtplib
from contextlib import closing

import pytest

from tests.programs import LOOPBACK, PATIENCE, milter, spamguard, wait_until
from tests.support.reports.mail import BOB, LETTER, crlf
from tests.support.servers.site import all_servers

SCAN_LIMIT = 8192


def with_more_text(size):
    chooser, words = random.Random(size), LETTER.partition(b"\n\n")[2].split()
    lines = (b" ".join(chooser.choices(words, k=10)) + b"\n" for _ in range(size // 50))
    return LETTER + b"".join(lines)


def after_a_file(size):
    """All the text lies beyond the limit."""
    header, _, text = LETTER.partition(b"\n\n")
    return b"\n".join(
        [
            *(line for line in header.splitlines() if not line.lower().startswith(b"content-")),
            b"Content-Type: multipart/mixed; boundary=b\n\n--b",
            b"Content-Type: application/pdf; name=a.pdf\nContent-Transfer-Encoding: base64\n",
            base64.encodebytes(random.Random(size).randbytes(size)),
            b"--b\nContent-Type: text/plain; charset=utf-8\n",
            text,
            b"--b--\n",
        ]
    )


def marked_by_relay(site, raw):
    with closing(smtplib.SMTP(LOOPBACK, site.ports["smtp"], "client.example", PATIENCE)) as client:
        client.sendmail("sender@client.example", [BOB], crlf(raw))
    return site.hop.mail[-1].text


def marked_by_milter(site, raw):
    with milter.Client(site.ports["milter"]) as client:
        client.greet()
        client.begin(crlf(raw))
        return client.finish().message


def flagged(site, raw):
    """By `score`, the relay and the milter."""
    scored = json.loads(spamguard.run("score", "--json", "-", home=site.home, stdin=raw).stdout)
    copies = marked_by_relay(site, raw), marked_by_milter(site, raw)
    return [scored["action"] == "tag", *(bool(re.search(rb"(?m)^X-Spam-Status: Yes", one)) for one in copies)]


@pytest.mark.parametrize("build", [with_more_text, after_a_file])
@pytest.mark.parametrize("size", [SCAN_LIMIT, 2 * SCAN_LIMIT, 20 * SCAN_LIMIT])
def test_learning_a_long_message_changes_its_verdict(trained_home, build, size):
    trained_home.settings.write_text(f"[scan]\nmax_bytes = {SCAN_LIMIT}\n")
    raw = build(size)
    assert len(raw) > SCAN_LIMIT
    with all_servers(trained_home) as site:
        assert flagged(site, raw) == [False] * 3

        # As a mailbox holds it: with our fields on top, and other line ends than it came with.
        delivered = marked_by_relay(site, raw).replace(b"\r\n", b"\n")
        spamguard.run("learn", "--spam", "-", home=trained_home, stdin=delivered)
        wait_until(lambda: flagged(site, raw) == [True] * 3)

        spamguard.run("learn", "--forget", "-", home=trained_home, stdin=crlf(raw))
        wait_until(lambda: flagged(site, raw) == [False] * 3)
