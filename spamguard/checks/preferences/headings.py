"""Ratings of mail of which only the heading is left: its sender and subject, as the history keeps them.

That is too little to teach the site anything, so such a report reaches its user's profile and nothing else.
"""

from hashlib import blake2b

from spamguard.checks.preferences.terms import sender_of
from spamguard.message.record import Message

SUBJECT_CHARACTERS = 200  # Fewer than the history keeps.

_DIGEST_BYTES = 16
_MARK = b"heading"  # After the hash, which makes the digest longer than that of any whole message.


def heading(author: str, subject: str) -> Message:
    return Message({"from": author}, subject, text="", links=[], attachments=[], traits=[])


def heading_digest(message: Message) -> bytes:
    """The same for a heading and for all mail from that address with that subject."""
    subject = " ".join(message.subject[:SUBJECT_CHARACTERS].casefold().split())
    named = f"{sender_of(message)} {subject}".encode(errors="replace")
    return blake2b(named, digest_size=_DIGEST_BYTES).digest() + _MARK


def is_heading(digest: bytes) -> bool:
    return digest[_DIGEST_BYTES:] == _MARK
