"""Mail that is held back: finding it, looking at it, and releasing or deleting it."""

import time
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from spamguard.console import mail
from spamguard.console.browsing import MAX_SEARCH_CHARACTERS, PAGE_ROWS, paged
from spamguard.console.language import phrase
from spamguard.console.overruling import may_release
from spamguard.console.request import Fields, PageRequest
from spamguard.console.routing import NotFound, Who, action, page
from spamguard.daemon.health import route
from spamguard.db.paging import Search, Slice
from spamguard.errors import UserError
from spamguard.pipeline import feedback
from spamguard.quarantine import store
from spamguard.quarantine.release import Courier
from spamguard.quarantine.search import matching
from spamguard.quarantine.store import Copy, Disposal, Quarantine, QuarantineView, Receipt

MAX_HEADER_BYTES = 32 * 2**10  # Of what the postmaster is shown.
RELEASING_SECONDS = 20  # For the slowest mailbox, and again for all others. Proxies often give up at 60.

_FORBIDDEN = phrase("Only the postmaster can release mail that a block or a rule holds back.")
_INFECTED = phrase("Mail with a virus cannot be released here.")
_TAKEN = phrase("It is already being released by somebody else. If it stays here, try again in 15 minutes.")


class Filters(NamedTuple):
    """What was typed into the search."""

    sender: str
    subject: str
    user: str  # Only the postmaster's form has it.


@dataclass
class Progress:
    """What came of a press of Release or Delete."""

    wanted: Disposal
    receipts: list[Receipt]  # Of those that had gone already.
    done: int = 0
    failed: list[tuple[Copy, str]] = field(default_factory=list)
    untried: int = 0

    def note_missed(self, request: PageRequest, copy: Copy) -> None:
        """Somebody else came first."""
        if receipt := Quarantine(request.connection).receipt_for(copy):
            self.receipts.append(receipt)
        else:
            self.failed.append((copy, request.say(_TAKEN)))


def listing(request: PageRequest) -> Response:
    filters, everything = _filters(request, request.query), mail.quarantine_of(request)
    if filters.user and (everything.copies(filters.user) or everything.receipts(filters.user)):
        return request.redirect(f"/quarantine/{filters.user}")  # An ID, as from a reply to a digest.
    view = _view(request, filters)
    until = max((copy.held_at for copy in view.newest(1, 0)), default=0.0)

    def find(wanted: Search) -> Slice[Copy]:
        if filters.sender or filters.subject:
            keys, total = wanted.cut(matching(view, filters.sender, filters.subject))
            return Slice(Quarantine(request.connection).fetch(keys), total)
        return Slice(view.newest(wanted.limit, wanted.skip), view.count())

    return request.render(
        "quarantine.html",
        paged=paged(request, find),
        filters=filters,
        until=until,
        may_release=partial(may_release, request),
    )


def show(request: PageRequest) -> Response:
    copies, raw = _held(request)
    if raw is None:
        return _gone(request)
    header = raw[:MAX_HEADER_BYTES].replace(b"\r\n", b"\n").partition(b"\n\n")[0]
    return mail.render_message(
        request,
        "quarantine-message.html",
        request.pipeline.read(raw),
        copies=copies,
        may_release=partial(may_release, request),
        header=header.decode(errors="replace") if request.is_postmaster else "",  # It names other recipients.
        rating=mail.rating_of(request, raw),
    )


def rate(request: PageRequest) -> Response:
    _, raw = _held(request)
    return _gone(request) if raw is None else mail.rate(request, raw)


def release(request: PageRequest) -> Response:
    copies, receipts = _chosen(request)
    if copies and _is_for_all_matching(request) and "sure" not in request.form:
        return _ask(request, Disposal.RELEASED, copies)
    progress = Progress(Disposal.RELEASED, receipts)
    spent: dict[str, float] = {}  # By mailbox, so that one that hangs holds up no other.
    for copy in copies:
        own, start = spent.get(copy.to.recipient, 0.0), time.monotonic()
        if max(own, sum(spent.values()) - max(spent.values(), default=0)) > RELEASING_SECONDS:
            progress.untried += 1
        else:
            _release(request, copy, progress)
            spent[copy.to.recipient] = own + time.monotonic() - start
    return _answer(request, progress)


def delete(request: PageRequest) -> Response:
    copies, receipts = _chosen(request)
    if copies and "sure" not in request.form:
        return _ask(request, Disposal.DELETED, copies)
    deleted = set(map(_choice, store.delete(request.connection, request.settings, copies)))
    progress = Progress(Disposal.DELETED, receipts, len(deleted))
    for copy in copies:
        if _choice(copy) not in deleted:
            progress.note_missed(request, copy)
    return _answer(request, progress)


def _release(request: PageRequest, copy: Copy, progress: Progress) -> None:
    if not may_release(request, copy):
        progress.failed.append((copy, request.say(_INFECTED if copy.to.verdict.is_infected else _FORBIDDEN)))
        return
    courier = Courier(route(request.home, request.settings), request.connection)
    reply = feedback.release(request.connection, request.settings, courier, copy)
    if reply is None:
        progress.note_missed(request, copy)
    elif reply.ok:
        progress.done += 1
    else:
        answer = request.language.translate(str(reply))
        progress.failed.append((copy, request.say("The mail server did not take it: {reply}", reply=answer)))


