"""A next hop that enters what it takes in the ledger, and misbehaves when told to."""

from contextlib import contextmanager

from tests.soak import mail
from tests.support.smtp.peers import Hop, HopSession


class UnreliableHop(Hop):
    request_queue_size = 128

    def __init__(self, ledger):
        super().__init__()
        self.RequestHandlerClass, self.ledger = _Session, ledger
        self._mischief = None

    @contextmanager
    def answering(self, mischief):
        """`mischief` gets each command, and returns an answer as for `on`."""
        self._mischief = mischief
        try:
            yield
        finally:
            self._mischief = None

    def scripted(self, command):
        mischief = self._mischief
        return mischief and mischief(command)


class _Session(HopSession):
    def obey(self, command):
        if command.startswith(("RCPT", "DATA")) and not self.mail:
            return "503 5.5.1 MAIL first"
        if command != ".":
            return super().obey(command)
        self.server.ledger.find_at_next_hop(
            self.mail.text, [mail.address_in(to) for to in self.mail.recipients]
        )
        return "250 2.0.0 queued"
