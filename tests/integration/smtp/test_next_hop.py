"""The next hop's answers reach the client, its faults are temporary, and pooling changes nothing."""

import asyncio
import threading

import pytest

from spamguard.errors import UserError
from spamguard.settings.servers import RelaySettings
from spamguard.smtp import next_hop as pool
from spamguard.smtp.next_hop import probe_next_hop
from tests.programs import LOOPBACK, free_port, wait_until
from tests.support.smtp.peers import HANG_UP, XFORWARD

FAULTS = [HANG_UP, "421 4.3.2 closing", "what?", "503 5.5.1 out of order", "530 5.7.0 log in first"]


def test_refusals_are_passed_on_live(smtp, hop):
    hop.on("MAIL FROM:<spammer", *["554 5.7.1 not you"] * 2)
    hop.on("RCPT", "550-5.1.1 no such\r\n550 5.1.1 user", "452 4.2.2 full")
    assert smtp.say("MAIL FROM:<spammer@client.example>", 554) == "554 5.7.1 not you\r\n"
    smtp.say("MAIL FROM:<>", 250)
    assert smtp.say("RCPT TO:<a@example.com>", 550) == "550-5.1.1 no such\r\n550 5.1.1 user\r\n"
    smtp.say("RCPT TO:<b@example.com>", 452)
    smtp.say("RCPT TO:<c@example.com>", 250)
    smtp.data()
    assert hop.mail[0].users == ["c"]


@pytest.mark.parametrize("step", ["DATA", "."])
@pytest.mark.parametrize("code", [452, 554])
def test_a_refusal_of_the_text_is_passed_on(smtp, hop, step, code):
    hop.on(step, f"{code} no")
    smtp.send(expect=code)
    smtp.send()
    assert len(hop.mail) == 1


def test_a_hop_that_is_down(start):
    smtp = start(next_hop=f"{LOOPBACK}:{free_port()}").client()
    smtp.say("MAIL FROM:<>", 451)


@pytest.mark.parametrize("step", ["CONNECT", "EHLO", "MAIL"])
@pytest.mark.parametrize("fault", [HANG_UP, "421 closing", "what?"])
def test_a_fault_up_to_mail(relay, hop, step, fault):
    hop.on(step, fault, fault)
    smtp = relay.client()
    smtp.say("MAIL FROM:<>", 451)
    smtp.send()


def test_a_hop_that_refuses_us_bounces_nothing(relay, hop):
    hop.on("CONNECT", *["554 no service"] * 2)
    relay.client().say("MAIL FROM:<>", 451)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_rcpt_spares_earlier_recipients(smtp, hop, fault):
    smtp.envelope("a")
    hop.on("RCPT", fault)
    smtp.say("RCPT TO:<b@example.com>", 451)
    smtp.say("RCPT TO:<c@example.com>", 451)
    smtp.data()
    assert [mail.users for mail in hop.mail] == [["a"]]


@pytest.mark.parametrize("fault", [*FAULTS, "354 more"])
def test_a_text_is_never_sent_twice(smtp, hop, fault):
    hop.on(".", fault)
    smtp.send(expect=451)
    assert hop.commands.count(".") == 1


def test_250_to_data_is_no_delivery(smtp, hop):
    hop.on("DATA", "250 ok", "250 ok")
    smtp.send(expect=451)


def test_a_slow_hop(start, hop):
    smtp = start(next_hop_data_timeout=0.05).client()
    hop.on(".", answer := threading.Event())
    smtp.send(expect=451)
    answer.set()
    hop.on(".", "554 the second")
    assert "the second" in smtp.send(expect=554)


def test_a_pooled_connection_that_has_gone_silent(start, hop):
    smtp = start(next_hop_timeout=0.5).client()
    hop.on("MAIL", answer := threading.Event())
    smtp.send()
    answer.set()
    assert len(hop.mail) == 1