def _filters(request: PageRequest, fields: Fields) -> Filters:
    typed = Filters(*(fields.get(name, "").strip()[:MAX_SEARCH_CHARACTERS] for name in Filters._fields))
    return typed if request.is_postmaster else typed._replace(user="")


def _view(request: PageRequest, filters: Filters) -> QuarantineView:
    if not filters.user:
        return mail.quarantine_of(request)
    users = request.pipeline.policies.users
    return QuarantineView(request.connection, users.names(users.of(filters.user)))


def _held(request: PageRequest) -> tuple[list[Copy], bytes | None]:
    copies = mail.quarantine_of(request).copies(request.path["id"])
    return copies, Quarantine(request.connection).text(copies[0].id) if copies else None


def _gone(request: PageRequest) -> Response:
    if not (receipts := mail.quarantine_of(request).receipts(request.path["id"])):
        raise NotFound
    return request.redirect("/quarantine", _already(request, receipts))


def _choice(copy: Copy) -> str:
    return f"{copy.id} {copy.to.recipient}"


def _is_for_all_matching(request: PageRequest) -> bool:
    return "matching" in request.form and "only" not in request.form


def _chosen(request: PageRequest) -> tuple[list[Copy], list[Receipt]]:
    """Each choice is an id and a recipient, or an id alone for all copies. A row's own button beats ticks."""
    if _is_for_all_matching(request):
        return _all_matching(request), []
    form, view = request.form, mail.quarantine_of(request)
    choices = form.getlist("only") or form.getlist("shown" if "whole_page" in form else "copy")
    if not 0 < len(choices) <= PAGE_ROWS:
        raise UserError(request.say("Tick from 1 to {most} messages first.", most=PAGE_ROWS))
    copies: dict[str, Copy] = {}
    receipts: set[Receipt] = set()
    for message_id, _, to in (choice.partition(" ") for choice in choices):
        if held := [copy for copy in view.copies(message_id) if to in ("", copy.to.recipient)]:
            copies |= {_choice(copy): copy for copy in held}
        else:
            receipts |= {one for one in view.receipts(message_id) if to in ("", one.recipient)}
    if not (copies or receipts):
        raise NotFound
    return list(copies.values()), list(receipts)


def _all_matching(request: PageRequest) -> list[Copy]:
    """As of when the page was shown: nothing that has arrived since."""
    try:
        until = float(request.form.get("until", ""))
    except ValueError:
        raise HTTPException(400) from None
    filters = _filters(request, request.form)
    found = matching(_view(request, filters), filters.sender, filters.subject)
    keys = [key for key in found if key.held_at <= until]
    if len(keys) > request.number("matching"):  # From a machine whose clock is behind, or a restore.
        raise UserError(request.say("More mail matches than was shown, so nothing was changed. Look again."))
    return Quarantine(request.connection).fetch(keys)


def _ask(request: PageRequest, wanted: Disposal, copies: list[Copy]) -> Response:
    return request.render(
        "quarantine-confirm.html",
        is_release=wanted is Disposal.RELEASED,
        copies=copies[:PAGE_ROWS],
        total=len(copies),
    )


def _already(request: PageRequest, receipts: list[Receipt]) -> str:
    released = sum(one.disposal is Disposal.RELEASED for one in receipts)
    deleted = len(receipts) - released
    of_released = request.say_count(
        "{count} message was already released.", "{count} messages were already released.", released
    )
    of_deleted = request.say_count(
        "{count} message was already deleted.", "{count} messages were already deleted.", deleted
    )
    return f"{of_released if released else ''} {of_deleted if deleted else ''}".strip()


def _summary(request: PageRequest, progress: Progress) -> str:
    if progress.wanted is Disposal.RELEASED:
        done = request.say_count(
            "{count} message was released.", "{count} messages were released.", progress.done
        )
    else:
        done = request.say_count(
            "{count} message was deleted.", "{count} messages were deleted.", progress.done
        )
    return f"{done if progress.done else ''} {_already(request, progress.receipts)}".strip()


def _answer(request: PageRequest, progress: Progress) -> Response:
    """Back to the page that held the form, unless that was the page of a message that has now gone."""
    folder, _, message_id = request.back.partition("?")[0].rpartition("/")
    is_gone = folder == "/quarantine" and not mail.quarantine_of(request).copies(message_id)
    back, summary = folder if is_gone else request.back, _summary(request, progress)
    if progress.failed or progress.untried:  # More than a notice could name.
        return request.render(
            "quarantine-left.html", progress=progress, summary=summary, back=back, most=PAGE_ROWS
        )
    return request.redirect(
        back,
        summary or request.say("All of those messages were already released or deleted."),
        is_problem=any(one.disposal is not progress.wanted for one in progress.receipts),
    )


ROUTES = [
    page("/quarantine", listing, Who.LOGGED_IN, menu=phrase("Quarantine")),
    action("/quarantine/release", release, Who.LOGGED_IN),
    action("/quarantine/delete", delete, Who.LOGGED_IN),
    page("/quarantine/{id}", show, Who.LOGGED_IN),
    action("/quarantine/{id}/rating", rate, Who.LOGGED_IN),
]
