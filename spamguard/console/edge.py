"""What every request passes first: who the client is, which host it asked for, and the headers of the answer."""

import contextlib
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spamguard.doors.live import LiveEngine
from spamguard.networks import client_address, is_within
from spamguard.settings.address import Address
from spamguard.settings.console import ConsoleSettings

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "no-referrer",  # A link's token, or a search, is in the URL.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Edge:
    def __init__(self, app: ASGIApp, live: LiveEngine) -> None:
        self._app, self._live = app, live

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        settings, app = self._live.current.settings.console, self._app
        host = _host(Headers(scope=scope))
        if host and host == settings.url_host:
            if settings.is_https:
                scope["scheme"] = "https"  # As the browser sees it, whatever a proxy speaks to us.
        elif not Address(host, 0).is_loopback:
            # Any web site can point a name of its own at this address, and would then be our origin.
            app = PlainTextResponse(
                "Unknown host: set url in [console] to the address in your browser.\n", 421
            )
        await app(scope, receive, send_with_headers)


def client_of(request: Request, settings: ConsoleSettings) -> str:
    """The nearest address that is not one of our proxies. What lies beyond it is the client's own claim."""
    client = request.client.host if request.client else "::"
    claimed = ",".join(request.headers.getlist("x-forwarded-for")).split(",")
    with contextlib.suppress(ValueError):
        while claimed and is_within(client, settings.proxies):
            client = str(client_address(claimed.pop().strip()))
    return client


def _host(headers: Headers) -> str:
    try:
        return urlsplit("//" + headers.get("host", "")).hostname or ""
    except ValueError:
        return ""
