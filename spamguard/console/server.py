"""uvicorn on a socket and an event loop that are not its own."""

import asyncio
import contextlib
import socket
import ssl

import uvicorn
from starlette.types import ASGIApp


class WebServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, tls: ssl.SSLContext | None) -> None:
        config = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        config.load()
        config.ssl = tls
        super().__init__(config)

    def capture_signals(self):  # type: ignore
        return contextlib.nullcontext()

    async def start(self, listener: socket.socket) -> None:
        self._serving = asyncio.create_task(self.serve([listener]))

    async def stop(self) -> None:
        self.should_exit = True
        await self._serving
