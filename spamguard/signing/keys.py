"""The site's private keys. They are in the database, so that backups have them and all machines share them.

Of a domain's keys of one algorithm, the one that was last put in use signs. The earlier ones are retired, and
one that was never in use is waiting for its DNS record. Changes are made inside `writing`.
"""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.database import Database
from spamguard.db.revisions import Snapshot
from spamguard.db.store import Store
from spamguard.message.sites import site_of

RSA, ED25519 = "rsa", "ed25519"  # As k= names them.
SINCE_VERSION = 5  # Of the database.

_REVISION = "dkim_keys"


class Key(Struct, frozen=True):
    """A row of the table."""

    domain: str
    selector: str
    algorithm: str
    private: bytes  # PKCS #8, in DER.
    created_at: float
    used_since: float = 0.0

    @property
    def name(self) -> str:
        """Of its DNS record."""
        return f"{self.selector}._domainkey.{self.domain}"

    def __repr__(self) -> str:
        return f"<the key of {self.name}>"  # No log or traceback is to show the rest.


@dataclass(frozen=True, eq=False)
class Keyring(Snapshot):
    """The keys that sign."""

    is_wanted: bool = True
    revision: int = 0
    by_domain: Mapping[str, list[Key]] = field(default_factory=dict)

    @classmethod
    def for_command(cls, database: Database, user: str | None) -> Self:
        return cls(is_wanted=False)  # Only the milter and the relay sign.

    def refreshed(self, connection: Connection) -> Self:
        if not self.is_wanted or (revision := revisions.current(connection, _REVISION)) == self.revision:
            return self
        by_domain: dict[str, list[Key]] = {}
        for key in in_use(every(connection)):
            by_domain.setdefault(key.domain, []).append(key)
        return replace(self, revision=revision, by_domain=by_domain)

    def of(self, domain: str) -> list[Key]:
        return self.by_domain.get(domain, [])

    def covering(self, domain: str) -> list[Key]:
        """Its own, or else those of its registered domain, which DMARC's relaxed alignment accepts."""
        return self.of(domain) or self.of(site_of(domain))


def every(connection: Connection, domain: str | None = None) -> list[Key]:
    """By domain, and the oldest first."""
    columns = ", ".join(Key.__struct_fields__)
    rows = connection.execute(f"SELECT {columns} FROM dkim_keys ORDER BY domain, created_at, selector")
    return [Key(*row) for row in rows if domain in (None, row[0])]


def in_use(keys: Iterable[Key]) -> list[Key]:
    used = sorted((key for key in keys if key.used_since), key=lambda key: key.used_since)
    return list({(key.domain, key.algorithm): key for key in used}.values())


def new(domain: str, selector: str, algorithm: str, private: bytes, others: Iterable[Key]) -> Key:
    """A domain's first key of an algorithm signs at once. A later one waits until DNS has its record."""
    now, is_first = time.time(), all(key.algorithm != algorithm for key in in_use(others))
    return Key(domain, selector, algorithm, private, now, now if is_first else 0.0)


def add(connection: Connection, key: Key) -> None:
    connection.insert("dkim_keys", Key.__struct_fields__, [astuple(key)])
    revisions.advance(connection, _REVISION)


def use(connection: Connection, key: Key) -> None:
    # The machine that put the present key in use may have had a faster clock.
    since = max(time.time(), *(other.used_since + 1 for other in every(connection, key.domain)))
    connection.execute(
        "UPDATE dkim_keys SET used_since = ? WHERE domain = ? AND selector = ?",
        (since, key.domain, key.selector),
    )
    revisions.advance(connection, _REVISION)


def remove(connection: Connection, key: Key) -> None:
    connection.execute("DELETE FROM dkim_keys WHERE domain = ? AND selector = ?", (key.domain, key.selector))
    revisions.advance(connection, _REVISION)


STORE = Store(
    migrations={
        SINCE_VERSION: [
            "CREATE TABLE dkim_keys (domain TEXT NOT NULL, selector TEXT NOT NULL, algorithm TEXT NOT NULL, "
            "private BLOB NOT NULL, created_at REAL NOT NULL, used_since REAL NOT NULL, "
            "PRIMARY KEY (domain, selector))"
        ]
    },
    merged=("dkim_keys",),  # A restore must not lose the key that DNS has now.
)
