"""Mail that is held back: looking at it, and releasing or deleting it."""

from functools import partial

from starlette.responses import Response

from spamguard.console import mail
from spamguard.console.browsing import PAGE_ROWS, leaf
from spamguard.console.language import phrase
from spamguard.console.overruling import may_release
from spamguard.console.routing import NotFound, Who, action, page
from spamguard.console.visit import Visit
from spamguard.daemon.health import route
from spamguard.db.database import Slice
from spamguard.errors import UserError
from spamguard.pipeline import feedback
from spamguard.quarantine import store
from spamguard.quarantine.pages import QuarantineView
from spamguard.quarantine.release import Courier
from spamguard.quarantine.store import Copy, Quarantine

MAX_HEADER_BYTES = 32 * 2**10  # Of what the postmaster is shown.

_TAKEN = phrase("A message is being released by somebody else. If it stays here, try again in 15 minutes.")


def listing(visit: Visit) -> Response:
    shelf, users = mail.shelf_of(visit), visit.pipeline.policies.users
    if sought := visit.query.get("user", "").strip() if visit.is_postmaster else "":
        if shelf.copies(sought):  # As from a reply to a digest.
            return visit.redirect(f"/quarantine/{sought}")
        shelf = QuarantineView(visit.connection, users.names(users.of(sought)))
    held = leaf(visit, lambda wanted: Slice(shelf.newest(wanted.limit, wanted.skip), shelf.count()))
    return visit.render("quarantine.html", leaf=held, user=sought, may_release=partial(may_release, visit))


def show(visit: Visit) -> Response:
    copies, raw = _held(visit)
    header = raw[:MAX_HEADER_BYTES].replace(b"\r\n", b"\n").partition(b"\n\n")[0]
    return mail.render_message(
        visit,
        "quarantine-message.html",
        visit.pipeline.read(raw),
        copies=copies,
        may_release=partial(may_release, visit),
        header=header.decode(errors="replace") if visit.is_postmaster else "",  # It names other recipients.
        rating=mail.rating_of(visit, raw),
    )


def rate(visit: Visit) -> Response:
    _, raw = _held(visit)
    return mail.rate(visit, raw)


def release(visit: Visit) -> Response:
    """It stops at the first failure, since a server that is away would make each of the rest wait."""
    released, problem = 0, ""
    for copy in _chosen(visit):
        if not may_release(visit, copy):
            problem = visit.say("Only the postmaster can release mail that a block or a rule holds back.")
            continue
        courier = Courier(route(visit.home, visit.settings), visit.connection)
        reply = feedback.release(visit.connection, visit.settings, courier, copy)
        if reply is None or not reply.ok:
            refusal = visit.say("The mail server did not take a message, so it stays: {reply}", reply=reply)
            problem = visit.say(_TAKEN) if reply is None else refusal
            break
        released += 1
    done = visit.say_count("{count} message was released.", "{count} messages were released.", released)
    return _answer(visit, done if released else "", problem)


def delete(visit: Visit) -> Response:
    copies = _chosen(visit)
    if "sure" not in visit.form:
        return visit.render("quarantine-delete.html", copies=copies, chosen=visit.form.getlist("copy"))
    deleted = len(store.delete(visit.settings, visit.connection, copies))
    done = visit.say_count("{count} message was deleted.", "{count} messages were deleted.", deleted)
    return _answer(visit, done if deleted else "", visit.say(_TAKEN) if deleted < len(copies) else "")


def _held(visit: Visit) -> tuple[list[Copy], bytes]:
    copies = mail.shelf_of(visit).copies(visit.path["id"])
    if not copies or (raw := Quarantine(visit.connection).text(copies[0].id)) is None:
        raise NotFound
    return copies, raw


def _chosen(visit: Visit) -> list[Copy]:
    """Each choice is an id and a recipient, or an id alone for all copies. A row's own button beats ticks."""
    choices = visit.form.getlist("only") or visit.form.getlist("copy")
    if not 0 < len(choices) <= PAGE_ROWS:
        raise UserError(visit.say("Tick from 1 to {most} messages first.", most=PAGE_ROWS))
    shelf = mail.shelf_of(visit)
    copies = {
        (copy.id, copy.to.recipient): copy
        for message_id, _, recipient in (choice.partition(" ") for choice in choices)
        for copy in shelf.copies(message_id)
        if recipient in ("", copy.to.recipient)
    }
    if not copies:
        raise NotFound
    return list(copies.values())


def _answer(visit: Visit, done: str, problem: str) -> Response:
    """Back to the page that held the form, unless that was the page of a message that has now gone."""
    folder, _, message_id = visit.back.partition("?")[0].rpartition("/")
    is_gone = folder == "/quarantine" and not mail.shelf_of(visit).copies(message_id)
    return visit.redirect(folder if is_gone else visit.back, f"{done} {problem}".strip(), bool(problem))


ROUTES = [
    page("/quarantine", listing, Who.LOGGED_IN, menu=phrase("Quarantine")),
    action("/quarantine/release", release, Who.LOGGED_IN),
    action("/quarantine/delete", delete, Who.LOGGED_IN),
    page("/quarantine/{id}", show, Who.LOGGED_IN),
    action("/quarantine/{id}/rating", rate, Who.LOGGED_IN),
]
