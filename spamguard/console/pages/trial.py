"""Trying a pasted or uploaded message. Nothing is sent, looked up in DNS or, unless it is rated, kept."""

import base64
from codecs import BOM_UTF8

from starlette.exceptions import HTTPException
from starlette.responses import Response

from spamguard.console import mail
from spamguard.console.forms import MAX_FORM_BYTES
from spamguard.console.language import phrase
from spamguard.console.routing import Who, action, page
from spamguard.console.visit import Visit
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.message.edit import split_separator
from spamguard.pipeline import Pipeline

MAX_MEGABYTES = 10  # What Postfix takes by default.
MAX_MESSAGE_BYTES = MAX_MEGABYTES * 2**20

_MAX_FORM_BYTES = MAX_MESSAGE_BYTES * 4 // 3 + MAX_FORM_BYTES  # It comes back in base64 to be rated.


def ask(visit: Visit) -> Response:
    return visit.render("trial.html", max_megabytes=MAX_MEGABYTES)


def judge(visit: Visit) -> Response:
    given = visit.uploads.get("file") or visit.form.get("text", "").encode()
    _, raw = split_separator(given.removeprefix(BOM_UTF8).lstrip())
    recipient = visit.user or visit.form.get("recipient", "").strip()
    # One of its own, since the console's may ask DNS and is shared between threads.
    pipeline = Pipeline(visit.settings, visit.pipeline.model, visit.pipeline.stored)
    (verdict,) = pipeline.scan(Envelope(recipients=(recipient,) if recipient else ()), _checked(visit, raw))
    return mail.render_message(
        visit,
        "trial-message.html",
        pipeline.read(raw),
        verdict=verdict,
        recipient=recipient,
        rating=mail.rating_of(visit, raw),
        encoded=base64.b64encode(raw).decode(),
    )


def rate(visit: Visit) -> Response:
    try:
        raw = base64.b64decode(visit.form.get("message", ""), validate=True)
    except ValueError:
        raise HTTPException(400) from None
    return mail.rate(visit, _checked(visit, raw))


def _checked(visit: Visit, raw: bytes) -> bytes:
    if len(raw) > MAX_MESSAGE_BYTES:
        raise HTTPException(413)
    if not raw:
        raise UserError(visit.say("Paste a message, or choose a file."))
    return raw


ROUTES = [
    page("/trial", ask, Who.LOGGED_IN, menu=phrase("Try a message")),
    action("/trial", judge, Who.LOGGED_IN, _MAX_FORM_BYTES),
    action("/trial/rating", rate, Who.LOGGED_IN, _MAX_FORM_BYTES),
]
