"""Searching the history, and why one message in it got its verdict."""

from starlette.responses import Response

from spamguard.checks.preferences.headings import heading
from spamguard.console import mail
from spamguard.console.browsing import EARLIEST, LATEST, PAGE_ROWS, day_sought, whole_days
from spamguard.console.language import phrase
from spamguard.console.routing import NotFound, Who, action, page
from spamguard.console.visit import Visit
from spamguard.errors import UserError
from spamguard.history import MAX_FIELD_CHARACTERS, HistoryEntry
from spamguard.history.search import HistoryQuery, by_id, search
from spamguard.verdict import Action

_FILTERS = ("subject", "sender", "recipient", "id", "action", "since", "until")


def listing(visit: Visit) -> Response:
    typed = {name: visit.query.get(name, "").strip()[:MAX_FIELD_CHARACTERS] for name in _FILTERS}
    users, before = visit.pipeline.policies.users, visit.number("before") or None
    found = search(visit.connection, users, _query(visit, typed), PAGE_ROWS, before)
    return visit.render("history.html", page=found, typed=typed, actions=Action)


def show(visit: Visit) -> Response:
    entry = _entry(visit)
    message = heading(entry.author, entry.subject)
    return mail.render_message(
        visit,
        "history-message.html",
        message,
        entry=entry,
        held_id=mail.shelf_of(visit).id_of(entry),
        rating=mail.rating_of(visit, message),
    )


def rate(visit: Visit) -> Response:
    entry = _entry(visit)
    if not entry.author:
        raise UserError(visit.say("This message names no sender, so a rating could teach nothing."))
    return mail.rate(visit, heading(entry.author, entry.subject))


def _entry(visit: Visit) -> HistoryEntry:
    users = visit.pipeline.policies.users
    if entry := by_id(visit.connection, users, visit.number("id"), visit.user or ""):
        return entry
    raise NotFound


def _query(visit: Visit, typed: dict[str, str]) -> HistoryQuery:
    # The next hop's ids belong to other recipients' copies too, so a user cannot ask for them.
    is_message_id = "@" in typed["id"] or not visit.is_postmaster
    since, until = whole_days(day_sought(visit, "since", EARLIEST), day_sought(visit, "until", LATEST))
    return HistoryQuery(
        sender=typed["sender"],
        recipient=typed["recipient"],
        subject=typed["subject"],
        queue_id="" if is_message_id else typed["id"],
        message_id=typed["id"] if is_message_id else "",
        action=next((one for one in Action if one == typed["action"]), None),
        since=since,
        until=until,
        user=visit.user or "",
    )


ROUTES = [
    page("/history", listing, Who.LOGGED_IN, menu=phrase("History")),
    page("/history/{id}", show, Who.LOGGED_IN),
    action("/history/{id}/rating", rate, Who.USERS),
]
