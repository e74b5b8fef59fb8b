"""The reputation store: one table of records, one of what reports say of them, and what workers hold.

Records are found by hash, so the store names nobody. Only a suspect link host is kept by name.
"""

import random
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from hashlib import blake2b
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from spamguard.db import revisions
from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshot
from spamguard.reports import SITE, Report

MAX_RECENT = 4096  # A worker copies these at each change. Beyond it, it reads all afresh.
NEVER = 2**40
_ADDED, _REMOVED, _LISTED = "reputation added", "reputation removed", "link_hosts"
_ROWS_PER_STATEMENT = 100  # Python gives up the GIL for each statement.


class RecordState(IntEnum):
    """What a record is of, and what it has earned. The numbers are stored."""

    NEW_CORRESPONDENT = 0  # One address or forwarder, with one user.
    GOOD_CORRESPONDENT = 1
    AWAITED_REPLY = 2
    NEW_DOMAIN = 3  # The registered domain of authenticated authors.
    GOOD_DOMAIN = 4
    AUTHENTICATED_MESSAGE = 5  # By which a report of it is told from a report of a forgery.
    NEW_SITE = 6  # A registered domain that good mail links to.
    GOOD_SITE = 7
    TRUSTED_SITE = 8  # On the word of the postmaster, or of the good training examples.
    SUSPECT_HOST = 9  # A host that spam links to.
    LISTED_HOST = 10
    SENT_MESSAGE = 11  # Of one of our users, by which its bounce is known.
    NEW_SENDER = 12  # One of our users or domains, whose mail passes through us.
    KNOWN_SENDER = 13  # For so long that no earlier message can still bounce.


# A bound for each, so that a flood of strangers pushes out nobody who is known.
MAX_RECORDS = {
    RecordState.NEW_CORRESPONDENT: 100_000,
    RecordState.GOOD_CORRESPONDENT: 50_000,
    RecordState.AWAITED_REPLY: 50_000,
    RecordState.NEW_DOMAIN: 100_000,
    RecordState.GOOD_DOMAIN: 50_000,
    RecordState.AUTHENTICATED_MESSAGE: 200_000,
    RecordState.NEW_SITE: 100_000,
    RecordState.GOOD_SITE: 100_000,
    RecordState.SUSPECT_HOST: 50_000,
    RecordState.LISTED_HOST: 10_000,
    RecordState.SENT_MESSAGE: 300_000,
    RecordState.NEW_SENDER: 50_000,
    RecordState.KNOWN_SENDER: 50_000,
}

_FAVOURED = (
    RecordState.GOOD_CORRESPONDENT,
    RecordState.AWAITED_REPLY,
    RecordState.GOOD_DOMAIN,
    RecordState.SENT_MESSAGE,
    RecordState.KNOWN_SENDER,
)


class TrackRecord(Struct):
    """A row of the table."""

    id: int
    state: int
    user_hash: int = 0  # 0 if it holds for the whole site.
    subject_hash: int = 0  # Of a correspondent's address, or the id of a host's site.
    since: int = 0
    seen_at: int = 0
    expires_at: int = NEVER
    good: int = 0  # Messages since the last spam. Only a domain's are all counted, the others' once a day.
    days: int = 0  # On how many those came.
    spam: int = 0
    host: str = ""
    senders: str = ""  # A few domains whose spam links to the host, with spaces between them.
    revision: int = 0  # From which workers favour it, or 0.


_COLUMNS = TrackRecord.__struct_fields__


def hashed(*parts: str) -> int:
    text = "\n".join(parts).encode(errors="replace")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), signed=True)


def domain_id(domain: str) -> int:
    return hashed("sender domain", domain)


def forwarder_id(user: str, forwarder: str) -> int:
    return hashed("forwarder", user, forwarder)


def site_id(site: str) -> int:
    return hashed("link site", site)


def host_id(host: str) -> int:
    return hashed("link host", host)