def test_a_hop_from_before_esmtp(relay, hop):
    hop.on("EHLO", "500 what?")
    relay.client().send()
    assert "HELO relay.example" in hop.commands


def test_a_hop_that_is_ourselves(relay, caplog):
    relay.configure(next_hop=f"localhost:{relay.port}")
    relay.client().say("MAIL FROM:<>", 451)
    assert "this relay itself" in caplog.text


def test_clients_share_a_connection(relay, hop):
    relay.client().send("a")
    relay.client().send("reject", expect=550)
    relay.client().send("b")
    assert [mail.users for mail in hop.mail] == [["a"], ["b"]]
    assert hop.commands.count("CONNECT") == 1


def test_an_idle_connection_is_closed(relay, hop, monkeypatch):
    monkeypatch.setattr(pool, "SWEEP_SECONDS", 0.01)
    relay.client()
    assert wait_until(lambda: "QUIT" in hop.commands)


@pytest.mark.parametrize("fault", [*FAULTS, "452 too many messages on this connection", None])
def test_a_stale_connection_is_replaced(smtp, hop, fault):
    smtp.send("a")
    if fault:
        hop.on("MAIL", fault)
    else:
        hop.drop_connections()
    smtp.send("b")
    assert [mail.users for mail in hop.mail] == [["a"], ["b"]]


def test_a_reply_too_many_is_not_taken_for_the_next(smtp, hop):
    hop.on(".", "250 queued\r\n250 and again")
    smtp.send()
    hop.on(".", "554 no")
    smtp.send(expect=554)


def test_a_hop_that_tires_of_a_slow_client(smtp, hop):
    smtp.envelope("a", "b")
    hop.drop_connections()
    smtp.data()
    assert [mail.users for mail in hop.mail] == [["a", "b"]]


@pytest.mark.parametrize("extensions", [[XFORWARD], [XFORWARD, "PIPELINING"]])
def test_xforward_passes_through_for_one_transaction(relay, hop, extensions):
    hop.extensions = extensions
    smtp = relay.client()
    smtp.say("XFORWARD NAME=far.example ADDR=ipv6:2001:db8::1 PORT=[unavailable]", 250)
    smtp.say("XFORWARD HELO=a+2Bb+0D+0A IDENT=Q123", 250)
    smtp.envelope("a", "tag")
    smtp.say("XFORWARD NAME=late.example", 503)
    smtp.data()
    smtp.send()
    first, second, own = (mail.xforward for mail in hop.mail)
    assert first == second
    assert first == (
        " NAME=far.example ADDR=IPV6:2001:db8::1 PORT=[UNAVAILABLE] PROTO=[UNAVAILABLE]"
        " HELO=a+2Bb?? IDENT=Q123 SOURCE=[UNAVAILABLE]"
    )
    assert own.startswith(" NAME=[UNAVAILABLE] ADDR=127.0.0.1 ")
    assert [envelope.client_address for envelope, _ in relay.scanned] == ["2001:db8::1", "127.0.0.1"]


@pytest.mark.parametrize("refuse_xforward", [False, True])
def test_an_abandoned_transaction_leaves_nothing_behind(relay, hop, refuse_xforward):
    hop.extensions.append(XFORWARD)
    first = relay.client()
    first.say("XFORWARD NAME=far.example", 250)
    first.envelope("a")
    first.say("QUIT", 221)
    hop.on("XFORWARD", *["550 not from you"] * 2 * refuse_xforward)
    relay.client().send("b")
    [mail] = hop.mail
    assert mail.users == ["b"]
    assert "far.example" not in mail.xforward


def test_probing(hop):
    settings = RelaySettings(next_hop=f"{LOOPBACK}:{hop.port}")
    assert asyncio.run(probe_next_hop(settings)) == "220 hop.example ready"
    hop.on("CONNECT", "554 no service")
    with pytest.raises(UserError, match="554 no service"):
        asyncio.run(probe_next_hop(settings))
