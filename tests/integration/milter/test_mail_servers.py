"""The edits and the envelope, as real Postfix and Sendmail understand them."""

import email
import functools
import re
import smtplib
from contextlib import ExitStack, contextmanager

import dkim
import pytest

from spamguard.spool.store import Spool
from tests.integration.milter.conftest import ANN, BOB, EVE, GOOD, SPAM
from tests.integration.servers.test_same_mail import key  # noqa: F401
from tests.programs import CHECKOUT, LOOPBACK, PATIENCE, free_port, wait_until
from tests.programs.postfix import SENDER, postfix
from tests.programs.sendmail import sendmail

HELO = "mail.client.example"
FORGED = b"X-Spam-Flag: NO\r\nx-spam-flag : NO\r\nX-Spam-Status: No,\r\n\tscore=-9\r\nX-SPAM-FLAG:NO\r\n"


class MailServer:
    def __init__(self, port, collect):
        self.port, self._collect = port, collect

    def connect(self):
        return smtplib.SMTP(LOOPBACK, self.port, HELO, PATIENCE)

    def delivered(self):
        return [copy.replace(b"\n", b"\r\n") for copy in self._collect()]

    def deliver(self, message):
        with self.connect() as client:
            client.sendmail(SENDER, ANN, message)
        [copy] = self.delivered()
        return copy


def snippet(name, milter_port, copies_port=None):
    text = (CHECKOUT / "config" / name).read_text()
    ports = {"11332": milter_port, "10027": copies_port or free_port()}
    return re.sub("|".join(ports), lambda match: str(ports[match[0]]), text)


@contextmanager
def running(name, milter_port, copies_port=None):
    port = free_port()
    if name == "sendmail":
        with sendmail(snippet("sendmail/sendmail.mc", milter_port, copies_port), port=port) as server:
            yield MailServer(port, lambda: server.collect().values())
    else:
        settings = snippet("postfix/milter/main.cf", milter_port) + (
            f"milter_protocol = {name[-1]}\n"
            f"smtpd_authorized_xclient_hosts = {LOOPBACK}\n"
            "local_header_rewrite_clients =\n"
        )
        with postfix(f"{LOOPBACK}:{port} inet n - y - - smtpd\n", port=port, settings=settings) as server:
            yield MailServer(port, lambda: server.collect().get(ANN, []))


@pytest.fixture(scope="module")
def servers(shared_milter):
    with ExitStack() as stack:
        yield functools.cache(lambda name: stack.enter_context(running(name, shared_milter.port)))


@pytest.fixture(params=["postfix-6", "postfix-2", "sendmail"])
def server(request, servers, milter):
    return servers(request.param)


def test_forged_fields_go_and_ours_stay(server):
    copy = server.deliver(FORGED + b"Comments: between\r\n" + FORGED + SPAM)
    fields = email.message_from_bytes(copy)
    assert [(name, value) for name, value in sorted(fields.items()) if "spam" in name.lower()] == [
        ("X-Spam-Flag", "YES"),
        ("X-Spam-Level", "*********"),
        ("X-Spam-Status", "Yes, score=9.0 required=5.0 tests=CLASSIFIER"),
    ]
    assert fields["Comments"] == "between"


def test_forged_fields_go_also_unscanned_and_past_the_scan_limit(server, milter):
    milter.configure("[scan]\nmax_bytes = 1024", trained=False)
    body = b"A long message, sent in several chunks.\r\n" * 5000
    copy = server.deliver(b"Comments: padding\r\n" * 100 + FORGED + GOOD + body)
    assert b"x-spam-flag" not in copy.lower()
    assert b"\nX-Spam-Unscanned: no model\r\n" in copy
    assert copy.endswith(body)


@pytest.mark.parametrize(
    ("subject", "tagged"),
    [(b"Subject: Hi,\r\n\tyou\r\n", b"Subject: [SPAM] Hi,\r\n\tyou\r\n"), (b"", b"Subject: [SPAM]\r\n")],
)
def test_the_subject_tag(server, milter, subject, tagged):
    milter.configure('[marks]\nsubject_tag = "[SPAM]"')
    copy = server.deliver(b"From: sender@client.example\r\n" + subject + b"\r\nlottery\r\n")
    assert tagged in copy
    assert copy.count(b"Subject:") == 1


@pytest.mark.parametrize("canonicalization", [b"simple", b"relaxed"])
def test_a_dkim_signature_still_verifies(server, key, canonicalization):  # noqa: F811
    private, record = key
    message = b"X-Spam: No\r\nComments:  spaced \r\n" + SPAM.replace(b"Subject: ", b"Subject:")
    signature = dkim.sign(message, b"test", b"client.example", private, canonicalize=(canonicalization,) * 2)
    assert dkim.verify(server.deliver(signature + message), dnsfunc=lambda *_, **__: record)


def test_one_session_with_a_reset_a_refusal_and_a_delivery(server, milter):
    with server.connect() as client:
        client.ehlo()
        client.mail(SENDER)
        client.rcpt(ANN)
        client.rset()
        with pytest.raises(smtplib.SMTPDataError, match=r"550.*5\.7\.1 The message was refused as spam"):
            client.sendmail(SENDER, EVE, SPAM)
        client.sendmail(SENDER, ANN, GOOD)
    [copy] = server.delivered()
    (refused, _), (envelope, scanned) = milter.scanned
    assert (refused.recipients, envelope.recipients) == ((EVE,), (ANN,))
    assert (envelope.sender, envelope.client_address, envelope.helo) == (SENDER, LOOPBACK, HELO)
    assert envelope.queue_id
    assert f" id {envelope.queue_id}".encode() in copy
    assert scanned == GOOD


def test_a_fault_of_ours_is_a_temporary_refusal(server, milter):
    milter.service.pipeline.handle = lambda *_: int("a fault")
    with pytest.raises(smtplib.SMTPDataError, match=r"451.*Local problem"):
        server.deliver(GOOD)


@pytest.mark.parametrize("server", ["postfix-6"], indirect=True)
def test_the_login_and_the_client_that_xclient_names(server, milter):
    with server.connect() as client:
        client.ehlo()
        assert client.docmd("XCLIENT NAME=[UNAVAILABLE] LOGIN=carol ADDR=192.0.2.7")[0] == 220
        client.ehlo()
        client.sendmail(SENDER, ANN, GOOD)
    assert len(server.delivered()) == 1
    [(envelope, _)] = milter.scanned
    assert (envelope.login, envelope.client_address, envelope.helo) == ("carol", "192.0.2.7", HELO)


def test_while_spamguard_is_down_sendmail_tells_the_sender_to_retry():
    with running("sendmail", free_port()) as server, pytest.raises(smtplib.SMTPSenderRefused, match="451"):
        server.deliver(GOOD)


def test_sendmail_takes_a_separate_copy(milter):
    copies_port, message = free_port(), SPAM + b".\r\n..end\r\n"
    milter.configure(snippet("sendmail/spamguard.toml", milter.port, copies_port))
    with running("sendmail", milter.port, copies_port) as server:
        with server.connect() as client:
            client.sendmail(SENDER, [ANN, BOB], message)
        wait_until(lambda: not Spool(milter.service.home).list())
        copies = server.delivered()
    assert sorted(re.search(rb"X-Spam-Status: (\w+)", copy)[1] for copy in copies) == [b"No", b"Yes"]
    assert all(copy.endswith(message.partition(b"\r\n\r\n")[2]) for copy in copies)
    assert len(milter.scanned) == 1
