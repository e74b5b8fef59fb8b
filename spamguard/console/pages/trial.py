"""Trying a pasted or uploaded message. Nothing is sent, looked up in DNS or, unless it is rated, kept.

So the result's page carries the message and its verdict, and sends them back with a rating or a language.
"""

import base64
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE

import msgspec
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.responses import Response

from spamguard.console import mail
from spamguard.console.language import phrase
from spamguard.console.request import MAX_FORM_BYTES, PageRequest
from spamguard.console.routing import Who, action, page
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.mailboxes.formats import has_header, is_binary
from spamguard.message import charsets
from spamguard.message.edit import split_separator
from spamguard.pipeline import Pipeline
from spamguard.verdict import Summary, Verdict

MAX_MEGABYTES = 10  # What Postfix takes by default.
MAX_MESSAGE_BYTES = MAX_MEGABYTES * 2**20

_MAX_FORM_BYTES = MAX_MESSAGE_BYTES * 4 // 3 + MAX_FORM_BYTES  # It comes back in base64.

# "URGENT: ..." has the form of a field, and so has "Date: Friday". Pasted source begins with a field of
# mail, nearly all of which have a hyphen, and comes to one that says who sent it or what it is.
_SOURCE = re.compile(
    rb"(?=(?:\w+-[\w-]+|Received|From|Sender|To|Cc|Bcc|Subject|Date|References) ?:)"
    rb"(?:(?:[!-9;-~]+ ?:|[ \t]).*\n){0,1000}?(?:Received|From|Subject|Message-ID|Content-Type) ?:",
    re.IGNORECASE,
)
_EMPTY_HEADER = b"Subject:\r\n\r\n"  # A blank line alone would be passed over.

_NOTHING = phrase("Paste a message, or choose a file.")


def ask(request: PageRequest, problem: str = "") -> Response:
    return request.render("trial.html", max_megabytes=MAX_MEGABYTES, problem=problem)


def judge(request: PageRequest) -> Response:
    try:
        if "file" in request.uploads:
            raw = _uploaded(request)
        else:
            raw = _pasted(request, request.form.get("text", ""))
    except UserError as error:
        return ask(request, str(error))
    return _result(request, raw, _verdict(request, raw))


def rate(request: PageRequest) -> Response:
    raw, verdict = _carried(request)
    return _result(request, raw, verdict, mail.take_rating(request, raw))


def choose_language(request: PageRequest) -> Response:
    request.use_language(request.form.get("language", ""), request.login)
    return _result(request, *_carried(request))


def _uploaded(request: PageRequest) -> bytes:
    if not (given := _trimmed(request.uploads["file"])):
        raise UserError(request.say("That file is empty."))
    if has_header(given):
        return split_separator(given)[1]
    is_utf16 = given.startswith((BOM_UTF16_LE, BOM_UTF16_BE))  # What Notepad calls Unicode.
    if is_binary(given) and not is_utf16:
        raise UserError(
            request.say("That file is not an email. Save the message as an .eml file, or paste its text.")
        )
    return _pasted(request, charsets.decode(request.uploads["file"]))


def _pasted(request: PageRequest, text: str) -> bytes:
    if not (given := _trimmed(text.encode())):
        raise UserError(request.say(_NOTHING))
    if _SOURCE.match(source := split_separator(given)[1]):
        return source
    if is_binary(given):
        raise UserError(request.say("That is not an email, nor the text of one."))
    return _bounded(_EMPTY_HEADER + given)


def _carried(request: PageRequest) -> tuple[bytes, Verdict]:
    """The verdict is only shown again, to the one who sent it."""
    try:
        if not (raw := _bounded(base64.b64decode(request.form.get("message", ""), validate=True))):
            raise UserError(request.say(_NOTHING))
        return raw, msgspec.json.decode(request.form.get("verdict", ""), type=Verdict)
    except (ValueError, msgspec.DecodeError):
        raise HTTPException(400) from None


def _trimmed(given: bytes) -> bytes:
    return _bounded(given.removeprefix(BOM_UTF8).lstrip())


def _bounded(raw: bytes) -> bytes:
    if len(raw) > MAX_MESSAGE_BYTES:
        raise HTTPException(413)
    return raw


def _recipient(request: PageRequest) -> str:
    return request.user or request.form.get("recipient", "").strip()


def _verdict(request: PageRequest, raw: bytes) -> Verdict:
    # A pipeline of its own, since the console's may ask DNS and is shared between threads.
    pipeline = Pipeline(request.settings, request.pipeline.model, request.pipeline.stored)
    recipient = _recipient(request)
    (verdict,) = pipeline.scan(Envelope(recipients=(recipient,) if recipient else ()), raw)
    return verdict


def _result(request: PageRequest, raw: bytes, verdict: Verdict, done: str = "") -> Response:
    carried = {
        "message": base64.b64encode(raw).decode(),
        "verdict": msgspec.json.encode(replace(verdict, summary=Summary())).decode(),
        "recipient": _recipient(request),
    }
    return mail.render_message(
        request,
        "trial-message.html",
        request.pipeline.read(raw),
        verdict=verdict,
        rating=mail.rating_of(request, raw),
        carried=carried,
        done=done,
    )


ROUTES = [
    page("/trial", ask, Who.LOGGED_IN, menu=phrase("Try a message")),
    action("/trial", judge, Who.LOGGED_IN, _MAX_FORM_BYTES),
    action("/trial/rating", rate, Who.LOGGED_IN, _MAX_FORM_BYTES),
    action("/trial/language", choose_language, Who.LOGGED_IN, _MAX_FORM_BYTES),
]
