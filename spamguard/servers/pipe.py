"""The server for delivery programs: one stored message in, the same message out, marked."""

import re
from base64 import b64encode

from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.message.edit import SUBJECT, Fields, mbox_line_as_field, replace_fields, split_separator
from spamguard.outcome import Edits
from spamguard.pipeline.delivery import Abilities
from spamguard.servers import Service

_ABILITIES = Abilities("pipe")  # The mail has been accepted already, so it can only be marked.
_VERDICT_FIELDS = Fields(rb"x-spam[!-9;-~]*|authentication-results")


def mark_stored(stored: bytes, edits: Edits) -> bytes:
    """The marked message under its separator. Our lines end as the message's first line does."""
    separator, message = split_separator(stored)
    # Last, since a field that is taken out may have held what such a reader took for the header's end.
    return separator + edits.forged.defused(edits.applied_to(mbox_line_as_field(message)))


def filtered(service: Service, user: str | None, stored: bytes) -> bytes:
    """Raises UserError to have the message deferred."""
    pipeline, envelope = service.pipeline, Envelope(recipients=(user,) if user else ())
    _, message = split_separator(stored)
    tag, own_names = pipeline.settings.marks.subject_tag.strip(), pipeline.names.forged(envelope.via)
    outcome = pipeline.handle_now(_ABILITIES, envelope, unmarked(message, tag, own_names))
    outcome.size = len(message)
    if outcome.refusal:
        service.publish(outcome, outcome.refused)
        raise UserError(f"The message is deferred: {outcome.refusal.text}")
    marked = mark_stored(stored, outcome.deliveries[0].edits)
    service.publish(outcome, "marked")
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
    tags = re.compile(rb"(?>\s|(?:%b)(?!\S))*+" % b"|".join(map(re.escape, [tag.encode(), *encoded])))
    pieces: list[bytes] = []
    kept_from = 0
    for start, value, end in SUBJECT.find(text, 0):
        subject = tags.sub(b"", text[value:end], count=1)
        # Marking gives a subject to mail that has none, so an empty one counts as none.
        pieces += (text[kept_from:start], subject and b"Subject: " + subject)
        kept_from = end
    return b"".join([*pieces, text[kept_from:]])
