"""Two machines of one site: a state folder each, one real PostgreSQL, and one mail server behind them."""

import json
from contextlib import ExitStack, closing

import pytest

from spamguard.classifier import shared_models
from spamguard.db.database import writing
from spamguard.home import Home
from spamguard.site import connect
from tests.programs import LOOPBACK, free_port, spamguard
from tests.support.smtp.peers import Client, Hop

SETTINGS = """
store.url = "{url}"
policy.quarantine_at = 50.0  # Only for blocked mail.
quarantine.domains = ["example.com"]
quarantine.server = "{server}"
"""
TAG = b"X-Spam-Flag: YES"
BLOCKED_DOMAIN = "blocked.example"
BLOCKED = b"From: eve@blocked.example\r\nSubject: Offer\r\n\r\nBuy now\r\n"


class Node:
    def __init__(self, stack, home, hop):
        self._stack, self.home, self.hop = stack, home, hop
        home.settings.write_text(SETTINGS.format(url=home.database_url, server=f"{LOOPBACK}:{hop.port}"))

    def run(self, *arguments, **options):
        return spamguard.run(*arguments, home=self.home, **options).stdout

    def start(self):
        self.milter = free_port()
        relay = spamguard.relay(self.hop.port, f"--milter={LOOPBACK}:{self.milter}", home=self.home)
        self.daemon = self._stack.enter_context(relay)
        with self.client():  # A worker greets only once it has read the lists.
            return self

    def client(self):
        return closing(Client(self.daemon.port).hello())

    def deliver(self, user, text):
        """What the mail server gets, which is None for quarantined mail."""
        with self.client() as client:
            reply = client.send(user, text=text)
        if "Ok: id" in reply:
            return None
        return next(mail.text for mail in reversed(self.hop.mail) if mail.users == [user])

    def quarantined(self):
        return list(map(json.loads, self.run("quarantine", "list", "--json").splitlines()))

    def query(self, sql):
        with connect(self.home) as connection:
            return connection.execute(sql).fetchall()


@pytest.fixture
def nodes(postgresql_url, tmp_path_factory):
    with ExitStack() as stack:
        hop = stack.enter_context(closing(Hop()))
        yield [Node(stack, Home(tmp_path_factory.mktemp("node"), postgresql_url), hop) for _ in range(2)]


@pytest.fixture
def sharing(nodes, sample_home):
    """The store has a model, and neither machine has a copy yet."""
    with connect(nodes[0].home) as connection, writing(connection):
        shared_models.share(sample_home, connection)
    return nodes
