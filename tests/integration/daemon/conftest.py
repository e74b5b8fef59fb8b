"""A daemon in a process of its own, with a client before it and a next hop behind it."""

import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.programs import LOOPBACK, PATIENCE, spamguard, wait_until
from tests.support.smtp.peers import Client, Hop


def patched(module, assignment):
    """The command, with one name of one module changed."""
    return (
        sys.executable,
        "-c",
        f"import spamguard.cli, {module}; {module}.{assignment}; spamguard.cli.main()",
    )


WITH_A_BROKEN_PARSER = patched("spamguard.pipeline", "PendingMessage.finished = lambda *_: 1 / 0")
QUICK_TO_CALL_A_STALL = patched("spamguard.daemon.counters", "STALLED_SECONDS = 1")


class Site:
    def __init__(self, stack):
        self._stack = stack
        self.hop = stack.enter_context(closing(Hop()))

    def start(self, *arguments, workers=1, **options):
        self.daemon = self._stack.enter_context(
            spamguard.relay(self.hop.port, *arguments, workers=workers, **options)
        )
        wait_until(lambda: len(self.workers()) == workers + ("--console" in arguments))
        return self.daemon

    def connect(self):
        return self._stack.enter_context(closing(Client(self.daemon.port))).hello()

    def deliver(self, client=None):
        """Send a message, and return it as the next hop got it."""
        if client:
            client.send()
        else:
            with closing(self.connect()) as client:
                client.send()
        return self.hop.mail[-1].text.decode()

    def workers(self):
        pid = self.daemon.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def wait_for_log(self, text, times=1):
        wait_until(lambda: self.daemon.log.count(text) >= times)


@pytest.fixture
def site():
    with ExitStack() as stack:
        yield Site(stack)


class Answer(NamedTuple):
    status: int
    text: str


def fetch(port, path, headers=()):
    with closing(HTTPConnection(LOOPBACK, port, PATIENCE)) as connection:
        connection.request("GET", path, headers=dict(headers))
        response = connection.getresponse()
        return Answer(response.status, response.read().decode())
