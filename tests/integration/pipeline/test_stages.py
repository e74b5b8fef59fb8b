"""A check can act at any stage, and each server tells the sender in its own way."""

import smtplib
from contextlib import closing

import pytest

from spamguard.checks.check import Check, OnFailure
from spamguard.checks.registry import CHECKS
from spamguard.envelope import Direction, Envelope, Via
from spamguard.errors import UserError
from spamguard.pipeline import Pipeline
from spamguard.servers import Service
from spamguard.servers.milter import codec
from spamguard.servers.milter.codec import Terms
from spamguard.servers.pipe import filtered
from spamguard.site import settings_of
from spamguard.verdict import Action, Finding
from tests.integration.milter.conftest import ANN, GOOD, running_milter
from tests.integration.milter.test_mail_servers import running
from tests.integration.smtp.conftest import Relay
from tests.programs import LOOPBACK
from tests.support.smtp.peers import Hop

BUSY = Finding("BUSY", 0.0, "a private reason", Action.DEFER, reply="4.2.1 The mailbox is busy")
BANNED = Finding("BANNED", 0.0, "a private reason", Action.REJECT)
LATER = Finding("LATER", 0.0, "a private reason", Action.DEFER)


class EveryStage(Check):
    on_failure = OnFailure.DEFER

    def connect(self, context):
        return BANNED if context.envelope.client_address == "192.0.2.66" else None

    async def mail(self, context):
        return await context.wait_for(lambda: BANNED if context.envelope.sender.startswith("pest@") else None)

    def rcpt(self, context):
        return BUSY if context.envelope.recipients == ("eve@example.com",) else None

    def message(self, scan, judgements):
        assert "fault" not in scan.message.text
        is_later = "later" in scan.message.text and scan.envelope.direction is Direction.INCOMING
        return [[LATER] * is_later] * len(judgements)


@pytest.fixture(autouse=True)
def added():
    CHECKS.append(EveryStage)
    yield
    CHECKS.remove(EveryStage)


def relay_with(home, hop, marks=None, **relay):
    started = Relay(home, hop, marks=marks, **relay)
    started.service.pipeline = Pipeline(started.service.pipeline.settings, None)
    return closing(started)


@pytest.mark.parametrize("name", ["postfix-6", "postfix-2", "sendmail"])
def test_a_mail_server_hears_the_milter_at_each_stage(name):
    with running_milter() as milter, running(name, milter.port) as server, server.connect() as client:
        client.ehlo()
        code, text = client.mail("pest@client.example")
        assert (code, text.endswith(b" The message was refused as spam")) == (550, True)
        with pytest.raises(smtplib.SMTPDataError, match=r"451.*4\.7\.1 Please try again later"):
            client.sendmail("pat@client.example", ANN, GOOD + b"later\r\n")
        refused = client.sendmail("pat@client.example", ["eve@example.com", ANN], GOOD)
        assert refused == {"eve@example.com": (451, b"4.2.1 The mailbox is busy")}
        assert len(server.delivered()) == 1
        assert milter.scanned[-1][0].recipients == (ANN,)


def test_postfix_turns_away_a_client_that_the_milter_refuses():
    with running_milter() as milter, running("postfix-6", milter.port) as server, server.connect() as client:
        client.ehlo()
        client.docmd("XCLIENT ADDR=192.0.2.66")
        with pytest.raises((smtplib.SMTPSenderRefused, smtplib.SMTPHeloError), match="55"):
            client.sendmail("pat@client.example", ANN, GOOD)


def test_the_milter_asks_for_early_replies_only_where_a_check_needs_them():
    offer = codec.Offer(6, 0x1FF, 0x1FFFFF)
    assert Terms(offer, Pipeline(settings_of(), None).early_stages).awaiting_reply == {
        codec.Connect, codec.Mail, codec.Rcpt
    }  # fmt: skip
    CHECKS.remove(EveryStage)
    usual = Pipeline(settings_of(), None)
    CHECKS.append(EveryStage)
    assert not Terms(offer, usual.early_stages).awaiting_reply


def test_the_relay_answers_at_each_stage_and_subscribers_hear_of_it(home):
    with closing(Hop()) as hop, relay_with(home, hop) as relay:
        smtp = relay.client()
        smtp.say("XFORWARD ADDR=192.0.2.66", 250)
        smtp.say("MAIL FROM:<pat@client.example>", 550)
        smtp.say("RSET", 250)
        smtp.say("MAIL FROM:<pest@client.example>", 550)
        smtp.envelope("ann")
        assert "private" not in smtp.say("RCPT TO:<eve@example.com>", 451)
        smtp.data()
        smtp.send("ann", text=b"\r\nlater\r\n", expect=451)
        assert "4.3.0 Local problem" in smtp.send("ann", text=b"\r\nfault\r\n", expect=451)
        assert len(hop.mail) == 1
    results = [outcome.result.partition(":")[0] for outcome in relay.outcomes]
    assert results == ["rejected", "rejected", "deferred", "delivered", "deferred", "deferred"]


@pytest.mark.parametrize(
    ("options", "mark"),
    [
        ({"after_queue": True}, b"X-Spam-Flag: YES"),
        ({"marks": {"shadow": True}}, b"X-Spamguard-Action: reject"),
    ],
)
def test_where_nothing_may_be_refused_an_objection_marks_the_message(home, options, mark):
    with closing(Hop()) as hop, relay_with(home, hop, **options) as relay:
        smtp = relay.client()
        smtp.envelope("ann", sender="<pest@client.example>")
        smtp.data()
    assert mark in hop.mail[0].text


def test_at_delivery_all_stages_run_at_once(home):
    pipeline = Pipeline(settings_of(), None)
    verdicts = pipeline.scan(Envelope("pat@client.example", (ANN, "eve@example.com")), GOOD)
    assert [verdict.action for verdict in verdicts] == [Action.ACCEPT, Action.DEFER]
    with pytest.raises(UserError, match="deferred"):
        filtered(Service(home, pipeline), "eve@example.com", GOOD)


@pytest.mark.parametrize(
    ("envelope", "protocol", "is_outgoing"),
    [
        (Envelope(login="ann", via=Via.MILTER), "ESMTP", True),
        (Envelope(client_address="192.0.2.1", via=Via.FRONT_SERVER), "ESMTPSA", True),
        (Envelope(client_address=LOOPBACK, via=Via.FRONT_SERVER), "ESMTP", False),
        (Envelope(client_address="192.0.2.1", via=Via.STRANGER), "ESMTPSA", False),
        (Envelope(client_address="192.0.2.1", via=Via.MILTER), "ESMTPSA", False),
    ],
)
def test_mail_is_outgoing_only_if_our_own_server_saw_a_login(envelope, protocol, is_outgoing):
    raw = f"Received: from pc (pc [192.0.2.1]) by mx.example.com with {protocol} id 1\n\nlater\n".encode()
    (verdict,) = Pipeline(settings_of(), None).scan(envelope, raw)
    assert verdict.action is (Action.ACCEPT if is_outgoing else Action.DEFER)
