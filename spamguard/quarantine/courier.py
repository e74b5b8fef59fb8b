"""Handing a message of ours to the site's mail server, with a pass for our own servers."""

import asyncio

from spamguard.db.connection import Connection
from spamguard.quarantine import passes
from spamguard.settings.relay import RelaySettings
from spamguard.smtp.next_hop import HOP_FAILED, Transaction, next_hop
from spamguard.smtp.paths import Path
from spamguard.smtp.replies import Reply
from spamguard.smtp.xforward import Origin

SENDING_SECONDS = 600.0  # RFC 5321 section 4.5.3.2.6.


class Courier:
    def __init__(self, route: RelaySettings, connection: Connection) -> None:
        """`route` is the relay's settings, with the server for our own mail as the next hop."""
        self._hop, self._connection = next_hop(route), connection
        self._hop.close()  # It then keeps no idle connection, which could not outlive its event loop.
        self.server = self._hop.address

    def send(self, origin: Origin, sender: Path, recipients: list[Path], message: bytes) -> list[Reply]:
        """The outcome for each recipient."""
        with passes.issued(self._connection, message, SENDING_SECONDS) as text:
            return asyncio.run(self._send(origin, sender, recipients, text))

    async def _send(self, origin: Origin, sender: Path, recipients: list[Path], text: bytes) -> list[Reply]:
        transaction = Transaction(self._hop, origin, sender)
        try:
            return await asyncio.wait_for(transaction.send(recipients, text), SENDING_SECONDS)
        except TimeoutError:
            return [HOP_FAILED] * len(recipients)
        finally:
            transaction.release()
