"""Searching the history, and what became of one message in it, and why."""

from starlette.responses import Response

from spamguard.checks.preferences.terms import heading
from spamguard.console import mail
from spamguard.console.browsing import EARLIEST, LATEST, PAGE_ROWS, day_sought, whole_days
from spamguard.console.language import phrase
from spamguard.console.outcomes import Wording
from spamguard.console.request import PageRequest
from spamguard.console.routing import NotFound, Who, action, page
from spamguard.errors import UserError
from spamguard.history.entries import HistoryEntry, State
from spamguard.history.rows import MAX_FIELD_CHARACTERS
from spamguard.history.search import HistoryQuery, by_id, search
from spamguard.verdict import GTUBE, Action

MAX_ROWS_PER_MESSAGE = 20  # In the list. The message's own page has all its recipients.

_FILTERS = ("q", "subject", "sender", "recipient", "login", "id", "state", "action", "since", "until")


def listing(request: PageRequest) -> Response:
    typed = {name: request.query.get(name, "").strip()[:MAX_FIELD_CHARACTERS] for name in _FILTERS}
    users, before = request.pipeline.policies.users, request.number("before") or None
    found = search(request.connection, users, _query(request, typed), PAGE_ROWS, before)
    return request.render(
        "history.html",
        page=found,
        typed=typed,
        actions=Action,
        states=State,
        wording=Wording(request.language),
        most_rows=MAX_ROWS_PER_MESSAGE,
    )


def show(request: PageRequest) -> Response:
    entry = _entry(request)
    message = heading(entry.author, entry.subject)
    held_id = next((to.copy_id for to in entry.recipients if to.state is State.HELD), None)
    return mail.render_message(
        request,
        "history-message.html",
        message,
        entry=entry,
        # The one whose row was clicked comes first.
        recipients=sorted(entry.recipients, key=lambda to: to.address != request.query.get("for")),
        wording=Wording(request.language),
        held_id=held_id if held_id and mail.quarantine_of(request).copies(held_id) else None,
        rating=mail.rating_of(request, message),
    )


def rate(request: PageRequest) -> Response:
    entry = _entry(request)
    if not entry.author:
        raise UserError(request.say("This message names no sender, so a rating could teach nothing."))
    is_test = any(finding.name == GTUBE for to in entry.recipients for finding in to.findings)
    return mail.rate(request, heading(entry.author, entry.subject), is_test)


def _entry(request: PageRequest) -> HistoryEntry:
    users = request.pipeline.policies.users
    if entry := by_id(request.connection, users, request.number("id"), request.user or ""):
        return entry
    raise NotFound


def _query(request: PageRequest, typed: dict[str, str]) -> HistoryQuery:
    # The next hop's ids belong to other recipients' copies too, so a user cannot ask for them.
    is_message_id = "@" in typed["id"] or not request.is_postmaster
    since, until = whole_days(day_sought(request, "since", EARLIEST), day_sought(request, "until", LATEST))
    return HistoryQuery(
        sender=typed["sender"],
        recipient=typed["recipient"],
        subject=typed["subject"],
        anywhere=typed["q"],
        queue_id="" if is_message_id else typed["id"],
        message_id=typed["id"] if is_message_id else "",
        login=typed["login"] if request.is_postmaster else "",
        action=next((one for one in Action if one == typed["action"]), None),
        state=next((one for one in State if one == typed["state"]), None),
        since=since,
        until=until,
        user=request.user or "",
    )


ROUTES = [
    page("/history", listing, Who.LOGGED_IN, menu=phrase("History")),
    page("/history/{id}", show, Who.LOGGED_IN),
    action("/history/{id}/rating", rate, Who.USERS),
]
