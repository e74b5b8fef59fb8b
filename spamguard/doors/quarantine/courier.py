"""Handing a message of ours to the site's mail server, with a pass for our own doors."""

import asyncio

from msgspec.structs import replace

from spamguard.doors.health import daemons
from spamguard.doors.quarantine import passes
from spamguard.doors.smtp.paths import Path
from spamguard.doors.smtp.replies import Reply
from spamguard.doors.smtp.setup import next_hop
from spamguard.doors.smtp.transaction import HOP_FAILED, Transaction
from spamguard.doors.smtp.xforward import Origin
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.relay import RelaySettings
from spamguard.store.connection import Connection

SENDING_SECONDS = 600.0  # RFC 5321 section 4.5.3.2.6.


def route(home: Home, settings: Settings) -> RelaySettings:
    """The relay's settings, with the server for our mail as the next hop."""
    running = [health.relay.next_hop for health, is_running in daemons(home) if is_running]
    for server in (settings.quarantine.server, *running, settings.relay.next_hop):
        if server:
            return replace(settings.relay, next_hop=server)
    raise UserError(
        'Released mail and digests need a server: set one in [quarantine], as in server = "127.0.0.1:25"'
    )


class Courier:
    def __init__(self, home: Home, settings: Settings, connection: Connection) -> None:
        self._hop, self._connection = next_hop(route(home, settings)), connection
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
