"""Logging in, by password or by link; logging out; and choosing a language."""

import logging
import math
from typing import NamedTuple

from starlette.responses import Response

from spamguard import logins
from spamguard.console import attempts, passwords
from spamguard.console.edge import client_of
from spamguard.console.language import CHINESE, ENGLISH
from spamguard.console.routing import Who, action, page
from spamguard.console.visit import Visit, own_path
from spamguard.db.database import writing
from spamguard.durations import DAY_SECONDS, HOUR_SECONDS
from spamguard.logins import POSTMASTER, TokenKind
from spamguard.settings import Settings
from spamguard.settings.users import Users, is_address_or_login

POSTMASTER_NAME = "postmaster"  # With a domain, it is a user like any other.
MAX_NAME_CHARACTERS = 256  # RFC 5321 section 4.5.3.1.3.
REMEMBERED_SECONDS = 180 * DAY_SECONDS  # A browser, and its language.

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
    user = users.of(login)
    return Account(login, users.of(f"{user}@{domain}") if domain and "@" not in user else user)


def show_form(visit: Visit) -> Response:
    return _form(visit) if visit.login is None else visit.redirect(own_path(visit.query.get("next", "")))


def log_in(visit: Visit) -> Response:
    client, password = client_of(visit.request, visit.settings.console), visit.form.get("password", "")
    wrong = visit.say("The name or the password is wrong.")
    account = account_named(visit.form.get("name", ""), visit.settings)
    if not account or len(password) > passwords.MAX_CHARACTERS:
        return _form(visit, 403, wrong)
    browser = visit.cookies.get("browser")
    is_known = logins.holder(visit.connection, TokenKind.BROWSER, browser) == account.user
    allowed = attempts.allowances(account.user, client, browser if is_known else None)
    if wait := logins.take_attempt(visit.connection, allowed, attempts.WINDOW_SECONDS):
        return _too_many(visit, wait)
    try:
        is_right = _is_right(visit, account, password, client)
    except passwords.NoAnswerError as error:
        log.error("console: cannot ask the IMAP server %s: %s", visit.settings.console.imap_server, error)
        return _form(
            visit, 503, visit.say("The mail server cannot check your password now. Try again later.")
        )
    if not is_right:
        log.warning("console: wrong password from %s", client)  # Not the name, which may be a password.
        return _form(visit, 403, wrong)
    logins.return_attempt(visit.connection, allowed)
    with writing(visit.connection):
        _begin_session(visit, account.user)
    return visit.redirect(own_path(visit.form.get("next", "")))


def show_link(visit: Visit) -> Response:
    """Link scanners come here too, so it only shows a button."""
    token = visit.query.get("token", "")
    user = logins.holder(visit.connection, TokenKind.LINK, token)
    return _spent(visit) if user is None else visit.render("link.html", token=token, user=user)


def use_link(visit: Visit) -> Response:
    token = visit.form.get("token", "")
    # Looked at first, so that strangers cannot take the write lock from mail.
    if logins.holder(visit.connection, TokenKind.LINK, token) is None:
        return _spent(visit)
    with writing(visit.connection):
        if (user := logins.revoke(visit.connection, TokenKind.LINK, token)) is None:
            return _spent(visit)
        _begin_session(visit, user)
    return visit.redirect("/" if user == POSTMASTER else "/quarantine")


def log_out(visit: Visit) -> Response:
    logins.revoke(visit.connection, TokenKind.SESSION, visit.secret)
    visit.use_secret(logins.new_token())
    return visit.redirect("/login", visit.say("You are logged out."))


def choose_language(visit: Visit) -> Response:
    visit.cookies.set(
        "language", CHINESE if visit.form.get("language") == CHINESE else ENGLISH, REMEMBERED_SECONDS
    )
    return visit.redirect(visit.back)


def _is_right(visit: Visit, account: Account, password: str, client: str) -> bool:
    if account.user != POSTMASTER:
        return passwords.imap_accepts(visit.settings.console, account.login, password, client)
    stored = logins.password_hash(visit.connection)
    return stored is not None and passwords.matches(stored, password)


def _begin_session(visit: Visit, user: str) -> None:
    """With new tokens: those that the browser came with may have been planted, or be another's."""
    connection, seconds = visit.connection, visit.settings.console.session_hours * HOUR_SECONDS
    logins.revoke(connection, TokenKind.SESSION, visit.secret)
    logins.revoke(connection, TokenKind.BROWSER, visit.cookies.get("browser"))
    visit.use_secret(logins.issue(connection, TokenKind.SESSION, user, seconds), seconds)
    visit.cookies.set(
        "browser", logins.issue(connection, TokenKind.BROWSER, user, REMEMBERED_SECONDS), REMEMBERED_SECONDS
    )
    log.info(
        "console: %s logged in from %s",
        user or POSTMASTER_NAME,
        client_of(visit.request, visit.settings.console),
    )


def _form(visit: Visit, status: int = 200, problem: str = "") -> Response:
    return visit.render(
        "login.html",
        status,
        problem=problem,
        name=visit.form.get("name", "")[:MAX_NAME_CHARACTERS],
        next=visit.form.get("next") or visit.query.get("next", ""),
        has_password=logins.password_hash(visit.connection) is not None,
    )


def _too_many(visit: Visit, seconds: float) -> Response:
    problem = visit.say_count(
        "Too many wrong passwords. Try again in {count} minute.",
        "Too many wrong passwords. Try again in {count} minutes.",
        math.ceil(seconds / 60),
    )
    response = _form(visit, 429, problem)
    response.headers["Retry-After"] = str(math.ceil(seconds))
    return response


def _spent(visit: Visit) -> Response:
    if visit.login is not None:  # As when they open the same digest again.
        return visit.redirect("/quarantine")
    return _form(visit, 410, visit.say("That link has expired or has been used."))


ROUTES = [
    page("/login", show_form, Who.PUBLIC),
    action("/login", log_in, Who.PUBLIC),
    page("/link", show_link, Who.PUBLIC),
    action("/link", use_link, Who.PUBLIC),
    action("/logout", log_out, Who.LOGGED_IN),
    action("/language", choose_language, Who.PUBLIC),
]