@dataclass(frozen=True, eq=False)
class Reputations(Snapshot):
    """The ids of the records that count in a sender's favour, and the listed hosts."""

    added: int = 0
    removed: int = 0
    settled: Sequence[int] = ()  # In order, at eight bytes each.
    recent: frozenset[int] = frozenset()
    listed: int = 0
    listed_until: Mapping[str, int] = field(default_factory=dict)
    vouched: frozenset[tuple[int, int]] = frozenset()  # A user, and a listed host in mail they called good.

    @property
    def favours_any(self) -> bool:
        return bool(self.settled or self.recent)

    def favours(self, key: int) -> bool:
        at = bisect_left(self.settled, key)
        return key in self.recent or key in self.settled[at : at + 1]

    def refreshed(self, connection: Connection) -> Self:
        return self._with_favoured(connection)._with_listed(connection)

    def _with_favoured(self, connection: Connection) -> Self:
        """Additions are read as they come. A removal is rare."""
        added, removed = revisions.current(connection, _ADDED), revisions.current(connection, _REMOVED)
        if (added, removed) == (self.added, self.removed):
            return self
        if self.favours_any and removed == self.removed and revisions.can_catch_up(self.added, added):
            recent = self.recent.union(_favoured(connection, after=self.added))
            if len(recent) <= MAX_RECENT:
                return replace(self, added=added, recent=recent)
        settled = array("q", sorted(_favoured(connection, after=0)))
        return replace(self, added=added, removed=removed, settled=settled, recent=frozenset())

    def _with_listed(self, connection: Connection) -> Self:
        if (listed := revisions.current(connection, _LISTED)) == self.listed:
            return self
        vouched = connection.execute(
            "SELECT user_hash, subject_hash FROM reputation_reports "
            f"WHERE subject_hash IN (SELECT id FROM reputation WHERE state = {RecordState.LISTED_HOST})"
        ).fetchall()
        return replace(self, listed=listed, vouched=frozenset(vouched), listed_until=listed_hosts(connection))


def listed_hosts(connection: Connection) -> dict[str, int]:
    """Each with the time when its listing ends."""
    words = _words(connection, "host || ' ' || expires_at", f"state = {RecordState.LISTED_HOST}")
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


def find(connection: Connection, ids: Iterable[int], now: int) -> dict[int, TrackRecord]:
    query = f"SELECT {', '.join(_COLUMNS)} FROM reputation WHERE expires_at > ? AND id IN"
    rows = (row for some in _lists_of(ids) for row in connection.execute(f"{query} ({some})", (now,)))
    return {row[0]: TrackRecord(*row) for row in rows}


def count(connection: Connection, *states: int) -> int:
    query = f"SELECT count(*) FROM reputation WHERE state IN ({', '.join(map(str, states))})"
    return int(connection.execute(query).fetchone()[0])


def put(connection: Connection, records: Collection[TrackRecord]) -> None:
    """A correspondent who has been reported, by that user or for the whole site, is left out."""
    barred = {
        pair
        for some in _lists_of({one.subject_hash for one in records if one.user_hash})
        for pair in connection.execute(
            f"SELECT user_hash, subject_hash FROM reputation_reports WHERE subject_hash IN ({some})"
        )
    }
    site = hashed(SITE)
    kept = [
        one for one in records if barred.isdisjoint((who, one.subject_hash) for who in (one.user_hash, site))
    ]
    _announce(connection, kept)
    row = f"({', '.join('?' * len(_COLUMNS))})"
    updates = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS[1:])
    for start in range(0, len(kept), _ROWS_PER_STATEMENT):
        part = kept[start : start + _ROWS_PER_STATEMENT]
        connection.execute(
            f"INSERT INTO reputation ({', '.join(_COLUMNS)}) VALUES {', '.join([row] * len(part))} "
            f"ON CONFLICT (id) DO UPDATE SET {updates}",
            [value if isinstance(value, str) else int(value) for one in part for value in astuple(one)],
        )
    for state, written in Counter(RecordState(one.state) for one in kept).items():
        # Counting keeps other writers waiting, so it is done about once for each hundredth of a limit.
        if (limit := MAX_RECORDS.get(state)) and random.randrange(limit) < 100 * written:
            _trim(connection, state, limit)


def add_good(connection: Connection, counts: Mapping[int, int]) -> None:
    """By id. Far cheaper than `put`, since no index changes."""
    for more in set(counts.values()):
        for some in _lists_of(key for key in counts if counts[key] == more):
            connection.execute(f"UPDATE reputation SET good = good + ? WHERE id IN ({some})", (more,))


