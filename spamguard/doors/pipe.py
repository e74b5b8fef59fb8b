"""The door for delivery programs: one stored message in, the same message out, marked."""

import re
from base64 import b64encode

from spamguard.doors.log import log_message
from spamguard.doors.quarantine import passes
from spamguard.doors.stored import mark_stored, split_separator
from spamguard.engine import Engine
from spamguard.envelope import Envelope
from spamguard.home import Home
from spamguard.message.edit import SUBJECT, Fields, mbox_line_as_field, replace_fields

_VERDICT_FIELDS = Fields(rb"x-spam[!-9;-~]*|authentication-results")


def filtered(engine: Engine, home: Home, user: str | None, stored: bytes) -> bytes:
    """The mail has been accepted already, so a verdict of quarantine or reject only tags it."""
    marks = engine.settings.marks
    envelope = Envelope(recipients=(user,) if user else ())
    _, message = split_separator(stored)
    own_names = engine.names.forged(envelope.via)
    verdicts = engine.scan(envelope, unmarked(message, marks.subject_tag.strip(), own_names))
    if token := passes.token_to_check(message, verdicts):
        verdicts = passes.at_delivery(home, token, message, verdicts)
    marked = mark_stored(stored, verdicts[0], marks)
    log_message("pipe", envelope, len(message), verdicts, "marked")
    return marked


def unmarked(message: bytes, tag: str, authserv_ids: tuple[str, ...] = ()) -> bytes:
    """The same bytes whether or not we have marked the message, so that marks cannot move its score.

    The classifier would read a site's own tag as words, and our fields shift where a long message is cut.
    """
    # Both edits need a field on top to work below.
    text = replace_fields(mbox_line_as_field(message), _VERDICT_FIELDS, [("Top", "")], authserv_ids)
    text = _VERDICT_FIELDS.defused(text)
    return (_without_tag(text, tag) if tag else text).partition(b"\n")[2]


def _without_tag(text: bytes, tag: str) -> bytes:
    encoded = [b"=?utf-8?b?%b?=" % b64encode(word.encode()) for word in (tag, tag + " ")]
    tags = re.compile(rb"(?:\s|(?:%b)(?!\S))*+" % b"|".join(map(re.escape, [tag.encode(), *encoded])))
    pieces: list[bytes] = []
    kept_from = 0
    for start, value, end in SUBJECT.find(text, 0):
        subject = tags.sub(b"", text[value:end], count=1)
        # Marking gives a subject to mail that has none, so an empty one counts as none.
        pieces += (text[kept_from:start], subject and b"Subject: " + subject)
        kept_from = end
    return b"".join([*pieces, text[kept_from:]])
