"""The history's ids, cut into the spans that `index` sums up: blocks, and volumes of blocks.

A span's summary is either true or absent. Readers go to the rows themselves where it is absent, and
whoever changes or removes rows calls `forget`.
"""

from collections.abc import Iterable

from spamguard.db.connection import Connection

BLOCK_ROWS = 1024  # Searched in under a millisecond, and summed up in ten.
VOLUME_ROWS = 64 * BLOCK_ROWS

# A block's keys hold each piece of its rows' keys once, with this on both sides.
SEPARATORS = {"recipients": b"\n", "subject": b"\n", "senders": b"\n", "queue_ids": b" ", "message_id": b"\n"}


def ids_in_use(connection: Connection) -> range:
    # Asked for together, the two would cost SQLite a scan.
    query = "SELECT (SELECT min(id) FROM history), (SELECT max(id) FROM history)"
    ((first, last),) = connection.execute(query).fetchall()
    return range(first, last + 1) if last else range(0)


def covering(ids: range, size: int) -> list[range]:
    """The spans of this size that hold any of these ids, the newest first."""
    starts = range(_start(ids.start, size), ids.stop, size) if ids else ()
    return [range(start, start + size) for start in reversed(starts)]


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def forget(connection: Connection, changed_ids: Iterable[int]) -> None:
    """Call it after the change, in the same transaction."""
    # SQLite gives out the ids beyond the last row again, so no summary may reach there either.
    next_id = ids_in_use(connection).stop
    starts = {_start(row_id, BLOCK_ROWS) for row_id in (*changed_ids, next_id)}
    for table in ("history_keys", "history_tallies"):
        connection.execute(f"DELETE FROM {table} WHERE start_id >= ?", (next_id,))
        for start in starts:
            removal = f"DELETE FROM {table} WHERE start_id IN (?, ?) AND stop_id > ?"
            connection.execute(removal, (start, _start(start, VOLUME_ROWS), start))


def _start(row_id: int, size: int) -> int:
    return row_id - (row_id - 1) % size  # Ids start at 1.
