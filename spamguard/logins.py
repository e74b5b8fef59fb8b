"""Who may use the console. Of each secret only a hash is kept, so a copy of the database logs nobody in."""

import hashlib
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum

from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.db.store import Record, Store

POSTMASTER = ""  # In place of a user's name, none of which is empty.


class TokenKind(StrEnum):
    SESSION = "session"
    LINK = "link"  # Can be exchanged for a session, once.
    USED_LINK = "used link"  # Briefly lets the browser that used a link, and no other, use it again.
    BROWSER = "browser"  # Opens nothing. It shows that this browser has logged in before.


def new_token() -> str:
    return secrets.token_hex(20)  # Letters and digits only: no mail program ends a link early.


def issue(connection: Connection, kind: TokenKind, user: str, seconds: float, token: str = "") -> str:
    token, now = token or new_token(), time.time()
    connection.execute("DELETE FROM login_tokens WHERE expires_at <= ?", (expiry_time(connection),))
    connection.execute(
        "INSERT INTO login_tokens (hash, kind, user_name, expires_at) VALUES (?, ?, ?, ?)",
        (_hash(token), kind.value, user, now + seconds),
    )
    return token


def holder(connection: Connection, kind: TokenKind, token: str) -> str | None:
    row = connection.execute(
        "SELECT user_name FROM login_tokens WHERE hash = ? AND kind = ? AND expires_at > ?",
        (_hash(token), kind.value, time.time()),
    ).fetchone()
    return str(row[0]) if row else None


def revoke(connection: Connection, kind: TokenKind, token: str) -> str | None:
    """Returns its holder, to only one of any number of callers."""
    which = "hash = ? AND kind = ? AND expires_at > ?"
    rows = connection.take("login_tokens", "user_name", which, (_hash(token), kind.value, time.time()))
    return str(rows[0][0]) if rows else None


def revoke_all(connection: Connection, kind: TokenKind, user: str) -> None:
    connection.execute("DELETE FROM login_tokens WHERE kind = ? AND user_name = ?", (kind.value, user))


def erase(connection: Connection, user: str) -> int:
    """Logs them out everywhere, and makes their links useless. Returns the number of tokens."""
    return connection.execute("DELETE FROM login_tokens WHERE user_name = ?", (user,)).rowcount


def password_hash(connection: Connection) -> str | None:
    row = connection.execute("SELECT hash FROM postmaster_password").fetchone()
    return str(row[0]) if row else None


def set_password_hash(connection: Connection, hashed: str) -> None:
    """Whoever knew the old password is logged out, and no earlier guess counts against the new one."""
    with writing(connection):
        connection.execute("DELETE FROM postmaster_password")
        connection.execute("INSERT INTO postmaster_password (id, hash) VALUES (1, ?)", (hashed,))
        connection.execute("DELETE FROM login_attempts")
        erase(connection, POSTMASTER)


def take_attempt(connection: Connection, allowed: Mapping[str, int], seconds: float) -> float:
    """Counts one for each source, unless one has had all that it is allowed: then returns how long to wait.

    It is counted before the password is checked, so guesses sent at once gain nothing.
    """
    now = time.time()
    if wait := _wait(connection, allowed, now):  # A flood of refusals must not take the lock from mail.
        return wait
    with writing(connection):
        if wait := _wait(connection, allowed, now):
            return wait
        connection.execute("DELETE FROM login_attempts WHERE expires_at <= ?", (now,))
        connection.executemany(
            "INSERT INTO login_attempts (source, attempts, expires_at) VALUES (?, 1, ?) "
            "ON CONFLICT (source) DO UPDATE SET attempts = login_attempts.attempts + 1",
            [(_hash(source), now + seconds) for source in allowed],
        )
    return 0.0


def return_attempt(connection: Connection, sources: Iterable[str]) -> None:
    """It was no wrong guess. The others stand, or a guesser could clear them by logging in as themselves."""
    connection.executemany(
        "UPDATE login_attempts SET attempts = attempts - 1 WHERE source = ?",
        [(_hash(source),) for source in sources],
    )


def _wait(connection: Connection, allowed: Mapping[str, int], now: float) -> float:
    query = "SELECT expires_at FROM login_attempts WHERE source = ? AND attempts >= ?"
    ends = [
        end for source, most in allowed.items() for (end,) in connection.execute(query, (_hash(source), most))
    ]
    return float(max([now, *ends]) - now)


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _export(connection: Connection, user: str) -> Iterator[Record]:
    query = "SELECT kind, expires_at FROM login_tokens WHERE user_name = ? ORDER BY expires_at"
    for kind, expires_at in connection.execute(query, (user,)).fetchall():
        yield "login", {"token": kind, "expires_at": expires_at}


STORE = Store(
    migrations={
        2: [
            "CREATE TABLE postmaster_password (id INTEGER PRIMARY KEY, hash TEXT NOT NULL)",
            """CREATE TABLE login_tokens (
                hash BLOB PRIMARY KEY, kind TEXT NOT NULL, user_name TEXT NOT NULL,
                expires_at REAL NOT NULL
            )""",
            "CREATE INDEX idx_login_tokens_expires_at ON login_tokens (expires_at)",
            """CREATE TABLE login_attempts (
                source BLOB PRIMARY KEY, attempts INTEGER NOT NULL, expires_at REAL NOT NULL
            )""",
            "CREATE INDEX idx_login_attempts_expires_at ON login_attempts (expires_at)",
        ],
    },
    export=_export,
    erase=lambda connection, user: {"logins": erase(connection, user)},
    merged=["postmaster_password"],  # So that no old one comes back.
    transient=["login_tokens", "login_attempts"],
)
