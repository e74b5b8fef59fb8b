"""uvicorn on the daemon's socket and event loop, with bounds on how long and how many clients may stay."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Generator

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from spamguard.settings.address import Address

HEAD_SECONDS = 10.0  # For a request's line and header.
EXCHANGE_SECONDS = 120.0  # For all of it and the answer: an upload or a download over a poor line.
STOP_SECONDS = 5
MAX_CONNECTIONS = 512  # Within the usual limit of 1,024 open files.
MAX_CONNECTIONS_OF_CLIENT = 128  # An office behind one address has far fewer.


class _Connection(H11Protocol):
    """uvicorn alone waits for a slow client for ever. A connection serves one request, so two timers do."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timers = (
            self.loop.call_later(HEAD_SECONDS, self._abort_if_unasked),
            self.loop.call_later(EXCHANGE_SECONDS, transport.abort),
        )
        if len(self.connections) > MAX_CONNECTIONS or self._client_has_too_many():
            transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in self._timers:
            timer.cancel()
        super().connection_lost(exc)

    def _abort_if_unasked(self) -> None:
        if self.cycle is None:
            self.transport.abort()

    def _client_has_too_many(self) -> bool:
        if not self.client or Address(*self.client).is_loopback:  # A proxy there speaks for everybody.
            return False
        hosts = [
            other.client[0] for other in self.connections if isinstance(other, _Connection) and other.client
        ]
        return hosts.count(self.client[0]) > MAX_CONNECTIONS_OF_CLIENT


class WebServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, tls: ssl.SSLContext | None) -> None:
        config = uvicorn.Config(
            app,
            http=_Connection,
            ws="none",
            lifespan="off",
            headers=[("Connection", "close")],
            server_header=False,
            proxy_headers=False,  # It would believe any client on loopback.
            log_config=None,
            log_level="error",  # Its warnings are about strangers' requests.
            access_log=False,  # A URL may hold a link's token.
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        config.load()
        config.ssl = tls
        super().__init__(config)

    def start(self, listener: socket.socket) -> None:
        self._serving = asyncio.create_task(self.serve([listener]))

    async def stop(self) -> None:
        self.should_exit = True
        await self._serving

    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        yield  # They are the worker's.
