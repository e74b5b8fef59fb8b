"""A relay on a loop of its own, between a test's client and a scripted next hop."""

import asyncio
import socket
import subprocess
import threading
from contextlib import ExitStack, closing

import msgspec
import pytest
import uvloop

from spamguard.daemon.log import log_outcome
from spamguard.pipeline import Pipeline
from spamguard.servers import Service
from spamguard.servers.smtp import RelayServer
from spamguard.site import settings_type
from spamguard.spool import retry
from spamguard.verdict import Action, Verdict
from tests.programs import LOOPBACK, PATIENCE, require
from tests.support.smtp.peers import Client, Hop


class NamePipeline(Pipeline):
    """Judges by the recipient's name: tag..., reject..., or any other for good mail."""

    def __init__(self, settings):
        super().__init__(settings, None)
        self.scanned = []

    async def _judge(self, envelope, raw, *_):
        self.scanned.append((envelope, raw))
        return [self._verdict(recipient) for recipient in envelope.recipients]

    def _verdict(self, recipient):
        action = next((action for action in Action if recipient.startswith(action)), Action.ACCEPT)
        return Verdict(action, 6.0, 7.0 if action is Action.ACCEPT else 5.0)


class Relay:
    def __init__(self, home, hop, **settings):
        listener = socket.create_server((LOOPBACK, 0))
        self.port = listener.getsockname()[1]
        self._hop = hop
        self._clients = []
        self.outcomes = []
        self.service = Service(home, None, [log_outcome, self.outcomes.append])
        self.configure(**settings)
        self._server = RelayServer(self.service)
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._stopped = None
        asyncio.run_coroutine_threadsafe(self._server.start(listener), self._loop).result()

    def configure(self, marks=None, **relay):
        relay = {"next_hop": f"{LOOPBACK}:{self._hop.port}", "hostname": "relay.example"} | relay
        self.service.pipeline = NamePipeline(
            msgspec.convert({"relay": relay, "marks": marks or {}}, settings_type())
        ).live(self.service.home)

    @property
    def scanned(self):
        return self.service.pipeline.scanned

    @property
    def bytes_in_memory(self):
        return sum(share.message_bytes for share in list(self._server._capacity.shares))

    def connect(self):
        self._clients.append(Client(self.port))
        return self._clients[-1]

    def client(self):
        return self.connect().hello()

    def stop(self):
        self._stopped = self._stopped or asyncio.run_coroutine_threadsafe(self._server.stop(), self._loop)
        return self._stopped

    def close(self):
        for client in self._clients:
            client.close()
        self.stop().result(PATIENCE)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@pytest.fixture
def hop():
    with closing(Hop()) as hop:
        yield hop


@pytest.fixture
def start(home, hop, monkeypatch):
    """Start a relay with these [relay] settings. Spooled copies are retried without the usual wait."""
    monkeypatch.setattr(retry, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(retry, "FIRST_DELAY_SECONDS", 0.01)
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(closing(Relay(home, hop, **settings)))


@pytest.fixture
def relay(start):
    return start()


@pytest.fixture
def smtp(relay):
    return relay.client()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """One PEM file with a key and a self-signed certificate for the name localhost."""
    path = tmp_path_factory.mktemp("tls") / "localhost.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost"
    options = ["-addext", "subjectAltName=DNS:localhost", "-keyout", "-"]
    made = subprocess.run([require("openssl"), *request.split(), *options], capture_output=True, check=True)
    path.write_bytes(made.stdout)
    return str(path)
