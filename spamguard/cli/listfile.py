"""The allow and block lists as plain text: `ENTRY [user=...|group=...|domain=...] [expires=...] [# note]`."""

import re
import time
from datetime import UTC, datetime
from urllib.parse import quote, unquote

from spamguard.checks.lists.editing import parse_note
from spamguard.checks.lists.entries import parse_entry
from spamguard.checks.lists.store import Listing
from spamguard.cli.owners import owner_named
from spamguard.cli.times import seconds_in
from spamguard.durations import DAY_SECONDS
from spamguard.errors import UserError
from spamguard.settings import Settings
from spamguard.settings.owners import KINDS, SITE

_BEFORE_NOTE = re.compile(r"\s#")
_BREAKS_A_FIELD = re.compile(r"[\s%]")
_ENTRY_COLUMNS = 32
_LATEST_YEAR = 9000  # A later time may not survive a change of time zone.
_LONGEST_SECONDS = 1000 * 365 * DAY_SECONDS


def parse_expiry(text: str) -> int:
    if (seconds := seconds_in(text)) is not None and seconds < _LONGEST_SECONDS:
        return round(time.time() + seconds)
    try:
        if 1970 < (moment := datetime.fromisoformat(text.upper())).year < _LATEST_YEAR:
            return int(moment.timestamp())
    except ValueError:
        pass
    raise UserError(f"{text!r} is not an expiry; write it like 12h, 30d, 2030-01-31 or 2030-01-31T18:00")


def format_expiry(expires_at: int) -> str:
    return datetime.fromtimestamp(expires_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_line(listing: Listing, with_owner: bool) -> str:
    fields = []
    if with_owner and listing.owner != SITE:
        key, _, name = listing.owner.partition(":")
        fields.append(f"{key}={_BREAKS_A_FIELD.sub(lambda match: quote(match[0]), name)}")
    if listing.expires_at is not None:
        fields.append(f"expires={format_expiry(listing.expires_at)}")
    if listing.note:
        fields.append(f"# {listing.note}")
    return "  ".join([listing.entry.text.ljust(_ENTRY_COLUMNS), *fields]).rstrip()


class LineReader:
    """What a line leaves unsaid comes from the command's options."""

    def __init__(self, settings: Settings, owner: str | None, expires_at: int | None, note: str) -> None:
        self._settings, self._owner, self._expires_at, self._note = settings, owner, expires_at, note
        self._owners: dict[tuple[str | None, ...], str | None] = {}

    def __call__(self, line: str) -> Listing:
        before_note, *note = _BEFORE_NOTE.split(line, 1)
        typed, *words = before_note.split()
        entry, fields = parse_entry(typed), _fields(words)
        return Listing(
            self._owner_in(fields),
            entry,
            parse_expiry(fields["expires"]) if "expires" in fields else self._expires_at,
            parse_note(note[0]) if note else self._note,
        )

    def _owner_in(self, fields: dict[str, str]) -> str:
        names = tuple(map(fields.get, KINDS))
        if names not in self._owners:
            self._owners[names] = owner_named(self._settings, *names)
        owner = self._owners[names]
        if owner and self._owner and owner != self._owner:
            raise UserError(f"This entry is for {owner}, not {self._owner}: import without naming an owner")
        return owner or self._owner or SITE


def _fields(words: list[str]) -> dict[str, str]:
    fields = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals or key.lower() not in (*KINDS, "expires") or key.lower() in fields:
            raise UserError(f"{word[:80]!r} is out of place: write one entry to a line, and # before a note")
        fields[key.lower()] = unquote(value)
    return fields
