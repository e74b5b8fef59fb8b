"""Greylisting through real Postfix, with real SPF records."""

import functools
import re
import smtplib
from contextlib import ExitStack

import pytest

from spamguard.site import connect
from tests.programs import LOOPBACK, unbound
from tests.programs.postfix import SENDER
from tests.support.cli.commands import run
from tests.support.postfix.gateway import GOOD, SPAM, Gateway, actions
from tests.support.postfix.site import AFTER_QUEUE, ANN, BEFORE_QUEUE, BOB, MILTER

ENABLED = "[greylist]\nenabled = true\n"
POOL = "news@pool.example"


@pytest.fixture(scope="module")
def gateways():
    with ExitStack() as running:
        settings = f"smtpd_authorized_xclient_hosts = {LOOPBACK}\n"
        yield functools.cache(lambda set_up: running.enter_context(Gateway(set_up).with_postfix(settings)))


def passes(site, address, message=SPAM, sender=SENDER, recipient=ANN):
    with site.connect(source=LOOPBACK) as client:
        client.ehlo()
        assert client.docmd(f"XCLIENT NAME=[UNAVAILABLE] ADDR={address}")[0] == 220
        client.ehlo()
        try:
            client.sendmail(sender, recipient, message.replace(b"\n", b"\r\n"))
        except smtplib.SMTPDataError as error:
            reply = error.args
        else:
            reply = None
    assert reply in (None, (451, b"4.7.1 Greylisted, please try again later"))
    assert list(site.collect()) == ([] if reply else [recipient])
    return not reply


def let_pass(home, seconds):
    with connect(home) as connection:
        connection.execute("UPDATE greylist SET noted_at = noted_at - ?", (seconds,))


@pytest.mark.parametrize("set_up", [MILTER, BEFORE_QUEUE])
@pytest.mark.both_engines
def test_doubtful_mail_waits_for_a_retry_from_its_network_or_its_domain(
    gateways, set_up, trained_home, monkeypatch
):
    monkeypatch.delenv("SPAMGUARD_OFFLINE")
    with (
        unbound.serve({"pool.example": {"TXT": "v=spf1 ip4:198.51.100.0/24 ip4:203.0.113.0/24 -all"}}) as dns,
        gateways(set_up).serving(trained_home, ENABLED + dns.settings, workers=2) as site,
    ):
        assert not passes(site, "192.0.2.1")
        assert not passes(site, "192.0.2.1")  # Too soon.
        assert passes(site, "192.0.2.1", GOOD)
        assert not passes(site, "198.51.100.1", sender=POOL)
        let_pass(trained_home, 300)
        assert not passes(site, "203.0.113.1")
        assert passes(site, "192.0.2.99")
        assert passes(site, "203.0.113.1", sender=POOL)
        assert passes(site, "192.0.2.7", sender="other@client.example", recipient=BOB)
        history = site.history(8)
    assert actions(history[0]) == {ANN: ("defer", "GREYLISTED")}
    assert actions(history[5]) == {ANN: ("tag", "GREYLIST_PASSED")}
    assert re.search(r"GREYLIST_PASSED: it came again after 5 min \d+ s", run("history"))


def test_our_own_networks_and_allowed_senders_never_wait(gateways, trained_home):
    run("allow", "add", "192.0.2.0/24")
    with gateways(MILTER).serving(trained_home, ENABLED) as site:
        assert [passes(site, client) for client in (LOOPBACK, "10.1.2.3", "192.0.2.1", "203.0.113.1")] == [
            *[True] * 3,
            False,
        ]


@pytest.mark.parametrize(("set_up", "settings"), [(MILTER, ""), (AFTER_QUEUE, ENABLED)])
def test_nothing_waits_by_default_or_in_our_own_queue(gateways, set_up, settings, trained_home):
    with gateways(set_up).serving(trained_home, settings) as site:
        assert passes(site, "192.0.2.1")
