"""The two ways to make a route. Both check the login, and an action its CSRF token, before any page code.

    def show(request: PageRequest) -> Response:
        return request.render("notes.html", notes=notes.of(request.connection, request.user))

    def add(request: PageRequest) -> Response:
        notes.add(request.connection, request.user, request.form.get("text", ""))
        return request.redirect(request.back, request.say("The note was added."))

    ROUTES = [page("/notes", show, Who.LOGGED_IN, menu=phrase("Notes")), action("/notes", add, Who.USERS)]

The functions run on a thread, so they may block. The text of a UserError is shown: after an action, on the
page that held the form. NotFound is for what is absent and for what is another's, so both look the same.
"""

import asyncio
import hmac
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from spamguard import logins
from spamguard.console.language import phrase
from spamguard.console.request import MAX_FORM_BYTES, NO_FORM, Form, PageRequest, read_form
from spamguard.db.connection import Unavailable
from spamguard.errors import UserError
from spamguard.site import connect

LOCK_SECONDS = 10  # Somebody is waiting for the page.
MAX_PAUSE_SECONDS = 0.1  # A writer that waits for SQLite tries again at least this often.

log = logging.getLogger("spamguard")

Handler = Callable[[PageRequest], Response]

# Apart, so that strangers and a slow IMAP server hold up nobody who is logged in. Each takes a connection.
_PAGE_THREADS, _PUBLIC_THREADS = ThreadPoolExecutor(8), ThreadPoolExecutor(6)

_READ_ON = Response(status_code=100)  # Never sent: it says that the sender of an upload is admitted.

_account_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)  # Only of those who have logged in.

_PROBLEMS = {
    400: (phrase("That did not work"), phrase("The request could not be understood.")),
    403: (phrase("Not allowed"), phrase("This page is not open to your account.")),
    404: (phrase("Not found"), phrase("There is nothing here. It may have expired or been deleted.")),
    413: (phrase("Too large"), phrase("That is more than this form takes. Send less at a time.")),
    500: (phrase("Something went wrong"), phrase("The fault is ours, and the log has its cause.")),
    503: (
        phrase("The database is away"),
        phrase("Mail is still being filtered and delivered. Try again in a moment."),
    ),
}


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


class GuardedRoute(NamedTuple):
    method: str
    path: str
    handler: Handler
    who: Who
    menu: str = ""
    max_bytes: int = MAX_FORM_BYTES

    async def respond(self, http: Request) -> Response:
        threads = _PUBLIC_THREADS if self.who is Who.PUBLIC else _PAGE_THREADS
        run, form = asyncio.get_running_loop().run_in_executor, NO_FORM
        if self.method == "POST":
            # Another port of this host can plant a cookie, but cannot make the browser vouch for its form.
            if http.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
                raise HTTPException(403)
            if self.max_bytes > MAX_FORM_BYTES:  # A stranger gets no room for an upload.
                answer = await run(threads, self._serve, http, form, lambda _: _READ_ON)
                if answer is not _READ_ON:
                    return answer
            form = await read_form(http, self.max_bytes)
        return await run(threads, self._serve, http, form, self._handle)

    def _serve(self, http: Request, form: Form, handler: Handler) -> Response:
        request = PageRequest(http, form)
        try:
            with connect(request.home, wait_seconds=LOCK_SECONDS) as request.connection:
                request.login = logins.holder(request.connection, logins.TokenKind.SESSION, request.secret)
                response = handler(request) if self.who.admits(request.login) else _refuse(request)
        except UserError as error:  # The handler's own have been dealt with.
            log.error("the console cannot reach the database: %s", error)
            response = problem_page(request, 503)
        if response is not _READ_ON:
            request.cookies.send_with(response)
        return response

    def _handle(self, request: PageRequest) -> Response:
        if self.method == "POST" and not _is_from_our_form(request, self.who):
            return problem_page(
                request, 403, request.say("The form was out of date, so nothing was changed.")
            )
        try:
            if self.method == "GET" or request.login is None:
                return self.handler(request)
            with throttled(request.login):
                return self.handler(request)
        except HTTPException as error:
            return problem_page(request, error.status_code)
        except Unavailable:
            raise
        except UserError as error:
            if self.method == "POST":
                return request.redirect(request.back, request.explain(error), is_problem=True)
            return problem_page(request, 400, request.explain(error))


def page(path: str, handler: Handler, who: Who, menu: str = "") -> GuardedRoute:
    """Answers GET, and so must change nothing. With `menu`, it is in the navigation of those it admits."""
    return GuardedRoute("GET", path, handler, who, menu)


def action(path: str, handler: Handler, who: Who, max_bytes: int = MAX_FORM_BYTES) -> GuardedRoute:
    """Answers a form that the macro `ui.form` made."""
    return GuardedRoute("POST", path, handler, who, max_bytes=max_bytes)


def _refuse(request: PageRequest) -> Response:
    if request.login is not None:
        return problem_page(request, 403)
    login_page = request.url("/login", next=None if request.back == "/" else request.back)
    if request.http.method != "POST":
        return request.redirect(login_page)
    return request.redirect(login_page, request.say("You are already logged out, so nothing was changed."))


def _is_from_our_form(request: PageRequest, who: Who) -> bool:
    """Logging in changes the token, but a second tap on the form that did it still sends the old one."""
    tokens = [request.csrf_token, request.cookies.get("login-form") if who is Who.PUBLIC else ""]
    sent = request.form.get("csrf", "").encode()
    return any(hmac.compare_digest(sent, token.encode()) for token in tokens if token)


@contextmanager
def throttled(login: str) -> Iterator[None]:
    """One account's changes are made one at a time, with pauses, so its script cannot keep the write lock."""
    with _account_locks[login]:
        start = time.monotonic()
        try:
            yield
        finally:
            time.sleep(min(2 * (time.monotonic() - start), MAX_PAUSE_SECONDS))


def problem_page(request: PageRequest, status: int, explanation: str = "") -> Response:
    title, usual = _PROBLEMS.get(status, _PROBLEMS[400])
    return request.render(
        "problem.html", status, title=request.say(title), text=explanation or request.say(usual)
    )
