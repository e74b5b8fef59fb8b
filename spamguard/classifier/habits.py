"""The habits of whoever put a message together, which outlast its topic and its sender's address."""

import re
import string
from functools import lru_cache

from stringzilla import contains

from spamguard.message.record import Message

_OPENING_CHARACTERS = 3000

# The sender's program writes these. Those that lists and relays add say nothing of the author.
# The `header` view reads them in this order, so a trained model depends on it.
AUTHORS_FIELDS = (
    "from reply-to message-id in-reply-to organization mime-version content-type content-transfer-encoding "
    "content-language x-mailer user-agent x-mimeole x-priority x-msmail-priority importance auto-submitted "
    "thread-index disposition-notification-to"
).split()
_TELLING_FIELDS = {
    name: f"has {name}" for name in (*AUTHORS_FIELDS, "to", "cc", "date", "references") if name != "from"
}
SHAPES = bytes.maketrans(
    (string.ascii_uppercase + string.ascii_lowercase + string.digits).encode() + bytes(range(0x80, 0x100)),
    b"A" * 26 + b"a" * 26 + b"0" * 10 + b"x" * 0x80,
)
_SMALL_LETTERS = string.ascii_lowercase.encode()
_REPEATS = re.compile(rb"A+(?=A)|a+(?=a)|0+(?=0)|x+(?=x)")
_DOMAIN = re.compile(r"[\w.-]*")
_ROUGHLY = [f"{2**bits // 2} to {2**bits - 1}" if bits > 1 else str(bits) for bits in range(64)]


def habits(message: Message) -> list[str]:
    return [
        *filter(None, map(_TELLING_FIELDS.get, message.headers)),
        *message.traits,
        *[f"attaches .{item.name.rpartition('.')[2][:10].lower()}" for item in message.attachments],
        *_addressing(message),
        *_writing(message),
    ]


def _addressing(message: Message) -> tuple[str, ...]:
    field = message.headers.get
    sender, message_id, reply_to = field("from", ""), field("message-id", ""), field("reply-to", "")
    site = _site_of(sender)
    recipients = field("to", "") + field("cc", "")
    return (
        f"from .{site.rpartition('.')[2]}",
        f"from shaped {_shape(sender)}",
        f"message-id shaped {_shape(message_id)}",
        f"message-id at the sender's site: {_site_of(message_id) == site}",
        f"reply-to at the sender's site: {_site_of(reply_to) == site}" if reply_to else "no reply-to",
        f"links to the sender's site: {site in ' '.join(message.links)}" if message.links else "no links",
        f"recipients: {_roughly(recipients.count('@'))}",
        f"to shaped {_shape(recipients[:20])[:4]}",
        f"mailer {(field('x-mailer') or field('user-agent', ''))[:8]}",
        f"time zone {field('date', '')[-5:]}",
    )


def _writing(message: Message) -> tuple[str, ...]:
    subject = message.subject
    opening = message.text[:_OPENING_CHARACTERS].encode()
    # Most of a text is small letters and spaces, so the other counts go over little.
    rest = opening.translate(SHAPES, _SMALL_LETTERS)
    marks, small = rest.translate(None, b"x "), len(opening) - len(rest)
    capitals, lines = marks.count(b"A"), marks.count(b"\n") + 1
    is_threaded = "in-reply-to" in message.headers or "references" in message.headers
    quotes = contains(opening, b"\n>")
    return (
        f"says re: {'re:' in subject.lower()}, in a thread: {is_threaded}",
        f"subject in capitals: {subject.isupper()}",
        f"subject exclaims: {'!' in subject}",
        f"subject has a gap: {'    ' in subject}",
        f"characters: {_roughly(len(message.text))}",
        f"links: {_roughly(len(message.links))}",
        f"line length: {_roughly(len(opening) // lines)}",
        f"capitals in 64 letters: {_roughly(64 * capitals // (capitals + small + 1))}",
        f"exclamation marks: {_roughly(marks.count(b'!'))}",
        f"question marks: {_roughly(marks.count(b'?'))}",
        f"dollar signs: {_roughly(marks.count(b'$'))}",
        f"quotes earlier mail: {quotes}",
    )


def _site_of(address: str) -> str:
    """The last two labels: too coarse to trust, but enough to count agreement."""
    at = address.rfind("@")
    domain = _DOMAIN.match(address, at + 1) if at >= 0 else None
    return ".".join(domain[0].lower().rsplit(".", 2)[-2:]) if domain else ""


def _shape(address: str) -> str:
    """Of what comes before the @: `Ann Lee <ann7@example.com>` is `Aa Aa <a0`."""
    return _without_repeats(address.partition("@")[0][:60].encode().translate(SHAPES))


@lru_cache(maxsize=512)
def _without_repeats(shape: bytes) -> str:
    return _REPEATS.sub(b"", shape)[:16].decode()


def _roughly(count: int) -> str:
    return _ROUGHLY[count.bit_length()]
