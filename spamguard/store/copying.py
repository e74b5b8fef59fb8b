"""Copying tables from one database to another, of either engine: for a backup, a restore and a move."""

from collections.abc import Iterable

from spamguard.store import revisions
from spamguard.store.connection import Connection, TooLong
from spamguard.store.database import VERSION
from spamguard.store.schema.layout import Table, layout

# What the target has in these stays, and the source only adds to it. No mail is lost, and no old password
# comes back.
_ADDED_TO = frozenset({"quarantined_messages", "quarantined_copies", "postmaster_password"})
# What is good for one use or for a short time is not revived. The models are copied as files.
_LEFT_ALONE = frozenset({"passes", "login_tokens", "login_attempts", "shared_models"})
_COUNTERS = "revisions"
_SHOWN_CHARACTERS = 80


def copy(source: Connection, target: Connection, *, whole: bool = False) -> dict[str, int]:
    """Make the target hold the source's data. Returns how many rows each table has gained or been given.

    Call it in `reading` or `writing` of the source, and `writing` of the target. `whole` is for a source that
    goes out of use, whose sessions and passes are therefore still good.
    """
    counts = {}
    for table in layout(VERSION):
        try:
            if table.name == _COUNTERS:
                revisions.leap(target, revisions.every(source))
            elif table.name in _ADDED_TO or (whole and table.name in _LEFT_ALONE):
                counts[table.name] = _add(source, target, table)
            elif table.name not in _LEFT_ALONE:
                counts[table.name] = _replace(source, target, table)
        except TooLong as error:
            raise TooLong(
                f"Nothing was copied, as {_longest_key(source, table)[:_SHOWN_CHARACTERS]!r}... in "
                f"{table.name} is too long for PostgreSQL: remove it while the site is on SQLite"
            ) from error
    return counts


def replaceable(connection: Connection) -> list[str]:
    """The tables whose rows a copy into this database would destroy."""
    spared = _ADDED_TO | _LEFT_ALONE | {_COUNTERS}
    names = [table.name for table in layout(VERSION) if table.name not in spared]
    return [name for name in names if connection.execute(f"SELECT 1 FROM {name} LIMIT 1").fetchall()]


def _replace(source: Connection, target: Connection, table: Table) -> int:
    target.execute(f"DELETE FROM {table.name}")
    target.insert(table.name, list(table.columns), _rows(source, table))
    if table.numbers_itself:
        target.number_after(table.name)
    return _count(target, table)


def _add(source: Connection, target: Connection, table: Table) -> int:
    before, places = _count(target, table), ", ".join("?" * len(table.columns))
    target.executemany(
        f"INSERT INTO {table.name} ({', '.join(table.columns)}) VALUES ({places}) ON CONFLICT DO NOTHING",
        _rows(source, table),
    )
    return _count(target, table) - before


def _rows(connection: Connection, table: Table) -> Iterable[tuple[object, ...]]:
    order = " ORDER BY id" if table.numbers_itself else ""  # The quickest to add, and to scan afterwards.
    return connection.stream(f"SELECT {', '.join(table.columns)} FROM {table.name}{order}")


def _longest_key(connection: Connection, table: Table) -> str:
    keys = connection.stream(f"SELECT {', '.join(table.key)} FROM {table.name}")
    return max((" ".join(map(str, key)) for key in keys), key=len)


def _count(connection: Connection, table: Table) -> int:
    return int(connection.execute(f"SELECT count(*) FROM {table.name}").fetchone()[0])
