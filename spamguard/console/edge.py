"""What every request passes: who the client is, which host it asked for, and the answer's headers."""

import contextlib
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spamguard.envelope import client_address, is_within
from spamguard.servers import Service
from spamguard.settings.address import LOOPBACK_NETWORKS, Address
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
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request, settings = Request(scope), self._service.pipeline.settings.console
        refusal = _refusal(request, settings)
        is_for_url = _host(request) == settings.url_host or "x-forwarded-for" in request.headers
        if settings.is_https and is_for_url:
            scope["scheme"] = "https"  # As the browser sees it, whatever a proxy speaks to us.
        await (refusal or self._app)(scope, receive, send_with_headers)


def client_of(request: Request, settings: ConsoleSettings) -> str:
    """The nearest address that is not one of our proxies. What lies beyond it is the client's own claim."""
    client = _peer(request)
    claimed = ",".join(request.headers.getlist("x-forwarded-for")).split(",")
    with contextlib.suppress(ValueError):
        while claimed and is_within(client, settings.proxies):
            client = str(client_address(claimed.pop().strip()))
    return client


def _refusal(request: Request, settings: ConsoleSettings) -> PlainTextResponse | None:
    if request.scope["scheme"] != "https" and not is_within(
        _peer(request), LOOPBACK_NETWORKS + settings.proxies
    ):
        return PlainTextResponse(
            "Without TLS, only this machine and the proxies in [console] are served.\n", 403
        )
    # Any web site can point a name of its own at our address, and its scripts could then read our pages.
    host = _host(request)
    if not (host and host == settings.url_host) and not Address(host, 0).is_loopback:
        return PlainTextResponse("Unknown host: set url in [console] to the address in your browser.\n", 421)
    return None


def _peer(request: Request) -> str:
    return request.client.host if request.client else "::"


def _host(request: Request) -> str:
    try:
        return urlsplit("//" + request.headers.get("host", "")).hostname or ""
    except ValueError:
        return ""
