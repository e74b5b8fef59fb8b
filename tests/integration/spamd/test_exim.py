"""Real Exim, with the statements in config/exim/."""

import re
import smtplib
from contextlib import contextmanager

import pytest

from tests.integration.spamd.conftest import FORGED, HAM, SPAM
from tests.programs import CHECKOUT, LOOPBACK, free_port
from tests.programs.exim import exim
from tests.programs.postfix import SENDER
from tests.programs.spamc import spamc
from tests.support.postfix.site import ANN, BOB, EVE

ACL = f".include {CHECKOUT}/config/exim/spamguard.acl"
MORE_FORGED = FORGED + b"X-Spam: Yes\nX-Spam-Odd : 1\nX-Spam-Odd: 2\nX-Spamguard-Odd: 3\n"
RECEIVED = re.compile(rb"^Received: .*\n(?:\t.*\n)+", re.MULTILINE)


def exim_asking(port, settings="", acl=ACL):
    return exim(acl, f"spamd_address = {LOOPBACK} {port}\n{settings}")


@pytest.fixture(scope="module")
def server(daemon):
    with exim_asking(daemon.port) as server:
        yield server


def deliver(server, message, *recipients):
    """What the first recipient gets, less Exim's Received line."""
    with server.connect() as client:
        client.sendmail(SENDER, recipients, message.replace(b"\n", b"\r\n"))
    mail = server.collect()
    assert set(mail) == set(recipients)
    [delivered] = mail[recipients[0]]
    return RECEIVED.sub(b"", delivered, count=1)


def added(delivered, message):
    """The lines on top of the message, which must be as it was sent. Exim chooses their order."""
    assert delivered.endswith(message)
    return sorted(line.strip() for line in delivered.removesuffix(message).decode().splitlines())


@contextmanager
def refused(code):
    with pytest.raises(smtplib.SMTPDataError) as refusal:
        yield
    assert refusal.value.smtp_code == code


@pytest.mark.parametrize("message", [HAM, SPAM], ids=["ham", "spam"])
def test_mail_is_marked_just_as_spamc_gets_it(daemon, server, message):
    message = b"X-Spammer:not a verdict, \n \t and signed as folded\n" + message
    delivered, direct = (
        deliver(server, MORE_FORGED + message, ANN),
        spamc(daemon.port, message=message).stdout,
    )
    assert added(delivered, message) == added(direct, message)
    assert f"from={SENDER} " in daemon.log


def test_padding_does_not_hide_a_forged_flag(server):
    padding = (b"X-Padding: " + b"a" * 900 + b"\n") * 100
    delivered = deliver(server, padding + FORGED + HAM, BOB)
    _level, status = added(delivered, padding + HAM)
    assert status.startswith("X-Spam-Status: No,")


def test_a_rejecting_recipient_refuses_the_message(server):
    with refused(550):
        deliver(server, HAM, EVE)
    assert not server.collect()


def test_the_most_lenient_recipient_decides(server):
    assert "X-Spam-Flag: YES" in added(deliver(server, SPAM, EVE, ANN), SPAM)
    assert "X-Spam-Flag: YES" not in added(deliver(server, SPAM, EVE, ANN, BOB), SPAM)


def test_a_bounce_to_an_odd_address_is_scanned(daemon, server):
    with server.connect() as client:
        client.sendmail("", ['"a:b/c"@example.com'], SPAM.replace(b"\n", b"\r\n"))
    [[delivered]] = server.collect().values()
    assert b"X-Spam-Flag: YES\n" in delivered
    assert 'from="" ' in daemon.log


def test_mail_is_deferred_while_the_filter_is_down():
    with exim_asking(free_port()) as server:
        with refused(451):
            deliver(server, HAM, ANN)
        assert not server.collect()


def test_a_refused_request_is_not_given_the_verdict_of_the_message_before(server):
    with server.connect() as client:
        client.sendmail(SENDER, [ANN], HAM.replace(b"\n", b"\r\n"))
        with refused(451):
            client.sendmail(SENDER, [BOB], (HAM + (b"word " * 100 + b"\n") * 9000).replace(b"\n", b"\r\n"))
    assert set(server.collect()) == {ANN}


def test_an_optional_filter_that_is_down_lets_mail_pass_without_forged_headers():
    with exim_asking(free_port(), "SPAMGUARD_OPTIONAL = yes") as server:
        assert deliver(server, MORE_FORGED + HAM, ANN) == HAM


def test_shadow_mode_refuses_nothing_and_keeps_the_other_filters_headers(shadow_daemon):
    with exim_asking(shadow_daemon.port) as server:
        delivered = deliver(server, b"X-Spamguard-Status: No\n" + FORGED + SPAM, EVE)
    action, flag, _level, status = added(delivered, FORGED + SPAM)
    assert (action, flag) == ("X-Spamguard-Action: reject", "X-Spamguard-Flag: YES")
    assert status.startswith("X-Spamguard-Status: Yes,")


def test_unscanned_mail_says_so(untrained_daemon):
    with exim_asking(untrained_daemon.port) as server:
        assert "X-Spam-Unscanned: no model" in added(deliver(server, SPAM, EVE), SPAM)


def test_statements_written_for_spamassassin_work_unchanged(daemon, shadow_daemon, untrained_daemon):
    acl = f"deny spam = {EVE}\nwarn add_header = X-Spam-Report: $spam_report"
    with exim_asking(daemon.port, acl=acl) as server, refused(550):
        deliver(server, SPAM, ANN)
    for harmless in (shadow_daemon, untrained_daemon):
        with exim_asking(harmless.port, acl=acl) as server:
            assert b"\nX-Spam-Report: Action: accept\n X-Spam" in deliver(server, SPAM, ANN)


def test_the_documented_trial_beside_another_filter(daemon, shadow_daemon):
    example = re.search(
        r"# Main section\n(.*?)# DATA ACL\n(.*?)```", (CHECKOUT / "docs/switching.md").read_text(), re.S
    )
    ports = {"7830": shadow_daemon.port, "783": daemon.port}
    acl = re.sub("7830?", lambda port: str(ports[port[0]]), example[2])
    acl = acl.replace("/etc/exim4", f"{CHECKOUT}/config/exim")
    with exim(f"{acl}warn spam = {ANN}\nadd_header = X-Spam-Flag: YES", example[1]) as server:
        delivered = deliver(server, SPAM, ANN)
    assert b"X-Spamguard-Flag: YES\n" in delivered
    assert b"\nX-Spam-Flag: YES\n" in delivered
