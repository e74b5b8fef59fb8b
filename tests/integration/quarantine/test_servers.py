"""What the milter keeps of a message, and what the servers that cannot hold say."""

from hypothesis import given
from hypothesis import strategies as st

from spamguard.envelope import Envelope
from spamguard.outcome import delivery_of, verdict_headers
from spamguard.quarantine import passes
from spamguard.servers.milter.codec import Rcpt
from spamguard.servers.milter.conversation import Incoming
from spamguard.servers.milter.copies import resendable
from spamguard.servers.spamd.codec import RequestReader, answer
from spamguard.settings import MarkSettings
from spamguard.site import connect
from spamguard.verdict import Action, Finding, Verdict
from tests.integration.milter.conftest import ANN, OneWordModel, WatchedPipeline

SETTINGS = """
milter.max_message_bytes = 65536
quarantine.max_message_bytes = 4096
domain."example.com".quarantine_at = 6.0
"""
BLOCKED = Verdict(Action.QUARANTINE, 5.0, 5.0, (Finding("BLOCKED", 0.0, "listed"),), "no model")


@given(st.lists(st.sampled_from([0, 1, 10, 65526, 65536])))
def test_the_milter_keeps_a_message_up_to_its_limit(sizes):
    message = Incoming(WatchedPipeline(SETTINGS, OneWordModel()), lambda *_: True)
    chunks = [b"8 bytes.", *(bytes([65 + number % 26]) * size for number, size in enumerate(sizes))]
    for chunk in chunks:
        message.add_body(chunk)
    text = b"\r\n" + b"".join(chunks)
    assert message.to_scan() == text[:65536]
    assert message.whole() == (text if len(text) <= 65536 else None)


def test_the_milter_holds_nothing_that_could_not_be_sent_again():
    def sent_to(*recipients):
        message = Incoming(WatchedPipeline(SETTINGS, OneWordModel()), lambda *_: True)
        for address in recipients:
            message.add_recipient(Rcpt(address, f"<{address}>\0".encode()))
        message.add_body(b"text")
        return resendable(Envelope("", recipients), message)

    assert sent_to(ANN)
    for recipients in ((), (ANN, "a b@example.com"), ("\N{REPLACEMENT CHARACTER}@example.com",)):
        assert sent_to(*recipients) is None


def test_unscanned_mail_shows_its_findings():
    headers = dict(verdict_headers(BLOCKED, MarkSettings()))
    assert headers["X-Spam-Status"] == "Yes, score=5.0 required=5.0 tests=UNSCANNED,BLOCKED"


def test_spamd_cannot_hold_so_it_tags():
    def reply(verb):
        request = RequestReader(2**16).feed(verb + b" SPAMC/1.5\r\nContent-length: 2\r\n\r\nHi")
        return answer(request, delivery_of(BLOCKED, MarkSettings(), [0]))

    assert b"Spam: True ; 5.0 / 5.0" in reply(b"CHECK")
    assert reply(b"SYMBOLS").endswith(b"UNSCANNED,BLOCKED")
    assert b"Action: tag\n" in reply(b"REPORT")


def test_the_pass_for_delivery_does_not_open_the_entrance(home):
    """Whoever got the message has its token and body, and the pass outlives a delivery that needed none."""
    with connect(home) as connection, passes.issued(connection, b"To: ann\r\n\r\nHi\r\n", 60) as text:
        token = passes.token_in(text)
    with connect(home) as connection:
        for guess in (token, passes.for_delivery(token, text)):
            assert not passes.redeem(connection, passes.for_entrance(guess))
        assert passes.redeem(connection, passes.for_delivery(token, text))
