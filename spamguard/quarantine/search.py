"""Finding held mail by any part of its sender or subject.

Both lie inside the stored verdicts, so a search reads all that its user may see. Holding mail needs no index.
"""

import json

import msgspec

from spamguard.message.disguises import undisguise
from spamguard.quarantine.store import CopyKey, QuarantineView

_AROUND_WORDS = "\"'<>(),;"  # As in a pasted `"Liu, Yang" <liuyang@example.com>`.


class _Heading(msgspec.Struct):
    author: str = ""
    subject: str = ""


class _Headed(msgspec.Struct):
    """A verdict, of which the rest is passed over."""

    summary: _Heading


def matching(view: QuarantineView, sender: str, subject: str) -> list[CopyKey]:
    """Newest first, those that have every word that was typed. The sender is From, or the envelope's."""
    in_sender, in_subject, found = _words(sender), _words(subject), []
    for key, arrival, verdict in view.stored():
        heading = msgspec.json.decode(verdict, type=_Headed).summary
        if _has(heading.subject, in_subject) and (
            not in_sender or _has(f"{heading.author} <{json.loads(arrival)['sender']}>", in_sender)
        ):
            found.append(key)
    return sorted(found, reverse=True)


def _words(typed: str) -> list[str]:
    return [word.strip(_AROUND_WORDS) or word for word in map(_folded, typed.split())]


def _has(text: str, words: list[str]) -> bool:
    """As it is written, or without its disguises."""
    readings = f"{text.casefold()} {_folded(text)}" if words else ""
    return all(word in readings for word in words)


def _folded(text: str) -> str:
    return undisguise(text.encode(errors="replace").decode()).casefold()
