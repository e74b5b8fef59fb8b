"""No client can use up what a worker's clients share."""

import pytest

from tests.programs import wait_until
from tests.support.smtp.peers import MESSAGE

LIMIT = 2**16
LARGE = MESSAGE + b"x" * (LIMIT - 1000) + b"\r\n"


@pytest.fixture
def connect(start, monkeypatch):
    """Connect from this address, through a proxy. Only 192.0.2.1 is a trusted front server."""
    monkeypatch.setattr("spamguard.servers.SMALL_MESSAGE_BYTES", 1000)
    relay = start(
        proxy_protocol=True,
        accept_domains=["example.com"],
        trusted_networks=["127.0.0.1", "192.0.2.1"],
        max_connections_per_client=3,
        max_message_bytes=LIMIT,
    )

    def connect(address):
        smtp = relay.connect()
        family, ours = ("TCP6", "::1") if ":" in address else ("TCP4", "127.0.0.1")
        smtp.write(f"PROXY {family} {address} {ours} 4000 25\r\n".encode())
        return smtp

    connect.relay = relay
    return connect


@pytest.mark.parametrize(("address", "same"), [("192.0.2.7", "192.0.2.7"), ("2001:db8::1", "2001:db8::2")])
def test_one_stranger_cannot_take_every_connection(connect, address, same):
    first, *_ = [connect(address).hello() for _ in range(3)]
    connect(same).hear(421)
    connect("192.0.2.8").hello().send()
    first.say("QUIT", 221)
    connect(same).hello().send()


def test_a_front_server_may(connect):
    for smtp in [connect("192.0.2.1").hello() for _ in range(4)]:
        smtp.send()


@pytest.mark.parametrize(("address", "uploads", "for_others"), [("192.0.2.1", 4, 452), ("192.0.2.7", 2, 250)])
def test_large_messages_share_a_bounded_room(connect, hop, address, uploads, for_others):
    slow = [connect(address).hello() for _ in range(uploads)]
    for smtp in slow:
        smtp.envelope()
        smtp.say("DATA", 354)
        smtp.write(LARGE)
    wait_until(lambda: connect.relay.bytes_in_memory >= uploads * (len(LARGE) - 2))
    late = connect(address).hello()
    late.send(text=LARGE, expect=452)
    late.send()
    assert len(hop.mail) == 1
    connect("192.0.2.8").hello().send(text=LARGE, expect=for_others)
    slow[0].say(".", 250)
    late.send(text=LARGE)
    assert hop.mail[-1].text.endswith(LARGE)
    for smtp in slow[1:]:
        smtp.close()
    wait_until(lambda: connect.relay.bytes_in_memory == 0)
