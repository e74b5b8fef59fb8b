"""The console as one of the daemon's doors. The web libraries are imported only once it starts."""

import socket
import ssl

from spamguard.doors.live import LiveEngine
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.address import Address
from spamguard.settings.console import ConsoleSettings


class ConsoleDoor:
    def __init__(self, live: LiveEngine, home: Home) -> None:
        self._live, self._home = live, home

    @staticmethod
    def check(settings: Settings) -> None:
        console = settings.console
        server_tls(console)
        if not console.listen or Address.parse(console.listen).is_loopback:
            return
        if not (console.is_https and (console.tls_certificate or console.proxies)):
            raise UserError(
                f"Passwords would reach the console on {console.listen} in the clear: listen on 127.0.0.1, or "
                "in [console] set an https:// url, and tls_certificate or the proxies that serve it."
            )

    async def start(self, listener: socket.socket) -> None:
        from spamguard.console.app import make_app
        from spamguard.console.server import WebServer

        self._server = WebServer(
            make_app(self._live, self._home), server_tls(self._live.current.settings.console)
        )
        await self._server.start(listener)

    async def stop(self) -> None:
        await self._server.stop()


def server_tls(settings: ConsoleSettings) -> ssl.SSLContext | None:
    if not settings.tls_certificate:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
    return context
