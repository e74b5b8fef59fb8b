"""One daemon with every server open."""

from contextlib import ExitStack, closing, contextmanager

from tests.programs import LOOPBACK, free_port, spamguard, wait_until
from tests.support.servers.clients import MilterClient, SpamdClient, answers_ping
from tests.support.smtp.peers import MESSAGE, Client, Hop

LISTENING_SERVERS = ("smtp", "milter", "spamd")


class RelayClient(Client):
    def __init__(self, port, hop):
        super().__init__(port)
        self._hop = hop
        self.hello()

    def begin(self):
        self.envelope()
        self.say("DATA", 354)

    def finish(self):
        self.write(MESSAGE + b".\r\n")
        self.hear(250)
        return self._hop.mail[-1].text


class Site:
    def __init__(self, stack, home):
        self._stack, self.home = stack, home
        self.hop = stack.enter_context(closing(Hop()))
        self.ports = {server: free_port() for server in LISTENING_SERVERS}
        flags = [f"--{server}={LOOPBACK}:{self.ports[server]}" for server in ("milter", "spamd")]
        self.daemon = stack.enter_context(
            spamguard.relay(self.hop.port, *flags, port=self.ports["smtp"], workers=1, home=home)
        )
        self.wait_for_log("serving spamd")

    def connect(self, server):
        """A client that can `begin` a message and `finish` it, which returns it marked."""
        port = self.ports[server]
        if server == "smtp":
            client = RelayClient(port, self.hop)
        else:
            client = MilterClient(port) if server == "milter" else SpamdClient(port)
        return self._stack.enter_context(closing(client))

    def begin_at_every_server(self):
        clients = [self.connect(server) for server in LISTENING_SERVERS]
        for client in clients:
            client.begin()
        assert answers_ping(self.ports["spamd"])  # So the connection before it has been accepted too.
        return clients

    def marks_from(self, server):
        with closing(self.connect(server)) as client:
            client.begin()
            return client.finish()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.daemon.log)


@contextmanager
def all_servers(home):
    with ExitStack() as stack:
        yield Site(stack, home)
