"""The web application: every route, in the order of the navigation."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, request_response
from starlette.types import ASGIApp

from spamguard.console import probes
from spamguard.console.edge import Edge
from spamguard.console.pages import (
    history,
    keywords,
    lists,
    login,
    overview,
    preferences,
    quarantine,
    reports,
    trial,
)
from spamguard.console.problems import problem_page
from spamguard.console.routing import Who, page
from spamguard.console.templating import STYLESHEET, STYLESHEET_PATH
from spamguard.console.visit import Visit
from spamguard.servers import Service


def _first_page(visit: Visit) -> Response:
    return visit.redirect(next(route.path for route in MENU if route.who.admits(visit.login)))


_PAGES = (overview, history, quarantine, trial, lists, keywords, reports, preferences, login)
ROUTES = [page("/", _first_page, Who.LOGGED_IN), *(route for module in _PAGES for route in module.ROUTES)]
MENU = [route for route in ROUTES if route.menu]


def make_app(service: Service) -> ASGIApp:
    app = Starlette(
        routes=[
            *(Route(route.path, route.respond, methods=[route.method]) for route in ROUTES),
            Route(STYLESHEET_PATH, _stylesheet),
            *probes.ROUTES,
        ],
        exception_handlers=dict.fromkeys((HTTPException, ClientDisconnect, Exception), _problem),
    )
    app.router.redirect_slashes = False
    app.router.default = request_response(
        page("", lambda visit: problem_page(visit, 404), Who.PUBLIC).respond
    )
    app.state.service, app.state.menu = service, MENU
    return Edge(app, service)


async def _stylesheet(_: Request) -> Response:
    return Response(
        STYLESHEET, headers={"Cache-Control": "max-age=31536000, immutable"}, media_type="text/css"
    )


async def _problem(request: Request, error: Exception) -> Response:
    """Starlette raises a fault of ours again afterwards, and the server logs it."""
    return problem_page(Visit(request), error.status_code if isinstance(error, HTTPException) else 500)
