"""The console as one of the daemon's servers, and its TLS. The web libraries load only once it starts."""

import asyncio
import contextlib
import socket
import ssl
import time
from collections.abc import Callable
from pathlib import Path

from spamguard.db.background import Poller
from spamguard.db.connection import Connection
from spamguard.errors import UserError
from spamguard.history.index import catch_up
from spamguard.servers import Service
from spamguard.settings import Settings
from spamguard.settings.address import Address
from spamguard.settings.console import ConsoleSettings
from spamguard.site import database
from spamguard.smtp.wire import server_context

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
            _server_tls(console)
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

        tls = _renewing_tls(self._settings) if self._settings().tls_certificate else None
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


def _server_tls(settings: ConsoleSettings) -> ssl.SSLContext:
    try:
        return server_context(settings.tls_certificate or "", settings.tls_key)
    except OSError as error:
        raise _unusable("tls_certificate or tls_key", error) from error


def _renewing_tls(settings: Callable[[], ConsoleSettings]) -> ssl.SSLContext:
    """Takes up a renewed certificate at the next handshake. The old one serves until the new one loads."""
    latest = listening = _server_tls(settings())
    loaded: object = None

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object) -> None:
        nonlocal latest, loaded
        now = settings()
        with contextlib.suppress(OSError, UserError):
            files = [
                (name, Path(name).stat().st_ctime_ns) for name in (now.tls_certificate, now.tls_key) if name
            ]
            if files != loaded:
                latest, loaded = _server_tls(now), files
        connection.context = latest

    listening.sni_callback = choose  # OpenSSL calls it also for a client that names no host.
    return listening


def imap_tls(settings: ConsoleSettings) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.imap_ca)
    except OSError as error:
        raise _unusable("imap_ca", error) from error


def _unusable(keys: str, error: OSError) -> UserError:
    return UserError(
        f"Cannot use {keys} in [console] ({error.strerror}): name a readable, unencrypted PEM file."
    )
