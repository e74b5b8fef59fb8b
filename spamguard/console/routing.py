"""The two ways to make a route. Both check the login, and an action its CSRF token, before any page code.

    def show(visit: Visit) -> Response:
        return visit.render("notes.html", notes=notes.of(visit.connection, visit.user))

    def add(visit: Visit) -> Response:
        notes.add(visit.connection, visit.user, visit.form.get("text", ""))
        return visit.redirect(visit.back, visit.say("The note was added."))

    ROUTES = [page("/notes", show, Who.LOGGED_IN, menu=phrase("Notes")), action("/notes", add, Who.USERS)]

The functions run on a thread, so they may block. The text of a UserError is shown: after an action, on the
page that held the form. NotFound is for what is absent and for what is another's, so both look the same.
"""

import asyncio
import hmac
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from spamguard import logins
from spamguard.console.forms import MAX_FORM_BYTES, NO_FORM, Form, read_form
from spamguard.console.problems import problem_page
from spamguard.console.turns import turn_of
from spamguard.console.visit import Visit
from spamguard.db.connection import Unavailable
from spamguard.errors import UserError
from spamguard.site import connect

LOCK_SECONDS = 10  # Somebody is waiting for the page.

log = logging.getLogger("spamguard")

Handler = Callable[[Visit], Response]

# Apart, so that strangers and a slow IMAP server hold up nobody who is logged in. Each takes a connection.
_PAGE_THREADS, _PUBLIC_THREADS = ThreadPoolExecutor(8), ThreadPoolExecutor(6)


class NotFound(HTTPException):
    def __init__(self) -> None:
        super().__init__(404)


class Who(Enum):
    POSTMASTER = auto()
    USERS = auto()  # But not the postmaster, who has no mail here.
    LOGGED_IN = auto()
    PUBLIC = auto()

    def admits(self, login: str | None) -> bool:
        if self is Who.PUBLIC or login is None:
            return self is Who.PUBLIC
        return self in (Who.LOGGED_IN, Who.POSTMASTER if login == logins.POSTMASTER else Who.USERS)


class Guarded(NamedTuple):
    method: str
    path: str
    handler: Handler
    who: Who
    menu: str = ""
    max_bytes: int = MAX_FORM_BYTES

    async def respond(self, request: Request) -> Response:
        threads = _PUBLIC_THREADS if self.who is Who.PUBLIC else _PAGE_THREADS
        run, form = asyncio.get_running_loop().run_in_executor, NO_FORM
        if self.method == "POST":
            # Another port of this host can plant a cookie, but cannot make the browser vouch for its form.
            if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
                raise HTTPException(403)
            if self.max_bytes > MAX_FORM_BYTES:  # A stranger gets no room for an upload.
                answer = await run(threads, self._serve, request, form, lambda _: _READ_ON)
                if answer is not _READ_ON:
                    return answer
            form = await read_form(request, self.max_bytes)
        return await run(threads, self._serve, request, form, self._handle)

    def _serve(self, request: Request, form: Form, handler: Handler) -> Response:
        visit = Visit(request, form)
        try:
            with connect(visit.home, wait_seconds=LOCK_SECONDS) as visit.connection:
                visit.login = logins.holder(visit.connection, logins.TokenKind.SESSION, visit.secret)
                response = handler(visit) if self.who.admits(visit.login) else _turn_away(visit)
        except UserError as error:  # The handler's own have been dealt with.
            log.error("the console cannot reach the database: %s", error)
            response = problem_page(visit, 503)
        if response is not _READ_ON:
            visit.cookies.send_with(response)
        return response

    def _handle(self, visit: Visit) -> Response:
        if self.method == "POST" and not _is_from_our_form(visit):
            return problem_page(visit, 403, visit.say("The form was out of date, so nothing was changed."))
        try:
            if self.method == "GET" or visit.login is None:
                return self.handler(visit)
            with turn_of(visit.login):
                return self.handler(visit)
        except HTTPException as error:
            return problem_page(visit, error.status_code)
        except Unavailable:
            raise
        except UserError as error:
            if self.method == "POST":
                return visit.redirect(visit.back, str(error), is_problem=True)
            return problem_page(visit, 400, str(error))


_READ_ON = Response(status_code=100)  # Never sent: it says that the sender of an upload is admitted.


def page(path: str, handler: Handler, who: Who, menu: str = "") -> Guarded:
    """Answers GET, and so must change nothing. With `menu`, it is in the navigation of those it admits."""
    return Guarded("GET", path, handler, who, menu)


def action(path: str, handler: Handler, who: Who, max_bytes: int = MAX_FORM_BYTES) -> Guarded:
    """Answers a form that the macro `ui.form` made."""
    return Guarded("POST", path, handler, who, max_bytes=max_bytes)


def _turn_away(visit: Visit) -> Response:
    if visit.login is not None:
        return problem_page(visit, 403)
    return visit.redirect(visit.url("/login", next=None if visit.back == "/" else visit.back))


def _is_from_our_form(visit: Visit) -> bool:
    return hmac.compare_digest(visit.form.get("csrf", "").encode(), visit.csrf_token.encode())
