"""Logging in, by password or by link; logging out; and choosing a language."""

import logging
import math
from typing import NamedTuple

from starlette.responses import Response

from spamguard import languages, logins
from spamguard.console import passwords
from spamguard.console.request import REMEMBERED_SECONDS, PageRequest, own_path
from spamguard.console.routing import Who, action, page
from spamguard.db.database import writing
from spamguard.durations import HOUR_SECONDS
from spamguard.logins import POSTMASTER, TokenKind
from spamguard.settings import Settings
from spamguard.settings.users import Users, is_address_or_login

POSTMASTER_NAME = "postmaster"  # With a domain, it is a user like any other.
MAX_NAME_CHARACTERS = 256  # RFC 5321 section 4.5.3.1.3.
REPEAT_SECONDS = 120  # In which a form that has logged somebody in may be sent again.

log = logging.getLogger("spamguard")


class Account(NamedTuple):
    login: str  # What the IMAP server is asked about.
    user: str  # Whom that login stands for.


def account_named(typed: str, settings: Settings) -> Account | None:
    """Case and +tags are folded before the IMAP server is asked, and not after.

    So where `ann+x` or `Ann` is an account of its own, its password does not open Ann's mail.
    """
    if len(typed) > MAX_NAME_CHARACTERS:
        return None
    login = Users({}).of(typed.strip())
    if login == POSTMASTER_NAME:
        return Account(login, POSTMASTER)
    if not (is_address_or_login(login) and login.isprintable()) or '"' in login:  # Quotes would fold again.
        return None
    users, domain = Users(settings.aliases), settings.console.login_domain
    user = Users(dict(settings.aliases)).of(login)  # So that `login_domain` comes before `myorigin`.
    return Account(login, users.of_login(f"{user}@{domain}" if domain and "@" not in user else user))


def show_form(request: PageRequest) -> Response:
    if request.login is None:
        return _form(request)
    return request.redirect(own_path(request.query.get("next", "")))


def log_in(request: PageRequest) -> Response:
    client, password = request.client, request.form.get("password", "")
    wrong = request.say("The name or the password is wrong.")
    account = account_named(request.form.get("name", ""), request.settings)
    if not account or len(password) > passwords.MAX_CHARACTERS:
        return _form(request, 403, wrong)
    browser = request.cookies.get("browser")
    is_known = logins.holder(request.connection, TokenKind.BROWSER, browser) == account.user
    allowed = passwords.allowances(account.user, client, browser if is_known else None)
    if wait := logins.take_attempt(request.connection, allowed, passwords.WINDOW_SECONDS):
        return _too_many(request, wait)
    try:
        is_right = _is_right(request, account, password, client)
    except passwords.NoAnswerError as error:
        log.error("console: cannot ask the IMAP server %s: %s", request.settings.console.imap_server, error)
        return _form(
            request, 503, request.say("The mail server cannot check your password now. Try again later.")
        )
    if not is_right:
        log.warning("console: wrong password from %s", client)  # Not the name, which may be a password.
        return _form(request, 403, wrong)
    logins.return_attempt(request.connection, allowed)
    with writing(request.connection):
        _begin_session(request, account.user)
    landing = own_path(request.form.get("next", ""))
    return _already_in(request, landing) if request.login == account.user else request.redirect(landing)


def show_link(request: PageRequest) -> Response:
    """Link scanners come here too, so it only shows a button."""
    token = request.query.get("token", "")
    user = _link_holder(request, token)
    return _spent(request) if user is None else request.render("link.html", token=token, user=user)


def use_link(request: PageRequest) -> Response:
    """At a second tap, a browser drops the answer to the first, and the session in it. So it gets another."""
    connection, token = request.connection, request.form.get("token", "")
    # Before the write lock, which strangers must not take from mail.
    if _link_holder(request, token) is None:
        return _spent(request)
    with writing(connection):
        if (user := _link_holder(request, token)) is None:
            return _spent(request)
        is_first = logins.revoke(connection, TokenKind.LINK, token) is not None
        if is_first:
            logins.issue(connection, TokenKind.USED_LINK, user, REPEAT_SECONDS, _in_browser(request, token))
        _begin_session(request, user)
    return request.redirect(_landing(user)) if is_first else _already_in(request, _landing(user))