def clear_hosts(connection: Connection, site_ids: Iterable[int]) -> None:
    """Forget all suspicion of the hosts in these sites."""
    for some in _lists_of(site_ids):
        remove(connection, f"subject_hash <> 0 AND subject_hash IN ({some})")


def bar(connection: Connection, report: Report, authors: Collection[str]) -> None:
    """End the reporter's records of these addresses, and allow no new ones while the report stands."""
    _add_report(connection, report, map(hashed, authors))
    for author in authors:
        which = "subject_hash <> 0 AND subject_hash = ? AND (user_hash = ? OR ? = 1)"
        remove(connection, which, hashed(author), hashed(report.user), report.user == SITE)


def vouch(connection: Connection, report: Report, hosts: Collection[str]) -> None:
    """It leaves listings in place, since it binds nobody but the reporter and can be taken back."""
    _add_report(connection, report, ids := list(map(host_id, hosts)))
    _announce_if_listed(connection, ids)


def withdraw(connection: Connection, report: Report) -> None:
    rows = connection.take(
        "reputation_reports",
        "subject_hash",
        "user_hash = ? AND digest = ?",
        (hashed(report.user), report.digest),
    )
    _announce_if_listed(connection, [subject for (subject,) in rows])


def expire(connection: Connection, first: RecordState, last: RecordState) -> int:
    which = f"state BETWEEN {first} AND {last} AND expires_at <= ?"
    return remove(connection, which, int(expiry_time(connection)))


def remove(connection: Connection, which: str, *values: int) -> int:
    rows = connection.take("reputation", "state", which, values)
    states = {state for (state,) in rows}
    if states.intersection(_FAVOURED):
        revisions.advance(connection, _REMOVED)
    if RecordState.LISTED_HOST in states:
        revisions.advance(connection, _LISTED)
    return len(rows)


def _announce(connection: Connection, records: Collection[TrackRecord]) -> None:
    """Let workers know of those that have gained or lost their favour, or are listed."""
    if gained := [one for one in records if one.state in _FAVOURED and not one.revision]:
        revision = revisions.advance(connection, _ADDED)
        for record in gained:
            record.revision = revision
    if lost := [one for one in records if one.state not in _FAVOURED and one.revision]:
        revisions.advance(connection, _REMOVED)
        for record in lost:
            record.revision = 0
    if any(one.state == RecordState.LISTED_HOST for one in records):
        revisions.advance(connection, _LISTED)


def _announce_if_listed(connection: Connection, ids: Iterable[int]) -> None:
    if any(one.state == RecordState.LISTED_HOST for one in find(connection, ids, 0).values()):
        revisions.advance(connection, _LISTED)


def _add_report(connection: Connection, report: Report, subjects: Iterable[int]) -> None:
    connection.executemany(
        "INSERT INTO reputation_reports (user_hash, digest, subject_hash) VALUES (?, ?, ?)",
        [(hashed(report.user), report.digest, subject) for subject in subjects],
    )


def _trim(connection: Connection, state: RecordState, limit: int) -> None:
    if (surplus := count(connection, state) - limit) > 0:
        oldest = f"SELECT id FROM reputation WHERE state = {state} ORDER BY expires_at LIMIT ?"
        remove(connection, f"id IN ({oldest})", surplus + limit // 10)  # With room to spare.


def _favoured(connection: Connection, after: int) -> Iterable[int]:
    return map(int, _words(connection, "CAST(id AS TEXT)", f"revision <> 0 AND revision > {after:d}"))


def _words(connection: Connection, text: str, which: str) -> list[str]:
    """Fetched as one row, to keep off the GIL."""
    query = f"SELECT group_concat({text}, ' ') FROM reputation WHERE {which}"
    (words,) = connection.execute(query).fetchone()
    return str(words or "").split()


def _lists_of(hashes: Iterable[int]) -> Iterator[str]:
    numbers = [f"{one:d}" for one in hashes]
    for start in range(0, len(numbers), _ROWS_PER_STATEMENT):
        yield ", ".join(numbers[start : start + _ROWS_PER_STATEMENT])
