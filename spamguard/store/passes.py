"""Secrets that are good for one use, for a limited time."""

import time

from spamguard.store.connection import Connection


def issue(connection: Connection, secret: bytes, seconds: float) -> None:
    connection.execute(
        "INSERT INTO passes (secret, expires_at) VALUES (?, ?)", (secret, time.time() + seconds)
    )


def redeem(connection: Connection, secret: bytes) -> bool:
    """Use it up. True for one caller at most."""
    valid, values = "FROM passes WHERE secret = ? AND expires_at > ?", (secret, time.time())
    # Reading first, so that a forged pass never waits for the lock that writing needs.
    is_known = connection.execute(f"SELECT 1 {valid}", values).fetchall()
    return bool(is_known and connection.execute(f"DELETE {valid}", values).rowcount)


def expire(connection: Connection) -> None:
    connection.execute("DELETE FROM passes WHERE expires_at <= ?", (time.time(),))
