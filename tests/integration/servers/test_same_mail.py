"""Whichever server a message takes, it gets the same score and comes out whole.

The milter is reached through Postfix, and spamd through spamc.
"""

import base64
import json
import re
import shutil
import smtplib
import subprocess
from contextlib import closing

import dkim
import pytest

from spamguard.home import Home
from tests.programs import LOOPBACK, PATIENCE, free_port, require, spamguard
from tests.programs.postfix import SENDER, postfix
from tests.programs.spamc import spamc
from tests.support.servers.site import all_servers

RECIPIENT = "bob@example.com"
SCAN_LIMIT = 8192
RULE = 'rule.middle = { any = ["zebrafish"], points = 3 }\n'
SERVERS = ("relay", "milter", "spamd", "pipe")
SAMPLES = [
    spamguard.HAM / "01-zh.eml",
    spamguard.HAM / "04-en.eml",
    spamguard.SPAM / "01-en.eml",
    spamguard.SPAM / "02-zh.eml",
]
# All that `simple` canonicalization is strict about: spacing, folding, letter case and the body's last lines.
AWKWARD = (
    "From:sender@client.example\n"
    "to:   bob@example.com \n"
    "Subject:\tLunch,\n \t folded  twice\n\tover\n"
    "X-Spam-Flag: YES\n"
    "Date: Mon, 1 Feb 2027 12:00:00 +0000\n"
    "Message-ID: <lunch@client.example>\n"
    "Content-Type: text/plain; charset=utf-8\n"
    "\n"
    "\nAt noon?  \n.\n..two dots\nFrom here on, 中文。\t\n\n\n"
).encode()


def with_crlf(message):
    return re.sub(rb"\r?\n", b"\r\n", message)


class Servers:
    """A method for each server, which returns the message as it comes out."""

    def __init__(self, site, mail_server, port):
        self.site, self._postfix, self._postfix_port = site, mail_server, port

    def relay(self, message):
        self._send(self.site.ports["smtp"], message)
        return self.site.hop.mail[-1].text

    def milter(self, message):
        self._send(self._postfix_port, message)
        (delivered,) = self._postfix.collect()[RECIPIENT]
        return delivered

    def spamd(self, message):
        return spamc(self.site.ports["spamd"], "-x", message=message).stdout

    def pipe(self, message):
        command, environment = [*spamguard.COMMAND, "filter"], spamguard.environment(self.site.home)
        return subprocess.check_output(command, input=message, env=environment, timeout=PATIENCE)

    def score(self, message):
        result = spamguard.run("score", "--json", "-", home=self.site.home, stdin=message)
        return json.loads(result.stdout)["score"]

    def _send(self, port, message):
        with closing(smtplib.SMTP(LOOPBACK, port, "client.example", PATIENCE)) as client:
            client.sendmail(SENDER, [RECIPIENT], with_crlf(message))


@pytest.fixture(scope="module")
def servers(sample_home, tmp_path_factory):
    home, port = Home(tmp_path_factory.mktemp("servers")), free_port()
    shutil.copytree(sample_home.folder, home.folder, dirs_exist_ok=True)
    home.settings.write_text(f"{RULE}[scan]\nmax_bytes = {SCAN_LIMIT}\n")
    with all_servers(home) as site:
        smtpd = f"{LOOPBACK}:{port} inet n - n - - smtpd\n"
        milter = f"smtpd_milters = inet:{LOOPBACK}:{site.ports['milter']}\n"
        with postfix(smtpd, port=port, settings=milter) as mail_server:
            yield Servers(site, mail_server, port)


@pytest.fixture(scope="module")
def key():
    """A private key, and the DNS record that would publish it."""
    openssl = require("openssl")
    private = subprocess.check_output([openssl, "genrsa", "-traditional", "2048"])
    public = subprocess.check_output([openssl, "rsa", "-pubout", "-outform", "DER"], input=private)
    return private, b"v=DKIM1; p=" + base64.b64encode(public)


def status_of(message):
    (status,) = re.findall(rb"(?m)^X-Spam-Status: (\w+, score=\S+)", message)
    return status.decode()


def points_of(message):
    return float(status_of(message).partition("=")[2])


def body_of(message):
    return with_crlf(message).partition(b"\r\n\r\n")[2]


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_server_gives_the_same_score(servers, path):
    message = path.read_bytes()
    marked = [getattr(servers, server)(message) for server in SERVERS]
    assert len({status_of(copy) for copy in marked}) == 1
    score = servers.score(message)
    assert points_of(marked[0]) == pytest.approx(score, abs=0.1)
    # The log has one more decimal than the header.
    logged = re.findall(r"door=(\w+) .* score=(\S+)", servers.site.daemon.log)[-3:]
    assert dict(logged) == dict.fromkeys(["smtp", "milter", "spamd"], f"{score:z.2f}")


@pytest.mark.parametrize("canonicalization", [b"simple", b"relaxed"])
@pytest.mark.parametrize("server", SERVERS)
def test_a_dkim_signature_still_verifies(servers, key, server, canonicalization):
    private, record = key
    message = with_crlf(AWKWARD)
    signature = dkim.sign(message, b"test", b"client.example", private, canonicalize=(canonicalization,) * 2)

    marked = getattr(servers, server)(signature + message)

    assert status_of(marked).startswith("No")
    assert b"X-Spam-Flag" not in marked
    assert dkim.verify(marked, dnsfunc=lambda *_, **__: record)
    assert not dkim.verify(marked.replace(b"folded", b"Folded"), dnsfunc=lambda *_, **__: record)


@pytest.mark.parametrize("server", SERVERS)
def test_a_long_message_is_judged_on_its_ends_and_delivered_whole(servers, server, home):
    start = with_crlf(AWKWARD + b"The minutes of our meeting are below.\n" * (SCAN_LIMIT // 30))
    middle = b"Winner! Claim your free zebrafish now, click here for cheap pills.\r\n"
    end = b"Regards from the committee.\r\n" * (SCAN_LIMIT // 100)
    message = start + middle * 5000 + end
    home.settings.write_text(RULE)
    assert "RULE_POINTS" in spamguard.run("score", "--json", "-", stdin=message).stdout  # With no such limit.

    marked = getattr(servers, server)(message)

    assert points_of(marked) == pytest.approx(servers.score(start + end), abs=0.1)
    assert b"RULE_POINTS" not in marked
    assert body_of(marked) == body_of(message)
