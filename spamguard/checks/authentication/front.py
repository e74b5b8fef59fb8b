"""Reusing the results of a front server that has verified the message already (RFC 8601 section 4.1)."""

import re
from collections.abc import Collection
from itertools import islice

from spamguard.checks.authentication.results import MAX_READ_LENGTH, Results
from spamguard.message.authserv import FIELD, MAX_FIELDS_READ, claimed_name
from spamguard.message.edit import Fields

_FIELDS = Fields(FIELD.encode())
_NAME = re.compile(r"\s*+([\w.-]++)[\s;(]", re.ASCII)


def reported_by(servers: Collection[str], raw: bytes) -> Results | None:
    """From the topmost field alone, since any below it may have come with the message."""
    text = b"\n" + raw
    for _, start, end in islice(_FIELDS.find(text, 0), MAX_FIELDS_READ):
        value = text[start:end]
        if claimed_name(value) in servers:
            report = value[: MAX_READ_LENGTH + 1].decode(errors="replace")
            # The server spells its name plainly, and may not know a forger's other spellings for its own.
            name = _NAME.match(report)
            return Results.from_header(report) if name and name[1].lower() in servers else None
    return None
