"""Trying a pasted or uploaded message. Nothing is sent, looked up in DNS or, unless it is rated, kept."""

import base64
from codecs import BOM_UTF8

from starlette.exceptions import HTTPException
from starlette.responses import Response

from spamguard.console import mail
from spamguard.console.language import phrase
from spamguard.console.request import MAX_FORM_BYTES, PageRequest
from spamguard.console.routing import Who, action, page
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.message.edit import split_separator
from spamguard.pipeline import Pipeline

MAX_MEGABYTES = 10  # What Postfix takes by default.
MAX_MESSAGE_BYTES = MAX_MEGABYTES * 2**20

_MAX_FORM_BYTES = MAX_MESSAGE_BYTES * 4 // 3 + MAX_FORM_BYTES  # It comes back in base64 to be rated.


def ask(request: PageRequest) -> Response:
    return request.render("trial.html", max_megabytes=MAX_MEGABYTES)


def judge(request: PageRequest) -> Response:
    given = request.uploads.get("file") or request.form.get("text", "").encode()
    _, raw = split_separator(given.removeprefix(BOM_UTF8).lstrip())
    recipient = request.user or request.form.get("recipient", "").strip()
    # One of its own, since the console's may ask DNS and is shared between threads.
    pipeline = Pipeline(request.settings, request.pipeline.model, request.pipeline.stored)
    (verdict,) = pipeline.scan(Envelope(recipients=(recipient,) if recipient else ()), _checked(request, raw))
    return mail.render_message(
        request,
        "trial-message.html",
        pipeline.read(raw),
        verdict=verdict,
        recipient=recipient,
        rating=mail.rating_of(request, raw),
        encoded=base64.b64encode(raw).decode(),
    )


def rate(request: PageRequest) -> Response:
    try:
        raw = base64.b64decode(request.form.get("message", ""), validate=True)
    except ValueError:
        raise HTTPException(400) from None
    return mail.rate(request, _checked(request, raw))


def _checked(request: PageRequest, raw: bytes) -> bytes:
    if len(raw) > MAX_MESSAGE_BYTES:
        raise HTTPException(413)
    if not raw:
        raise UserError(request.say("Paste a message, or choose a file."))
    return raw


ROUTES = [
    page("/trial", ask, Who.LOGGED_IN, menu=phrase("Try a message")),
    action("/trial", judge, Who.LOGGED_IN, _MAX_FORM_BYTES),
    action("/trial/rating", rate, Who.LOGGED_IN, _MAX_FORM_BYTES),
]
