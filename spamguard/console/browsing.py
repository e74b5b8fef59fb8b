"""What pages with tables share: a search, numbered pages, and typed dates and owners."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from starlette.responses import Response

from spamguard.checks.lists.typed import readable
from spamguard.console.request import MAX_NOTICE_CHARACTERS, Fields, PageRequest
from spamguard.console.routing import Handler
from spamguard.db.connection import Unavailable
from spamguard.db.paging import Search, Slice
from spamguard.errors import UserError
from spamguard.settings import owners
from spamguard.settings.owners import owner_typed

PAGE_ROWS = 50
MAX_PAGES = 10**6  # Keeps the offset within a database's integer.
MAX_SEARCH_CHARACTERS = 200
EARLIEST, LATEST = date(1971, 1, 1), date(2999, 12, 31)  # Well within what every system's clock can convert.

T = TypeVar("T")


class Paged(NamedTuple, Generic[T]):
    """One page of what was found, with what the macro `ui.paging` shows of it."""

    items: list[T]
    total: int
    previous: str | None
    next: str | None
    summary: str


def paged(request: PageRequest, find: Callable[[Search], Slice[T]], key: str = "page") -> Paged[T]:
    """What the query's `owner`, `q` and `page` ask for. A user gets only their own, whatever they ask."""
    number = max(1, min(request.number(key), MAX_PAGES))
    wanted = Search(_owner_sought(request), sought(request), (number - 1) * PAGE_ROWS, PAGE_ROWS)
    items, total = find(wanted)
    if total and not items:  # As after removing all that the last page held.
        number = math.ceil(total / PAGE_ROWS)
        items, total = find(wanted := wanted._replace(skip=(number - 1) * PAGE_ROWS))
    first, last = wanted.skip + 1, wanted.skip + len(items)
    return Paged(
        items,
        total,
        request.url(**{key: number - 1}) if number > 1 else None,
        request.url(**{key: number + 1}) if last < total else None,
        request.say("{first:,}–{last:,} of {total:,}", first=first, last=last, total=total),
    )


def sought(request: PageRequest) -> str:
    return request.query.get("q", "").strip()[:MAX_SEARCH_CHARACTERS]


def day_sought(request: PageRequest, name: str, default: date) -> date:
    if not (typed := request.query.get(name, "").strip()):
        return default
    with suppress(ValueError):
        return max(EARLIEST, min(date.fromisoformat(typed), LATEST))
    raise UserError(request.say("Write a date like 2027-01-31."))


def whole_days(first: date, last: date) -> tuple[float, float]:
    """From the local midnight that begins the one to that which ends the other."""
    since, until = (datetime.combine(day, time()).timestamp() for day in (first, last + timedelta(1)))
    return since, until


def owner_to_add_for(request: PageRequest) -> str:
    if request.user is not None:
        return owners.of_user(request.user)
    return owner_typed(request.settings, request.form.get("owner", ""), "Owner")


def stored_owner(request: PageRequest, sent: str) -> str:
    """Of a row, just as it is stored: its group may have left the settings since."""
    return (sent or owners.SITE) if request.user is None else owners.of_user(request.user)


def keeping_input(show: Handler, change: Callable[[PageRequest], list[str]]) -> Handler:
    """An action that says what it did. After a refusal its page is shown with the form as it was sent."""

    def respond(request: PageRequest) -> Response:
        try:
            said = " ".join(change(request))
        except Unavailable:
            raise
        except UserError as error:
            return request.show_again(show, request.explain(error), is_problem=True)
        path, _, query = request.back.partition("?")
        done = request.url(path, **dict(parse_qsl(query)) | {"edit": None, "of": None})
        if len(said) <= MAX_NOTICE_CHARACTERS:
            return request.redirect(done, said)
        request.form = Fields(back=done)
        return request.show_again(show, said)

    return respond


def removed(request: PageRequest, what: str, owner: str) -> str:
    return request.say("Removed for {owner}: {what}.", what=what, owner=owner_named(request, owner))


def owner_named(request: PageRequest, owner: str) -> str:
    return readable(owner.partition(":")[2]) or request.say("the whole site")


def _owner_sought(request: PageRequest) -> str | None:
    if request.user is not None:
        return owners.of_user(request.user)
    typed = request.query.get("owner", "").strip()
    try:
        return owner_typed(request.settings, typed, "Owner") if typed else None
    except UserError:
        return typed  # It finds nothing, unless it was an owner once.
