"""Writing spamd replies. No I/O.

spamc takes whatever follows a blank line for the answer, whatever the status line says. So a reply
is either whole or a status line alone.
"""

import os
import re

from spamguard.message.edit import MAX_HEADER_BYTES
from spamguard.outcome import Delivery, Edits, symbols
from spamguard.servers.pipe import mark_stored
from spamguard.servers.spamd.request import Request, Verb
from spamguard.verdict import Action

PONG = b"SPAMD/1.5 0 PONG\r\n"

MAX_REPORT_FINDINGS = 50  # With the next limit, keeps a report far below the 32,600 bytes that Exim reads.
MAX_FINDING_CHARACTERS = 200

_LENGTH_SINCE = (1, 3)  # Exim says 1.2, and would put a Content-length line into $spam_report.
_STATUS_NAMES = {
    os.EX_DATAERR: b"EX_DATAERR",
    os.EX_UNAVAILABLE: b"EX_UNAVAILABLE",
    os.EX_NOPERM: b"EX_NOPERM",
    os.EX_TEMPFAIL: b"EX_TEMPFAIL",
    os.EX_PROTOCOL: b"EX_PROTOCOL",
}
_BLANK_LINE_FOR_SPAMC = re.compile(rb"\n\n|\r\n\r\n")
_INTO_LAST_FIELD = re.compile(rb".*\n[^ \t]", re.DOTALL)


def failure(status: int) -> bytes:
    return b"SPAMD/1.0 %d %b\r\n" % (status, _STATUS_NAMES[status])


def told(rating: int | None, is_news: bool) -> bytes:
    """The reply to TELL. Saying nothing was done means that it was so already."""
    done = b"DidRemove: local\r\n" if rating is None else b"DidSet: local\r\n"
    return b"SPAMD/1.1 0 EX_OK\r\n%b\r\n" % (done if is_news else b"")


def answer(request: Request, delivery: Delivery) -> bytes:
    """The reply to a request that has been judged."""
    verdict, is_spam = delivery.verdict, delivery.action is not Action.ACCEPT
    # Clients have rules of their own on the number, and in shadow mode none of those may fire.
    head = _head(is_spam, 0.0 if delivery.is_shadow else verdict.score, verdict.threshold)
    is_old = request.version < _LENGTH_SINCE
    match request.verb:
        case Verb.PROCESS:
            return _with_length(head, _marked(request.message, delivery.edits))
        case Verb.HEADERS:
            return _with_length(head, _marked_headers(request.message, delivery.edits))
        case Verb.SYMBOLS:
            body = symbols(verdict).encode() + (b"\r\n" if is_old else b"")
        case Verb.REPORT | Verb.REPORT_IFSPAM:
            body = _report(delivery) if is_spam or request.verb is Verb.REPORT else b""
        case _:
            return head + b"\r\n"
    return head + b"\r\n" + body if is_old else _with_length(head, body)


def _head(is_spam: bool, score: float, threshold: float) -> bytes:
    """Exim wants `Spam:` right after the status line. It ignores the word and compares the numbers."""
    if not is_spam:
        score = min(score, round(threshold, 1) - 0.1)
    return f"SPAMD/1.1 0 EX_OK\r\nSpam: {is_spam} ; {score:z.1f} / {threshold:z.1f}\r\n".encode()


def _with_length(head: bytes, body: bytes) -> bytes:
    return b"%bContent-length: %d\r\n\r\n%b" % (head, len(body), body)  # spamc knows only this spelling.


def _marked(message: bytes, edits: Edits) -> bytes:
    if len(message) <= MAX_HEADER_BYTES:
        return mark_stored(message, edits)
    # Only whole fields are edited: what was left of one that is taken out would continue another.
    start = _INTO_LAST_FIELD.match(message, 0, MAX_HEADER_BYTES)
    end = start.end() if start else 1
    return b"".join((mark_stored(message[:end], edits), memoryview(message)[end:]))


def _marked_headers(message: bytes, edits: Edits) -> bytes:
    """The marked message, less exactly the part that spamc will append from its own copy."""
    marked = _marked(message, edits)
    blank_line = _BLANK_LINE_FOR_SPAMC.search(message)
    body_bytes = len(message) - blank_line.end() if blank_line else 0
    return marked[: len(marked) - body_bytes]


def _report(delivery: Delivery) -> bytes:
    """What to do, the headers to add, and the findings. config/exim/spamguard.acl reads the first two."""
    action = delivery.action
    lines = [f"Action: {Action.TAG if action is Action.QUARANTINE else action}"]  # The client keeps the mail.
    lines += [f"{name}: {value}" for name, value in delivery.edits.added]
    for finding in delivery.verdict.findings[:MAX_REPORT_FINDINGS]:
        # Escaped, so that no reason can start a line that would pass for a header.
        line = f"{finding.points:+z.1f} {finding.name}: {finding.reason}".encode("unicode_escape").decode()
        lines.append(line[:MAX_FINDING_CHARACTERS])
    return "\n".join([*lines, ""]).encode()
