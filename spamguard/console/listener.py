"""The console as one of the daemon's servers. The web libraries are imported only once it starts."""

import asyncio
import socket
import time

from spamguard.console.tls import imap_tls, renewing_tls, server_tls
from spamguard.db.background import Poller
from spamguard.db.connection import Connection
from spamguard.errors import UserError
from spamguard.history.index import catch_up
from spamguard.servers import Service
from spamguard.settings import Settings
from spamguard.settings.address import Address
from spamguard.settings.console import ConsoleSettings
from spamguard.site import database

INDEXING_SECONDS = 0.5  # At a stretch, so that a stop need not wait for a long history.
REST_SECONDS = 5.0  # Once the index has caught up.


class ConsoleServer:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._indexer, self._rests_until = Poller(database(service.home), [self._index_history]), 0.0

    @staticmethod
    def check(settings: Settings) -> None:
        console = settings.console
        if console.tls_certificate:
            server_tls(console)
        if console.imap_ca:
            imap_tls(console)
        is_local = not console.listen or Address.parse(console.listen).is_loopback
        if not (is_local or (console.url and (console.tls_certificate or console.proxies))):
            raise UserError(
                f"Passwords could reach the console on {console.listen} in the clear: listen on 127.0.0.1, "
                "or set url in [console], with tls_certificate or with the proxies that serve it."
            )

    async def start(self, listener: socket.socket) -> None:
        from spamguard.console.app import make_app
        from spamguard.console.server import WebServer

        tls = renewing_tls(self._settings) if self._settings().tls_certificate else None
        self._server = WebServer(make_app(self._service), tls)
        self._server.start(listener)
        await asyncio.to_thread(self._indexer.start)

    async def stop(self) -> None:
        await self._server.stop()
        await asyncio.to_thread(self._indexer.stop)

    def _settings(self) -> ConsoleSettings:
        return self._service.pipeline.settings.console

    def _index_history(self, connection: Connection) -> None:
        if time.monotonic() >= self._rests_until and not catch_up(connection, INDEXING_SECONDS):
            self._rests_until = time.monotonic() + REST_SECONDS
