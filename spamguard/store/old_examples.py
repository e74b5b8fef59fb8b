"""Removing the examples that are past their time."""

from spamguard.store.connection import Connection


def expire(connection: Connection, cutoff: float, spared: int) -> int:
    """Remove those from before `cutoff`, but for the `spared` latest of each class. Returns how many went."""
    statement = (
        "DELETE FROM examples WHERE is_spam = ? AND received_at < ? AND id NOT IN "
        "(SELECT id FROM examples WHERE is_spam = ? ORDER BY received_at DESC, id DESC LIMIT ?)"
    )
    return sum(connection.execute(statement, (label, cutoff, label, spared)).rowcount for label in (0, 1))
