"""The ways in which a virus could slip by: a fault of ours, a queue with no quarantine, an odd answer."""

import asyncio
import socket
import threading

import pytest

from spamguard.checks.virus import Clamd
from spamguard.containers.reading import PendingMessage
from spamguard.envelope import Envelope, Via
from spamguard.errors import UserError
from spamguard.pipeline import Pipeline
from spamguard.pipeline.delivery import Abilities
from spamguard.site import settings_of
from spamguard.verdict import Action
from tests.programs import LOOPBACK
from tests.programs import clamd as clamav
from tests.programs.clamd import infected

ENVELOPE = Envelope("sender@client.example", ("ann@example.com",), "192.0.2.1", via=Via.MILTER)
REFUSING, QUEUED = Abilities("milter", can_reject=True), Abilities("smtp", can_split=True)


@pytest.fixture(scope="module")
def clamd():
    with clamav.serve() as clamd:
        yield clamd


def handled(home, clamd, server, raw, **tables):
    pipeline = Pipeline(settings_of(virus={"clamd": clamd.address}, **tables), None).live(home)
    return asyncio.run(pipeline.handle(server, ENVELOPE, raw, lambda: None))


def test_a_message_that_we_cannot_read_is_still_scanned(home, clamd, monkeypatch):
    class Unreadable(PendingMessage):
        def finished(self):
            raise ValueError("planted")

    monkeypatch.setattr("spamguard.pipeline.PendingMessage", Unreadable)
    assert handled(home, clamd, REFUSING, infected()).refusal.code == 550
    assert handled(home, clamd, REFUSING, b"Subject: Hi\r\n\r\n").verdicts[0].unscanned == "scanning failed"


def test_a_virus_that_can_be_neither_refused_nor_held_is_deferred(home, clamd):
    assert handled(home, clamd, QUEUED, infected()).refusal.code == 451


def test_no_rule_accepts_a_virus(home, clamd):
    rule = {"minutes": {"any": {"subject": ["minutes"]}, "action": "accept"}}
    assert handled(home, clamd, REFUSING, infected(), rule=rule).refusal.code == 550


def test_shadow_mode_only_records_it(home, clamd):
    outcome = handled(home, clamd, REFUSING, infected(), marks={"shadow": True})
    assert (outcome.refusal, outcome.verdicts[0].action) == (None, Action.REJECT)


def answering(reply):
    listener = socket.create_server((LOOPBACK, 0))

    def answer():
        with listener, listener.accept()[0] as connection:
            asked = b""
            while not asked.endswith(b"Hi" + bytes(4)):
                asked += connection.recv(100)
            connection.sendall(reply)

    threading.Thread(target=answer, daemon=True).start()
    return Clamd(f"{LOOPBACK}:{listener.getsockname()[1]}", 60)


@pytest.mark.parametrize("reply", [b"", b"stream: OK", b"OK\0", b"stream: No memory ERROR\0", b"x" * 5000])
def test_only_a_whole_ok_counts_as_clean(reply):
    with pytest.raises(UserError):
        answering(reply).virus_in(b"Hi")


def test_a_name_cannot_add_to_our_reply():
    assert answering("stream: A\r250 ok%é FOUND\0".encode()).virus_in(b"Hi") == "A_250_ok__"
