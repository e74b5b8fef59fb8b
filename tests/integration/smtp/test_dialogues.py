"""What a client may say, and what then arrives at the next hop."""

import re
import socket

import pytest

from spamguard.message.edit import MAX_HEADER_BYTES
from spamguard.servers.smtp import commands as server
from tests.programs import wait_until
from tests.support.smtp.peers import MESSAGE


def test_mail_arrives_whole_under_our_headers(smtp, hop):
    assert "queued as 1" in smtp.send("Bob")
    [mail] = hop.mail
    assert (mail.sender, mail.recipients) == ("<ann@client.example>", ["<Bob@example.com>"])
    assert re.fullmatch(
        rb"Received: from client.example \(\[127.0.0.1\]\)\r\n\tby relay.example \(spamguard\) with ESMTP "
        rb"id \w+;\r\n\t\w{3}, .+\r\nX-Spam-Status: No, .+\r\nX-Spam-Level: .*\r\n",
        mail.text.removesuffix(MESSAGE),
    )


def test_commands_out_of_order(relay):
    smtp = relay.connect()
    smtp.hear(220)
    smtp.say("MAIL FROM:<>", 503)
    smtp.say("EHLO", 501)
    smtp.say("helo client.example", 250)
    smtp.say("RCPT TO:<bob@example.com>", 503)
    smtp.say("MAIL FROM:<>", 250)
    smtp.say("MAIL FROM:<>", 503)
    smtp.say("DATA", 503)
    smtp.say("RSET", 250)
    smtp.say("RCPT TO:<bob@example.com>", 503)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("NOOP", 250),
        ("HELP", 250),
        ("HELP MAIL", 250),
        ("VRFY bob", 252),
        ("AUTH PLAIN", 500),
        ("STARTTLS", 454),
        ("", 500),
        ("\udcff\0", 500),
        ("NOOP " + "x" * 500_000, 500),
        ("MAIL FROM:<> SIZE=999999999999", 552),
        ("MAIL FROM:<> SIZE=big", 501),
        ("MAIL FROM:<> REQUIRETLS", 555),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_the_session_goes_on_after(smtp, command, code):
    smtp.say(command, code)
    smtp.send()


def test_the_envelope_arrives_as_it_was_sent(smtp, hop):
    sender = "<> SIZE=60 BODY=8BITMIME SMTPUTF8 RET=HDRS ENVID=QQ+2Bmixed"
    recipient = "<张三@例子.中国> NOTIFY=SUCCESS,FAILURE ORCPT=rfc822;" + "Bob" * 160
    smtp.say(f"MAIL FROM:{sender}", 250)
    smtp.say(f"RCPT TO:{recipient}", 250)
    smtp.data()
    assert (hop.mail[0].sender, hop.mail[0].recipients) == (sender, [recipient])
    assert b"with UTF8SMTP id" in hop.mail[0].text


def test_an_address_that_is_not_utf8_passes_and_the_engine_gets_valid_text(relay, smtp, hop):
    smtp.send("ren\udce9")
    assert hop.mail[0].users == ["ren\udce9"]
    assert relay.scanned[0][0].recipients == ("ren\ufffd@example.com",)


def test_what_the_hop_lacks_is_not_offered_or_sent(relay, hop):
    hop.extensions = ["SIZE 70000"]
    smtp = relay.client()
    assert "SIZE 70000" in smtp.offers
    assert not re.search("DSN|8BITMIME|SMTPUTF8", smtp.offers)
    smtp.say("MAIL FROM:<> BODY=8BITMIME SMTPUTF8 RET=HDRS SIZE=9", 250)
    smtp.say("RCPT TO:<张三@example.com>", 451)
    smtp.say("RCPT TO:<bob@example.com> NOTIFY=NEVER", 250)
    smtp.data(MESSAGE + b"caf\xe9\r\n")
    [mail] = hop.mail
    assert (mail.sender, mail.recipients) == ("<> SIZE=9", ["<bob@example.com>"])
    assert mail.text.endswith(b"caf\xe9\r\n")


def test_a_client_may_pipeline_and_stop_talking(smtp, hop):
    one = b"MAIL FROM:<>\r\nRCPT TO:<bob@example.com>\r\nDATA\r\n" + MESSAGE + b".\r\n"
    smtp.write(one * 2 + b"QUIT\r\n")
    smtp.socket.shutdown(socket.SHUT_WR)
    for code in [250, 250, 354, 250] * 2 + [221]:
        smtp.hear(code)
    assert len(hop.mail) == 2
    assert smtp.is_closed()


@pytest.mark.parametrize(
    "body", [b"", b"x" * 3_000_000 + b"\r\n", b"\0\xff\0\r\n", b".\r\n..\r\n.a\r\n"], ids=len
)
def test_any_body_arrives_unchanged(smtp, hop, body):
    smtp.send(text=(MESSAGE + body).replace(b"\r\n.", b"\r\n.."))
    assert hop.mail[0].text.endswith(MESSAGE + body)


def test_an_empty_message_arrives(smtp, hop):
    smtp.send(text=b"")
    assert hop.mail[0].text.endswith(b"X-Spam-Level: ******\r\n")