def log_out(request: PageRequest) -> Response:
    logins.revoke_all(request.connection, TokenKind.USED_LINK, request.user or POSTMASTER)
    logins.revoke(request.connection, TokenKind.SESSION, request.secret)
    request.use_secret(logins.new_token())
    return request.redirect("/login", request.say("You are logged out."))


def choose_language(request: PageRequest) -> Response:
    request.use_language(request.form.get("language", ""), request.login)
    return request.redirect(request.back)


def _link_holder(request: PageRequest, token: str) -> str | None:
    if (user := logins.holder(request.connection, TokenKind.LINK, token)) is not None:
        return user
    return logins.holder(request.connection, TokenKind.USED_LINK, _in_browser(request, token))


def _in_browser(request: PageRequest, token: str) -> str:
    """A link's token together with the browser's secret, which is never in a URL or a page."""
    return f"{token} {request.secret}"


def _is_right(request: PageRequest, account: Account, password: str, client: str) -> bool:
    if account.user != POSTMASTER:
        return passwords.imap_accepts(request.settings.console, account.login, password, client)
    stored = logins.password_hash(request.connection)
    return stored is not None and passwords.matches(stored, password)


def _begin_session(request: PageRequest, user: str) -> None:
    """With new tokens: those that the browser came with may have been planted, or be another's."""
    connection, seconds = request.connection, request.settings.console.session_hours * HOUR_SECONDS
    logins.revoke(connection, TokenKind.SESSION, request.secret)
    logins.revoke(connection, TokenKind.BROWSER, request.cookies.get("browser"))
    request.cookies.set("login-form", request.csrf_token, REPEAT_SECONDS)
    request.use_secret(logins.issue(connection, TokenKind.SESSION, user, seconds), seconds)
    request.cookies.set(
        "browser", logins.issue(connection, TokenKind.BROWSER, user, REMEMBERED_SECONDS), REMEMBERED_SECONDS
    )
    if user != POSTMASTER:
        _settle_language(request, user)
    log.info("console: %s logged in from %s", user or POSTMASTER_NAME, request.client)


def _settle_language(request: PageRequest, user: str) -> None:
    """The button's choice in this browser, else in another. A browser that asks for Chinese chooses too."""
    stored = None if request.has_chosen_language else languages.chosen_by(request.connection, user)
    if stored:
        request.use_language(stored, user)
    elif request.has_chosen_language or request.language.code == languages.CHINESE:
        languages.choose(request.connection, user, request.language.code)


def _form(request: PageRequest, status: int = 200, problem: str = "") -> Response:
    return request.render(
        "login.html",
        status,
        problem=problem,
        name=request.form.get("name", "")[:MAX_NAME_CHARACTERS],
        next=request.form.get("next") or request.query.get("next", ""),
        has_password=logins.password_hash(request.connection) is not None,
    )


def _too_many(request: PageRequest, seconds: float) -> Response:
    problem = request.say_count(
        "Too many wrong passwords. Try again in {count} minute.",
        "Too many wrong passwords. Try again in {count} minutes.",
        math.ceil(seconds / 60),
    )
    response = _form(request, 429, problem)
    response.headers["Retry-After"] = str(math.ceil(seconds))
    return response


def _landing(user: str) -> str:
    """Where a link leads."""
    return "/" if user == POSTMASTER else "/quarantine"


def _already_in(request: PageRequest, url: str) -> Response:
    return request.redirect(url, request.say("You are already logged in."))


def _spent(request: PageRequest) -> Response:
    if request.login is not None:  # As when they open the same digest again.
        return _already_in(request, _landing(request.login))
    return _form(request, 410, request.say("That link has expired or has been used."))


ROUTES = [
    page("/login", show_form, Who.PUBLIC),
    action("/login", log_in, Who.PUBLIC),
    page("/link", show_link, Who.PUBLIC),
    action("/link", use_link, Who.PUBLIC),
    action("/logout", log_out, Who.LOGGED_IN),
    action("/language", choose_language, Who.PUBLIC),
]
