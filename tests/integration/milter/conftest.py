"""The server in this process, so that a test can see what the engine was asked and say what it answers."""

import asyncio
import socket
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import pytest

from spamguard.daemon.log import log_outcome
from spamguard.home import Home
from spamguard.pipeline import Pipeline
from spamguard.servers import Service
from spamguard.servers.milter import MilterServer
from spamguard.site import settings_type
from tests.programs import LOOPBACK, PATIENCE
from tests.support.classifier.models import StubModel

ANN, BOB, EVE = "ann@example.com", "bob@example.com", "eve@example.com"
POLICIES = f"""
[user."{BOB}"]
tag_at = 50.0

[user."{EVE}"]
reject_at = 8.0
"""
GOOD = b"From: sender@client.example\r\nSubject: Lunch,\r\n\tat noon\r\n\r\nShall we?\r\n"
SPAM = GOOD.replace(b"Shall we?", b"You won the lottery")


class OneWordModel(StubModel):
    def points_of(self, messages):
        return [9.0 if "lottery" in message.text else -1.0 for message in messages]


class WatchedPipeline(Pipeline):
    def __init__(self, settings, model):
        super().__init__(msgspec.toml.decode(settings + POLICIES, type=settings_type()), model)
        self.scanned = []

    async def handle(self, server, envelope, raw, *rest):
        self.scanned.append((envelope, raw))
        return await super().handle(server, envelope, raw, *rest)


class Milter:
    def __init__(self, port, home):
        self.port = port
        self.service = Service(home, WatchedPipeline("", OneWordModel()), [log_outcome])

    def configure(self, settings="", *, trained=True):
        self.service.pipeline = WatchedPipeline(settings, OneWordModel() if trained else None).live(
            self.service.home
        )

    @property
    def scanned(self):
        return self.service.pipeline.scanned


@contextmanager
def running_milter():
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        home = Home(Path(stack.enter_context(TemporaryDirectory())))
        milter = Milter(listener.getsockname()[1], home)
        server, loop = MilterServer(milter.service), asyncio.new_event_loop()
        stack.callback(loop.close)
        loop.run_until_complete(server.start(listener))
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        stack.callback(thread.join)
        stack.callback(loop.call_soon_threadsafe, loop.stop)
        stack.callback(lambda: asyncio.run_coroutine_threadsafe(server.stop(), loop).result(PATIENCE))
        yield milter


@pytest.fixture(scope="package")
def shared_milter():
    with running_milter() as milter:
        yield milter


@pytest.fixture
def milter(shared_milter):
    shared_milter.configure()
    return shared_milter