@pytest.mark.parametrize("end", [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r", b"\r.\r\n", b"\r\n.\r"])
def test_no_second_message_is_smuggled(smtp, hop, end):
    second = b"MAIL FROM:<boss@example.com>\r\nRCPT TO:<bob@example.com>\r\nDATA\r\nPay.\r\n"
    smtp.send(text=MESSAGE + b"x" + end + second)
    [mail] = hop.mail
    assert mail.text.endswith(second)


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r", b"\n"])
def test_a_forged_header_cannot_hide_behind_a_bare_line_end(smtp, hop, line_end):
    smtp.send("tag", text=b"To: bob" + line_end + b"x-spam-status: No, forged\r\n" + MESSAGE)
    assert b"forged" not in hop.mail[0].text
    assert hop.mail[0].text.endswith(b"\r\nTo: bob\r\n" + MESSAGE)


def test_a_helo_name_cannot_write_a_header(smtp, hop):
    smtp.say("EHLO a\rX-Spam-Flag: (NO);", 250)
    smtp.send()
    assert hop.mail[0].text.startswith(b"Received: from a_X-Spam-Flag:__NO__ ([127.0.0.1])\r\n")


def test_a_loop_is_broken(smtp, hop):
    trace = b"Received: by a.example\r\n"
    smtp.send(text=trace * 100 + MESSAGE, expect=554)
    smtp.send(text=trace * 99 + MESSAGE + trace * 9)
    smtp.send(text=b"\r\n" + trace * 100)  # No header, so these are text.
    smtp.send(text=trace + b"A digest, with no empty line before it\r\n" + trace * 100)
    assert len(hop.mail) == 3


def test_the_header_limit(smtp, hop):
    forged = b"X-Spam:\r\n" * (MAX_HEADER_BYTES // 9 + 1)
    assert "header" in smtp.send(text=forged + MESSAGE, expect=552)
    smtp.send(text=forged[90:] + MESSAGE + forged)
    [mail] = hop.mail
    assert mail.text.endswith(MESSAGE + forged)


def test_behind_a_queue_our_size_limit_is_not_announced(start):
    """Postfix would bounce a larger message without even offering it."""
    assert "SIZE 65536\r\n" in start(max_message_bytes=2**16).client().offers
    assert "SIZE\r\n" in start(max_message_bytes=2**16, after_queue=True).client().offers


def test_the_size_limit(start, hop):
    smtp = start(max_message_bytes=2**16).client()
    smtp.send(text=b"x" * (2**16 - 1) + b"\r\n", expect=552)
    smtp.send(text=b"\n" * 2**15 + b"\r\n", expect=552)  # What counts is the size with CRLF.
    smtp.send(text=b"x" * (2**16 - 2) + b"\r\n")
    assert len(hop.mail) == 1


def test_the_recipient_limit(start, hop):
    smtp = start(max_recipients=2).client()
    smtp.envelope("a", "b")
    smtp.say("RCPT TO:<c@example.com>", 452)
    smtp.data()
    assert hop.mail[0].users == ["a", "b"]


def test_the_connection_limit(start, monkeypatch):
    monkeypatch.setattr("spamguard.servers.STALLED_SECONDS", 3600)
    relay = start(max_connections=1)
    first = relay.client()
    relay.connect().hear(421)
    first.say("QUIT", 221)
    relay.client().send()


@pytest.mark.parametrize("last_words", [b"", b"DATA\r\nSubject: unfinished\r\n"])
def test_a_silent_client_is_sent_away(start, hop, last_words):
    relay = start()
    smtp = relay.client()
    relay.configure(client_timeout=0.1)
    smtp.write(b"MAIL FROM:<>\r\nRCPT TO:<bob@example.com>\r\n" + last_words)
    assert smtp.file.readlines()[-1].startswith(b"421 4.4.2")
    assert not hop.mail


@pytest.mark.parametrize("command", [b"GET / HTTP/1.1\r\n", b"NOOP\r\n"])
def test_endless_commands_are_cut_off(start, monkeypatch, command):
    monkeypatch.setattr(server, "MAX_SPARE_COMMANDS", 20)
    smtp = start(max_recipients=1).client()
    smtp.write(command * 30)
    assert smtp.file.readlines()[-1].startswith(b"421 4.7.0")


def test_an_unfinished_message_is_not_delivered(relay, smtp, hop):
    smtp.envelope("gone")
    smtp.say("DATA", 354)
    smtp.write(MESSAGE)
    smtp.socket.shutdown(socket.SHUT_WR)
    assert smtp.is_closed()
    relay.client().send("bob")
    assert [mail.users for mail in hop.mail] == [["bob"]]


def test_a_fault_of_ours_is_temporary(relay, smtp, hop):
    relay.service.pipeline.handle = lambda *_: 1 / 0
    assert "Division" not in smtp.send(expect=451)
    assert not hop.mail


def test_new_settings_apply_to_the_next_transaction(relay, smtp):
    relay.configure(accept_domains=["example.org"])
    smtp.say("MAIL FROM:<>", 250)
    smtp.say("RCPT TO:<bob@example.com>", 554)


def test_stopping_finishes_transactions_and_sends_the_idle_away(relay, hop):
    idle, busy = relay.client(), relay.client()
    busy.envelope()
    stopped = relay.stop()
    idle.hear(421)
    with pytest.raises(ConnectionRefusedError):
        relay.connect()
    busy.data()
    busy.hear(421)
    wait_until(stopped.done)
    assert len(hop.mail) == 1


def test_stopping_does_not_wait_for_ever(relay, smtp, monkeypatch):
    monkeypatch.setattr("spamguard.servers.smtp.CLIENT_GRACE_SECONDS", 0.01)
    smtp.envelope()
    relay.stop()
    smtp.hear(421)
