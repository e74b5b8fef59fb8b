"""Marking a message in the form that delivery programs hand over: perhaps under an mbox separator."""

import re

from spamguard.message.edit import mbox_line_as_field
from spamguard.policy.marks import forged_fields, mark
from spamguard.settings.marks import MarkSettings
from spamguard.verdict import Verdict

# RFC 4155 section 2. "From :" is a header field in old syntax (RFC 5322 section 4.5.2).
_SEPARATOR = re.compile(rb"From (?![ \t]*:)[^\n]*\n")


def split_separator(stored: bytes) -> tuple[bytes, bytes]:
    """The "From " line with its line end, empty if there is none, and the message, which is what to scan."""
    separator = _SEPARATOR.match(stored)
    return (separator[0], stored[separator.end() :]) if separator else (b"", stored)


def mark_stored(stored: bytes, verdict: Verdict, marks: MarkSettings) -> bytes:
    """The marked message under its separator. Our lines end as the message's first line does."""
    separator, message = split_separator(stored)
    # Last, since a field that is taken out may have held what such a reader took for the header's end.
    return separator + forged_fields(marks).defused(mark(mbox_line_as_field(message), verdict, marks))
