"""The web application: every route in the order of the navigation, and what every request passes first."""

import os
from urllib.parse import urlsplit

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, request_response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spamguard.console.health import Monitor
from spamguard.console.language import Language, phrase, preferred
from spamguard.console.pages import (
    history,
    keywords,
    lists,
    login,
    outgoing,
    overview,
    preferences,
    quarantine,
    reports,
    trial,
)
from spamguard.console.request import STYLESHEET, STYLESHEET_PATH, PageRequest, peer_of
from spamguard.console.routing import Who, page, problem_page
from spamguard.daemon.counters import PROBLEMS, counters
from spamguard.daemon.metrics import Metrics
from spamguard.envelope import is_within
from spamguard.servers import Service
from spamguard.settings.address import LOOPBACK_NETWORKS, Address
from spamguard.settings.console import ConsoleSettings

_PAGES = (overview, history, quarantine, outgoing, trial, lists, keywords, reports, preferences, login)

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

MAX_DATABASE_LAG_SECONDS = 10  # Workers look four times a second, but may wait for another's write.

_SIGNS_OF_A_PROXY = ("forwarded", "via", "x-forwarded-", "x-real-ip")


def _first_page(request: PageRequest) -> Response:
    return request.redirect(next(route.path for route in MENU if route.who.admits(request.login)))


ROUTES = [page("/", _first_page, Who.LOGGED_IN), *(route for module in _PAGES for route in module.ROUTES)]
MENU = [route for route in ROUTES if route.menu]


def make_app(service: Service) -> ASGIApp:
    app = Starlette(
        routes=[
            *(Route(route.path, route.respond, methods=[route.method]) for route in ROUTES),
            Route(STYLESHEET_PATH, _stylesheet),
            Route("/metrics", _metrics),
            Route("/healthz", _health),
        ],
        exception_handlers=dict.fromkeys((HTTPException, ClientDisconnect, Exception), _problem),
    )
    app.router.redirect_slashes = False
    app.router.default = request_response(
        page("", lambda request: problem_page(request, 404), Who.PUBLIC).respond
    )
    app.state.service, app.state.menu, app.state.monitor = service, MENU, Monitor()
    return SecurityMiddleware(app, service)


async def _stylesheet(_: Request) -> Response:
    return Response(
        STYLESHEET, headers={"Cache-Control": "max-age=31536000, immutable"}, media_type="text/css"
    )


async def _problem(request: Request, error: Exception) -> Response:
    """Starlette raises a fault of ours again afterwards, and the server logs it."""
    return problem_page(PageRequest(request), error.status_code if isinstance(error, HTTPException) else 500)


class SecurityMiddleware:
    """Refuses plain HTTP from afar and unknown hosts, and adds the security headers to every answer."""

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


def _refusal(request: Request, settings: ConsoleSettings) -> PlainTextResponse | None:
    if request.scope["scheme"] != "https" and not is_within(
        peer_of(request), LOOPBACK_NETWORKS + settings.proxies
    ):
        text = phrase("Without TLS, only this machine and the proxies in [console] are served.")
        return _refused(request, 403, text)
    # Any web site can point a name of its own at our address, and its scripts could then read our pages.
    host = _host(request)
    if not (host and host == settings.url_host) and not Address(host, 0).is_loopback:
        text = phrase("Unknown host: set url in [console] to the address in your browser.")
        return _refused(request, 421, text)
    return None


def _refused(request: Request, status: int, text: str) -> PlainTextResponse:
    language = Language(preferred(request.headers.get("accept-language", "")))
    return PlainTextResponse(language.say(text) + "\n", status)


def _host(request: Request) -> str:
    try:
        return urlsplit("//" + request.headers.get("host", "")).hostname or ""
    except ValueError:
        return ""


def _metrics(request: Request) -> Response:
    """Like /healthz it is for programs on this machine, and needs no login and no database."""
    if not _is_local(request):
        return _only_local()
    state = request.app.state
    collector = Metrics(state.service.home, state.service.pipeline, daemon=os.getppid())
    encode, media_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(collector), media_type=media_type)


async def _health(request: Request) -> Response:
    """503 only if mail cannot flow. What all machines lack at once must not take them all out of service."""
    if not _is_local(request):
        return _only_local()
    wanted, serving = len(counters.workers), counters.responsive(counters.workers)
    faults = {
        "workers": serving < wanted,
        "model": request.app.state.service.pipeline.model is None,
        "database": counters.database_lag() > MAX_DATABASE_LAG_SECONDS,
        "reload": counters.total(PROBLEMS) > 0,
    }
    problems = [part for part, is_faulty in faults.items() if is_faulty]
    if wanted and not serving:
        return JSONResponse({"status": "down", "problems": problems}, 503)
    return JSONResponse({"status": "degraded" if problems else "ok", "problems": problems})


def _is_local(request: Request) -> bool:
    """A proxy on this machine connects from loopback too, but adds a header or passes on its own name."""
    hosts = (request.client.host if request.client else "", request.url.hostname or "")
    is_forwarded = any(name.startswith(_SIGNS_OF_A_PROXY) for name in request.headers)
    return not is_forwarded and all(Address(host, 0).is_loopback for host in hosts)


def _only_local() -> Response:
    return PlainTextResponse("Ask from this machine, at 127.0.0.1 or [::1], and not through a proxy.\n", 403)
