"""The reputation store's tables: their migrations and upkeep, and the export and erasure of a user."""

from collections.abc import Iterator

from spamguard.checks.reputation import store
from spamguard.checks.reputation.store import NEVER, RecordState, hashed, host_id, site_id
from spamguard.db.connection import Connection
from spamguard.db.store import Record, Store
from spamguard.durations import DAY_SECONDS
from spamguard.reports import SITE
from spamguard.settings import Settings, owners

# Their columns only, since a new database drops them in the same transaction.
_FIRST_TABLES = [
    """CREATE TABLE correspondents (
        id INTEGER PRIMARY KEY, user_hash INTEGER NOT NULL, author_hash INTEGER NOT NULL,
        kind INTEGER NOT NULL, days INTEGER NOT NULL, since INTEGER NOT NULL,
        seen_at INTEGER NOT NULL, expires_at INTEGER NOT NULL, revision INTEGER NOT NULL
    )""",
    "CREATE TABLE reported_authors (user_hash INTEGER, digest BLOB, author_hash INTEGER)",
    "CREATE TABLE good_sites (site TEXT, seen_at INTEGER, is_lasting INTEGER)",
    """CREATE TABLE suspect_hosts (
        host TEXT, site TEXT, senders TEXT, since INTEGER, is_listed INTEGER, expires_at INTEGER
    )""",
    "CREATE TABLE vouched_hosts (owner TEXT, digest BLOB, host TEXT)",
]
_TABLES = [
    """CREATE TABLE reputation (
        id INTEGER PRIMARY KEY, state INTEGER NOT NULL,
        user_hash INTEGER NOT NULL DEFAULT 0, subject_hash INTEGER NOT NULL DEFAULT 0,
        since INTEGER NOT NULL, seen_at INTEGER NOT NULL, expires_at INTEGER NOT NULL,
        good INTEGER NOT NULL DEFAULT 0, days INTEGER NOT NULL DEFAULT 0, spam INTEGER NOT NULL DEFAULT 0,
        host TEXT NOT NULL DEFAULT '', senders TEXT NOT NULL DEFAULT '', revision INTEGER NOT NULL DEFAULT 0
    )""",
    # Partial, since most rows have 0. SQLite uses one only for a query that repeats its condition.
    "CREATE INDEX idx_reputation_revision ON reputation (revision) WHERE revision <> 0",
    "CREATE INDEX idx_reputation_state_expires_at ON reputation (state, expires_at)",
    "CREATE INDEX idx_reputation_subject_hash ON reputation (subject_hash) WHERE subject_hash <> 0",
    """CREATE TABLE reputation_reports (
        user_hash INTEGER NOT NULL, digest BLOB NOT NULL, subject_hash INTEGER NOT NULL,
        PRIMARY KEY (user_hash, digest, subject_hash)
    )""",
    "CREATE INDEX idx_reputation_reports_subject_hash ON reputation_reports (subject_hash)",
]
_CARRY_CORRESPONDENTS_OVER = [
    """INSERT INTO reputation
        (id, state, user_hash, subject_hash, since, seen_at, expires_at, good, days, revision)
    SELECT id, kind, user_hash, author_hash, since, seen_at, expires_at, days, days, revision
    FROM correspondents""",
    "INSERT INTO reputation_reports SELECT user_hash, digest, author_hash FROM reported_authors",
    "UPDATE revisions SET name = 'reputation added' WHERE name = 'correspondents added'",
    "UPDATE revisions SET name = 'reputation removed' WHERE name = 'correspondents removed'",
]
_DROP_FIRST_TABLES = [
    "DROP TABLE correspondents",
    "DROP TABLE reported_authors",
    "DROP TABLE good_sites",
    "DROP TABLE suspect_hosts",
    "DROP TABLE vouched_hosts",
]


def _carry_link_hosts_over(connection: Connection) -> None:
    """Without the senders of a suspect host's spam, which were not authenticated."""
    rows: list[tuple[object, ...]] = []
    for site, at, is_lasting in connection.execute("SELECT site, seen_at, is_lasting FROM good_sites"):
        state = RecordState.TRUSTED_SITE if is_lasting else RecordState.GOOD_SITE
        rows.append(
            (site_id(site), int(state), 0, at, at, NEVER if is_lasting else at + 400 * DAY_SECONDS, "")
        )
    suspects = connection.execute("SELECT host, site, since, is_listed, expires_at FROM suspect_hosts")
    for host, site, at, is_listed, expires_at in suspects:
        state = RecordState.LISTED_HOST if is_listed else RecordState.SUSPECT_HOST
        rows.append((host_id(host), int(state), site_id(site), at, at, expires_at, host))
    columns = "id", "state", "subject_hash", "since", "seen_at", "expires_at", "host"
    connection.insert("reputation", columns, rows)
    vouched = [
        (
            hashed(SITE if owner == owners.SITE else owner.removeprefix(owners.of_user(""))),
            digest,
            host_id(host),
        )
        for owner, digest, host in connection.execute("SELECT owner, digest, host FROM vouched_hosts")
    ]
    connection.insert("reputation_reports", ("user_hash", "digest", "subject_hash"), vouched)


def _expire_hosts(connection: Connection, _: Settings) -> str:
    return f"{store.expire(connection, RecordState.NEW_SITE, RecordState.LISTED_HOST):,} expired"


def _expire_senders(connection: Connection, _: Settings) -> str:
    expired = store.expire(connection, RecordState.NEW_CORRESPONDENT, RecordState.AUTHENTICATED_MESSAGE)
    return f"{expired:,} expired"


def _export(connection: Connection, user: str) -> Iterator[Record]:
    query = "SELECT count(*) FROM reputation WHERE user_hash = ?"
    if hashes := connection.execute(query, (hashed(user),)).fetchone()[0]:
        yield "correspondents", {"hashes": hashes}


def _erase(connection: Connection, user: str) -> dict[str, int]:
    """Their own records, and those that other users have of them."""
    return {"correspondents": store.remove(connection, "? IN (user_hash, subject_hash)", hashed(user))}


STORE = Store(
    migrations={
        1: _FIRST_TABLES,
        3: [*_TABLES, *_CARRY_CORRESPONDENTS_OVER, _carry_link_hosts_over, *_DROP_FIRST_TABLES],
    },
    upkeep={"Link hosts": _expire_hosts, "Known senders": _expire_senders},
    export=_export,
    erase=_erase,
)
