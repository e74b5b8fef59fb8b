"""Negotiation, and what is remembered and forgotten along one connection."""

import struct
import tracemalloc

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from spamguard.envelope import Envelope, Via
from spamguard.servers.milter.conversation import MAX_RECIPIENTS
from tests.integration.milter.conftest import ANN, BOB, EVE, GOOD, SPAM
from tests.programs.milter import ALL_FLAGS, STAGES, Client, packet, send, strings

SENDER, HELO = "sender@client.example", "mail.client.example"
NOT_SENT = sum(unwanted for unwanted, _ in STAGES.values())


def test_with_a_full_offer_only_the_end_of_a_message_is_answered(milter):
    with Client(milter.port, version=7) as client:
        assert (client.version, client.actions) == (6, 0x19)
        assert all(client.flags & no_reply for _, no_reply in STAGES.values())


@given(version=st.integers(2, 7), flags=st.integers(0, ALL_FLAGS))
@example(version=2, flags=0x7F)
@example(version=6, flags=0)
@example(version=6, flags=ALL_FLAGS & ~NOT_SENT)
def test_any_offer_gives_the_same_mail_and_no_stray_reply(shared_milter, version, flags):
    shared_milter.configure('[marks]\nsubject_tag = "[SPAM]"')
    with Client(shared_milter.port, version, flags=flags) as client:
        client.greet()
        client.event(b"U", strings("HELP"))
        marked = client.send(b"X-Spam-Flag: NO\r\n" + SPAM).message
        client.put(b"A")
        client.put(b"Q")
        assert client.get() == b""
    assert shared_milter.scanned[0][1] == b"X-Spam-Flag: NO\r\n" + SPAM
    assert sorted(marked.splitlines()) == sorted(
        [
            b"X-Spam-Flag: YES",
            b"X-Spam-Status: Yes, score=9.0 required=5.0 tests=CLASSIFIER",
            b"X-Spam-Level: *********",
            *SPAM.replace(b"Lunch", b"[SPAM] Lunch").splitlines(),
        ]
    )


@pytest.mark.parametrize(("actions", "flags"), [(0, [b"NO"]), (0x01, [b"YES", b"NO"]), (0x10, [])])
def test_only_the_edits_offered_are_made(milter, caplog, actions, flags):
    with Client(milter.port, actions=actions) as client:
        lines = client.send(b"X-Spam-Flag: NO\r\n" + SPAM).message.splitlines()
    assert [line.split()[1] for line in lines if line.startswith(b"X-Spam-Flag")] == flags
    assert "does not let us" in caplog.text


def test_the_envelope_is_the_mail_servers(milter):
    with Client(milter.port) as client:
        client.greet("IPv6:2001:db8::1")
        client.send(GOOD, ANN, BOB, login="carol")
        client.begin(SPAM, EVE, sender="")
        client.finish("SECOND")
    assert milter.scanned == [
        (Envelope(SENDER, (ANN, BOB), "2001:db8::1", HELO, "4F2A81C0", "carol", Via.MILTER), GOOD),
        (Envelope("", (EVE,), "2001:db8::1", HELO, "SECOND", via=Via.MILTER), SPAM),
    ]


ABANDONED = [
    packet(b"D", b"M" + strings("{auth_authen}", "carol", "i", "OLD")),
    packet(b"M", strings("<old@client.example>")),
    packet(b"R", strings(f"<{BOB}>")),
    packet(b"L", strings("X-Spam-Flag", " YES")),
    packet(b"B", b"lottery"),
]


@pytest.mark.parametrize(
    ("packets", "ending"), [*((count, packet(b"A")) for count in range(6)), (2, b""), (5, b"")]
)
def test_an_abandoned_message_leaves_no_trace(milter, packets, ending):
    with Client(milter.port) as client:
        client.greet()
        client.socket.sendall(b"".join(ABANDONED[:packets]) + ending)
        assert client.send(GOOD).message.endswith(GOOD)
    assert milter.scanned == [(Envelope(SENDER, (ANN,), "192.0.2.1", HELO, "4F2A81C0", via=Via.MILTER), GOOD)]


def test_the_next_client_on_the_same_connection_starts_afresh(milter):
    with Client(milter.port) as client:
        client.greet()
        client.begin(SPAM, login="carol")
        client.put(b"K")
        client.send(GOOD)
    assert milter.scanned == [(Envelope(SENDER, (ANN,), queue_id="4F2A81C0", via=Via.MILTER), GOOD)]


def test_the_end_may_carry_the_last_chunk(milter):
    with Client(milter.port) as client:
        client.begin(GOOD)
        client.put(b"E", b"lottery\r\n")
        assert client.get().startswith(b"i")
    assert milter.scanned[0][1] == GOOD + b"lottery\r\n"


def test_memory_is_bounded_by_the_size_limit(milter):
    milter.configure('[milter]\nmax_message_bytes = 65536\n[marks]\nsubject_tag = "[SPAM]"')
    with Client(milter.port) as client:
        client.begin(GOOD.partition(b"Shall")[0])
        tracemalloc.start()
        for data in (packet(b"L", strings("Subject", "x" * 60_000)), packet(b"B", b"x" * 60_000)):
            for _ in range(300):
                client.socket.sendall(data)
        refusal = client.finish().refusal
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert refusal is None
    assert len(milter.scanned[0][1]) == 65536
    assert peak < 5_000_000  # Of the 36 MB that were sent.


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\xff\xff\xff\xffB", "a packet has 4294967295 bytes"),
        (packet(b"Z"), "'Z' is not a milter command"),
        (packet(b"O", struct.pack("!III", 1, 0, 0)), "protocol 1 is too old"),
        (packet(b"R", strings("<a>")) * (MAX_RECIPIENTS + 1), "more than 10000 recipients"),
    ],
    ids=["oversized", "unknown", "old", "recipients"],
)
def test_a_bad_packet_closes_its_connection_and_no_other(milter, caplog, data, reason):
    with Client(milter.port) as bystander, Client(milter.port) as client:
        bystander.begin(GOOD)
        client.socket.sendall(data)
        assert client.get() == b""
        assert reason in caplog.text
        assert bystander.finish().message.endswith(GOOD)
    assert send(milter.port, GOOD).refusal is None
