"""Finding held mail by any part of its sender or subject.

Both lie inside the stored verdicts, so a search reads all that its user may see. Holding mail needs no index.
"""

from spamguard.message.disguises import undisguise
from spamguard.quarantine.store import Copy, QuarantineView

_AROUND_WORDS = "\"'<>(),;"  # As in a pasted `"Liu, Yang" <liuyang@example.com>`.


def matching(view: QuarantineView, sender: str, subject: str) -> list[Copy]:
    """Newest first, those that have every word that was typed. The sender is From, or the envelope's."""
    in_sender, in_subject = _words(sender), _words(subject)
    found = [
        copy
        for copy in view.copies()
        if _has(f"{copy.to.verdict.summary.author} <{copy.arrival.sender}>", in_sender)
        and _has(copy.to.verdict.summary.subject, in_subject)
    ]
    return sorted(found, key=lambda copy: copy.held_at, reverse=True)


def _words(typed: str) -> list[str]:
    return [word.strip(_AROUND_WORDS) or word for word in map(_folded, typed.split())]


def _has(text: str, words: list[str]) -> bool:
    """As it is written, or without its disguises."""
    readings = f"{text.casefold()} {_folded(text)}" if words else ""
    return all(word in readings for word in words)


def _folded(text: str) -> str:
    return undisguise(text.encode(errors="replace").decode()).casefold()
