"""What automatic listing remembers: the sites that good mail links to, and the hosts that only spam does."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshot
from spamguard.db.store import Store
from spamguard.durations import DAY_SECONDS

GOOD_SITE_SECONDS = 400 * DAY_SECONDS  # Some good mail comes once a year.
MAX_GOOD_SITES = 100_000  # Of live mail; those of the training examples are not counted.
MAX_SUSPECTS = 50_000
MAX_LISTED = 10_000

_REVISION = "link_hosts"
_MAX_PARAMETERS = 500


class Suspect(Struct):
    host: str
    site: str
    senders: str  # A few different ones, with spaces between them.
    since: int
    is_listed: int
    expires_at: int


@dataclass(frozen=True, eq=False)
class ListedHosts(Snapshot):
    revision: int = 0
    until: Mapping[str, int] = field(default_factory=dict)
    vouched: frozenset[str] = frozenset()  # "HOST OWNER", where the owner has reported it in good mail.

    def refreshed(self, connection: Connection) -> Self:
        revision = revisions.current(connection, _REVISION)
        if revision == self.revision:
            return self
        # In one row, as the lists are, to keep off the GIL.
        (text,) = connection.execute(
            "SELECT group_concat(host || ' ' || expires_at, ' ') FROM suspect_hosts WHERE is_listed = 1"
        ).fetchone()
        words = (text or "").split()
        (pairs,) = connection.execute(
            "SELECT group_concat(host || ' ' || owner, ?) FROM vouched_hosts "
            "WHERE host IN (SELECT host FROM suspect_hosts WHERE is_listed = 1)",
            ("\x1f",),
        ).fetchone()
        until = dict(zip(words[::2], map(int, words[1::2]), strict=True))
        return type(self)(revision, until, frozenset(pairs.split("\x1f") if pairs else ()))


def vouch_as(connection: Connection, owner: str, digest: bytes, hosts: Collection[str]) -> None:
    """The hosts in a message that this owner calls good, in place of what they said of it before.

    Unlike `vouch_for` it leaves listings in place: it binds nobody else, and can be taken back.
    """
    removal = "DELETE FROM vouched_hosts WHERE owner = ? AND digest = ? RETURNING host"
    earlier = [host for (host,) in connection.execute(removal, (owner, digest))]
    connection.executemany(
        "INSERT INTO vouched_hosts (owner, digest, host) VALUES (?, ?, ?)",
        [(owner, digest, host) for host in hosts],
    )
    if any(suspect.is_listed for suspect in suspects_among(connection, [*earlier, *hosts], 0).values()):
        revisions.advance(connection, _REVISION)


def vouch_for(connection: Connection, sites: Collection[str], now: int, is_lasting: bool = False) -> None:
    """Note sites as good, and forget all suspicion of them. Lasting ones never expire or make way."""
    for chunk, marks in _chunks(sites):
        changed = connection.execute(
            "INSERT INTO good_sites (site, seen_at, is_lasting) "
            f"VALUES {', '.join([f'(?, {now:d}, {is_lasting:d})'] * len(chunk))} "
            "ON CONFLICT (site) DO UPDATE SET seen_at = excluded.seen_at, is_lasting = excluded.is_lasting "
            "WHERE good_sites.is_lasting = 0 "
            f"AND (excluded.is_lasting = 1 OR good_sites.seen_at < excluded.seen_at - {DAY_SECONDS})",
            chunk,
        ).rowcount
        if changed:  # Seldom: most good mail links to sites that were seen today.
            cleared = connection.execute(
                f"DELETE FROM suspect_hosts WHERE site IN ({marks}) RETURNING is_listed", chunk
            )
            if (1,) in cleared.fetchall():
                revisions.advance(connection, _REVISION)
            _trim(connection, "good_sites", "site", "is_lasting = 0", "seen_at", MAX_GOOD_SITES)


def good_among(connection: Connection, sites: Collection[str]) -> set[str]:
    return {
        site
        for chunk, marks in _chunks(sites)
        for (site,) in connection.execute(f"SELECT site FROM good_sites WHERE site IN ({marks})", chunk)
    }


def good_site_count(connection: Connection) -> int:
    return int(connection.execute("SELECT count(*) FROM good_sites").fetchone()[0])


def suspects_among(connection: Connection, hosts: Collection[str], now: int) -> dict[str, Suspect]:
    return {
        row[0]: Suspect(*row)
        for chunk, marks in _chunks(hosts)
        for row in connection.execute(
            "SELECT host, site, senders, since, is_listed, expires_at FROM suspect_hosts "
            f"WHERE host IN ({marks}) AND expires_at > ?",
            (*chunk, now),
        )
    }


def put(connection: Connection, suspects: Collection[Suspect]) -> None:
    connection.executemany(
        "INSERT INTO suspect_hosts (host, site, senders, since, is_listed, expires_at) "
        "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (host) DO UPDATE SET senders = excluded.senders, "
        "since = excluded.since, is_listed = excluded.is_listed, expires_at = excluded.expires_at",
        map(astuple, suspects),
    )
    for is_listed in {suspect.is_listed for suspect in suspects}:
        limit = MAX_LISTED if is_listed else MAX_SUSPECTS
        _trim(connection, "suspect_hosts", "host", f"is_listed = {is_listed:d}", "expires_at", limit)
        if is_listed:
            revisions.advance(connection, _REVISION)


def expire(connection: Connection) -> int:
    """Returns how many listings and suspicions had run out."""
    now = time.time()
    connection.execute(
        "DELETE FROM good_sites WHERE is_lasting = 0 AND seen_at < ?", (now - GOOD_SITE_SECONDS,)
    )
    return connection.execute("DELETE FROM suspect_hosts WHERE expires_at <= ?", (now,)).rowcount


def _trim(connection: Connection, table: str, key: str, which: str, age: str, limit: int) -> None:
    """Keep the newest of these rows. Counting a whole table is quick, and mostly shows that all may stay."""
    if connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] > limit:
        connection.execute(
            f"DELETE FROM {table} WHERE {key} IN "
            f"(SELECT {key} FROM {table} WHERE {which} ORDER BY {age} DESC LIMIT {2**31} OFFSET ?)",
            (limit - limit // 10,),  # With room to spare, so that this is seldom needed.
        )


def _chunks(values: Iterable[str]) -> Iterator[tuple[list[str], str]]:
    """Each with its parameter marks."""
    remaining = list(values)
    for start in range(0, len(remaining), _MAX_PARAMETERS):
        chunk = remaining[start : start + _MAX_PARAMETERS]
        yield chunk, ", ".join("?" * len(chunk))


STORE = Store(
    migrations={
        1: [
            "CREATE TABLE good_sites (site TEXT PRIMARY KEY, seen_at INTEGER NOT NULL, is_lasting INTEGER)",
            "CREATE INDEX idx_good_sites_is_lasting_seen_at ON good_sites (is_lasting, seen_at)",
            """CREATE TABLE suspect_hosts (
                host TEXT PRIMARY KEY, site TEXT NOT NULL, senders TEXT NOT NULL, since INTEGER NOT NULL,
                is_listed INTEGER NOT NULL, expires_at INTEGER NOT NULL
            )""",
            "CREATE INDEX idx_suspect_hosts_is_listed_expires_at ON suspect_hosts (is_listed, expires_at)",
            "CREATE INDEX idx_suspect_hosts_site ON suspect_hosts (site)",
            """CREATE TABLE vouched_hosts (
                owner TEXT, digest BLOB, host TEXT, PRIMARY KEY (owner, digest, host)
            )""",
            "CREATE INDEX idx_vouched_hosts_host ON vouched_hosts (host)",
        ],
    },
    upkeep={"Link hosts": lambda connection, _: f"{expire(connection):,} expired"},
)
