"""Accepting, reading and writing, with the server in this process so that a test can choose the moment."""

import asyncio
import errno
import socket
from contextlib import ExitStack, asynccontextmanager
from types import SimpleNamespace

import pytest
import uvloop

from spamguard.pipeline import Pipeline, batching
from spamguard.servers import Service
from spamguard.servers import listener as server
from spamguard.servers.listener import Client, ProtocolError
from spamguard.servers.spamd import SpamdServer
from spamguard.settings import Settings
from tests.programs import LOOPBACK, PATIENCE
from tests.support.classifier.models import StubModel
from tests.support.servers.clients import answers_ping, connect, process_request, read_to_end
from tests.support.smtp.peers import MESSAGE

LONG_REPLY = bytes(2**24)  # More than the system buffers for a connection.


class CountingModel(StubModel):
    def __init__(self):
        super().__init__()
        self.batches = []

    def points_of(self, messages):
        self.batches.append(len(messages))
        return [0.0] * len(messages)


@pytest.fixture
def listener():
    with socket.create_server((LOOPBACK, 0)) as listener:
        yield listener


@asynccontextmanager
async def spamd_on(listener, home, model=None):
    spamd = SpamdServer(Service(home, Pipeline(Settings(), model)))
    await spamd.start(listener)
    yield listener.getsockname()
    await spamd.stop()


def client_of(listener, idle_timeout=PATIENCE):
    settings = SimpleNamespace(idle_timeout=idle_timeout)
    return Client(asyncio.get_running_loop(), listener.accept()[0], LOOPBACK, settings)


def test_requests_that_wait_together_are_scored_together(listener, home):
    model = CountingModel()

    async def main():
        async with spamd_on(listener, home, model) as address:
            with ExitStack() as stack:
                peers = [stack.enter_context(connect(address)) for _ in range(batching.MAX_SIZE)]
                for peer in peers:
                    peer.sendall(process_request(MESSAGE))
                return [await asyncio.to_thread(read_to_end, peer) for peer in peers]

    assert all(b"EX_OK" in reply for reply in uvloop.run(main()))
    assert model.batches == [batching.MAX_SIZE]


def test_the_server_opens_again_after_running_out_of_descriptors(listener, home, monkeypatch, caplog):
    def fail_once(_):
        monkeypatch.setattr(socket.socket, "accept", accept)
        raise OSError(errno.EMFILE, "Too many open files")

    async def main():
        async with spamd_on(listener, home) as address:
            return await asyncio.to_thread(answers_ping, address)

    accept = socket.socket.accept
    monkeypatch.setattr(socket.socket, "accept", fail_once)
    monkeypatch.setattr(server, "ACCEPT_PAUSE_SECONDS", 0.01)
    assert uvloop.run(main())
    assert caplog.messages == ["spamd: new connections must wait: Too many open files"]


def test_bytes_after_the_request_do_not_cost_the_end_of_the_reply(listener):
    async def main(peer):
        client = client_of(listener)
        peer.sendall(b"\r\n")
        reading = asyncio.create_task(asyncio.to_thread(read_to_end, peer))
        await client.write(LONG_REPLY)
        client.close()
        return len(await reading)

    with connect(listener.getsockname()) as peer:
        assert uvloop.run(main(peer)) == len(LONG_REPLY)


def test_time_that_we_take_does_not_count_as_silence(listener):
    async def main(peer):
        loop, client = asyncio.get_running_loop(), client_of(listener, idle_timeout=0.05)
        for word in (b"one", b"two"):
            loop.call_soon(peer.sendall, word)
            assert await client.read() == word
            await asyncio.sleep(0.06)
        with pytest.raises(ProtocolError, match="timed out"):
            await client.read()
        client.close()

    with connect(listener.getsockname()) as peer:
        uvloop.run(main(peer))


def test_a_client_that_has_gone_is_no_fault(listener):
    async def main():
        connect(listener.getsockname()).close()
        client = client_of(listener)
        await client.write(LONG_REPLY)
        assert await client.read() == b""
        client.close()

    uvloop.run(main())
