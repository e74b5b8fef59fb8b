"""Mail that is held back: looking at it, and releasing or deleting it."""

from functools import partial

from starlette.responses import Response

from spamguard.console import mail
from spamguard.console.browsing import PAGE_ROWS, paged
from spamguard.console.language import phrase
from spamguard.console.overruling import may_release
from spamguard.console.request import PageRequest
from spamguard.console.routing import NotFound, Who, action, page
from spamguard.daemon.health import route
from spamguard.db.database import Slice
from spamguard.errors import UserError
from spamguard.pipeline import feedback
from spamguard.quarantine import store
from spamguard.quarantine.release import Courier
from spamguard.quarantine.store import Copy, Quarantine, QuarantineView

MAX_HEADER_BYTES = 32 * 2**10  # Of what the postmaster is shown.

_FORBIDDEN = phrase("Only the postmaster can release mail that a block or a rule holds back.")
_INFECTED = phrase("Mail with a virus cannot be released here.")
_TAKEN = phrase("A message is being released by somebody else. If it stays here, try again in 15 minutes.")


def listing(request: PageRequest) -> Response:
    view, users = mail.quarantine_of(request), request.pipeline.policies.users
    if sought := request.query.get("user", "").strip() if request.is_postmaster else "":
        if view.copies(sought):  # As from a reply to a digest.
            return request.redirect(f"/quarantine/{sought}")
        view = QuarantineView(request.connection, users.names(users.of(sought)))
    held = paged(request, lambda wanted: Slice(view.newest(wanted.limit, wanted.skip), view.count()))
    return request.render(
        "quarantine.html", paged=held, user=sought, may_release=partial(may_release, request)
    )


def show(request: PageRequest) -> Response:
    copies, raw = _held(request)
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
    return mail.rate(request, raw)


def release(request: PageRequest) -> Response:
    """It stops at the first failure, since a server that is away would make each of the rest wait."""
    released, problem = 0, ""
    for copy in _chosen(request):
        if not may_release(request, copy):
            problem = request.say(_INFECTED if copy.to.verdict.is_infected else _FORBIDDEN)
            continue
        courier = Courier(route(request.home, request.settings), request.connection)
        reply = feedback.release(request.connection, request.settings, courier, copy)
        if reply is None or not reply.ok:
            refusal = request.say("The mail server did not take a message, so it stays: {reply}", reply=reply)
            problem = request.say(_TAKEN) if reply is None else refusal
            break
        released += 1
    done = request.say_count("{count} message was released.", "{count} messages were released.", released)
    return _answer(request, done if released else "", problem)


def delete(request: PageRequest) -> Response:
    copies = _chosen(request)
    if "sure" not in request.form:
        return request.render("quarantine-delete.html", copies=copies, chosen=request.form.getlist("copy"))
    deleted = len(store.delete(request.settings, request.connection, copies))
    done = request.say_count("{count} message was deleted.", "{count} messages were deleted.", deleted)
    return _answer(request, done if deleted else "", request.say(_TAKEN) if deleted < len(copies) else "")


def _held(request: PageRequest) -> tuple[list[Copy], bytes]:
    copies = mail.quarantine_of(request).copies(request.path["id"])
    if not copies or (raw := Quarantine(request.connection).text(copies[0].id)) is None:
        raise NotFound
    return copies, raw


def _chosen(request: PageRequest) -> list[Copy]:
    """Each choice is an id and a recipient, or an id alone for all copies. A row's own button beats ticks."""
    choices = request.form.getlist("only") or request.form.getlist("copy")
    if not 0 < len(choices) <= PAGE_ROWS:
        raise UserError(request.say("Tick from 1 to {most} messages first.", most=PAGE_ROWS))
    view = mail.quarantine_of(request)
    copies = {
        (copy.id, copy.to.recipient): copy
        for message_id, _, recipient in (choice.partition(" ") for choice in choices)
        for copy in view.copies(message_id)
        if recipient in ("", copy.to.recipient)
    }
    if not copies:
        raise NotFound
    return list(copies.values())


def _answer(request: PageRequest, done: str, problem: str) -> Response:
    """Back to the page that held the form, unless that was the page of a message that has now gone."""
    folder, _, message_id = request.back.partition("?")[0].rpartition("/")
    is_gone = folder == "/quarantine" and not mail.quarantine_of(request).copies(message_id)
    return request.redirect(folder if is_gone else request.back, f"{done} {problem}".strip(), bool(problem))


ROUTES = [
    page("/quarantine", listing, Who.LOGGED_IN, menu=phrase("Quarantine")),
    action("/quarantine/release", release, Who.LOGGED_IN),
    action("/quarantine/delete", delete, Who.LOGGED_IN),
    page("/quarantine/{id}", show, Who.LOGGED_IN),
    action("/quarantine/{id}/rating", rate, Who.LOGGED_IN),
]
