"""Summing up the history's full spans, after the fact, so that recording a message need not.

A block gets a row of keys, which tells `search` whether to look into it. Blocks and volumes
get a tally, for `tallies`.
"""

import math
import time

from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.history import PAUSE_SECONDS, spans
from spamguard.history.tallies import Tally

Summaries = dict[str, dict[str, object]]  # A row for each table.


def catch_up(connection: Connection, seconds: float = math.inf) -> int:
    """Sum up what is due, the newest first, for about this long. Returns the number of spans: 0 if none was.

    Each span is a short transaction, and any number of processes may do this at once.
    """
    deadline, done = time.monotonic() + seconds, 0
    for span in _due(connection):
        _sum_up(connection, span)
        done += 1
        if time.monotonic() > deadline:
            break
        time.sleep(PAUSE_SECONDS)
    return done


def _due(connection: Connection) -> list[range]:
    """Not those at the two ends, which are still filling or already expiring. A volume follows its blocks."""
    ids = spans.ids_in_use(connection)
    stored = {range(*row) for row in connection.execute("SELECT start_id, stop_id FROM history_tallies")}
    return [
        span
        for volume in spans.covering(ids, spans.VOLUME_ROWS)
        for span in (*spans.covering(volume, spans.BLOCK_ROWS), volume)
        if span not in stored and spans.overlap(span, ids) == span
    ]


def _sum_up(connection: Connection, span: range) -> None:
    """Outside the write lock, which mail may be waiting for. If the span changed meanwhile, it stays due."""
    is_block = len(span) == spans.BLOCK_ROWS
    before = _state(connection, span, is_block)
    summaries = _of_block(connection, span) if is_block else _of_volume(connection, span)
    with writing(connection):
        # Ids commit in order, so no row is still to come into a span that reaches no further than the last.
        if span[-1] in spans.ids_in_use(connection) and _state(connection, span, is_block) == before:
            for table, row in summaries.items():
                _insert(connection, table, {"start_id": span.start, "stop_id": span.stop} | row)


def _state(connection: Connection, span: range, is_block: bool) -> object:
    """Differs once a row has come, gone or been rewritten. A volume's goes by its blocks' tallies."""
    query = (
        "SELECT count(*), sum(length(entry)), max(at) FROM history WHERE id >= ? AND id < ?"
        if is_block
        else "SELECT count(*), sum(length(users)), max(latest) FROM history_tallies "
        "WHERE start_id >= ? AND start_id < ?"
    )
    return connection.execute(query, (span.start, span.stop)).fetchall()


def _of_block(connection: Connection, block: range) -> Summaries:
    query = f"SELECT at, {', '.join(spans.SEPARATORS)} FROM history WHERE id >= ? AND id < ?"
    rows = connection.execute(query, (block.start, block.stop)).fetchall()
    times = [row[0] for row in rows] or [0.0]
    period = {"earliest": min(times), "latest": max(times)}
    keys = {
        column: _distinct(separator, [row[place] for row in rows])
        for place, (column, separator) in enumerate(spans.SEPARATORS.items(), 1)
    }
    tally = Tally(connection)
    tally.add_rows(block)
    return {"history_keys": period | keys, "history_tallies": period | tally.packed()}


def _of_volume(connection: Connection, volume: range) -> Summaries:
    tally = Tally(connection)
    if not all(map(tally.add_stored, spans.covering(volume, spans.BLOCK_ROWS))):
        return {}
    query = "SELECT min(earliest), max(latest) FROM history_tallies WHERE start_id >= ? AND start_id < ?"
    ((earliest, latest),) = connection.execute(query, (volume.start, volume.stop)).fetchall()
    return {"history_tallies": {"earliest": earliest, "latest": latest} | tally.packed()}


def _distinct(separator: bytes, keys: list[bytes]) -> bytes:
    return separator + separator.join(dict.fromkeys(separator.join(keys).split(separator))) + separator


def _insert(connection: Connection, table: str, row: dict[str, object]) -> None:
    """Unless another process has just done so."""
    places = ", ".join("?" * len(row))
    statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({places}) ON CONFLICT DO NOTHING"
    connection.execute(statement, list(row.values()))
