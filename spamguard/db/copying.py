"""Copying every table from one database to another, of either engine: for a backup, a restore or a move."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

from spamguard.db import revisions
from spamguard.db.connection import Connection, TooLong
from spamguard.db.sqlite import Sqlite
from spamguard.db.store import Store, migrate

_COUNTERS = "revisions"
_SHOWN_CHARACTERS = 80


class TableLayout(NamedTuple):
    name: str
    columns: Sequence[str]
    key: Sequence[str]
    numbers_itself: bool


def layouts(stores: Sequence[Store]) -> list[TableLayout]:
    """Of the tables that the migrations make, read back from a database in memory."""
    found = []
    with closing(Sqlite.in_memory()) as model:
        migrate(model, stores)
        for (name,) in model.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            columns = model.execute("SELECT name, type, pk FROM pragma_table_info(?)", (name,)).fetchall()
            key = [(column, kind) for column, kind, place in columns if place]
            names = [column for column, _, _ in columns]
            found.append(TableLayout(name, names, [column for column, _ in key], key == [("id", "INTEGER")]))
    return found


def copy_tables(
    stores: Sequence[Store], source: Connection, target: Connection, *, whole: bool = False
) -> dict[str, int]:
    """Make the target hold the source's data. Returns how many rows each table has gained or been given.

    Call it in `reading` or `writing` of the source, and `writing` of the target. `whole` is for a source that
    goes out of use, whose sessions and passes are therefore still good.
    """
    counts = {}
    merged = {name for store in stores for name in store.merged}
    transient = {name for store in stores for name in store.transient}
    for table in layouts(stores):
        try:
            if table.name == _COUNTERS:
                revisions.leap(target, revisions.every(source))
            elif table.name in merged or (whole and table.name in transient):
                counts[table.name] = _add(source, target, table)
            elif table.name not in transient:
                counts[table.name] = _replace(source, target, table)
        except TooLong as error:
            raise TooLong(
                f"Nothing was copied, as {_longest_key(source, table)[:_SHOWN_CHARACTERS]!r}... in "
                f"{table.name} is too long for PostgreSQL: remove it while the site is on SQLite"
            ) from error
    return counts


def replaceable(stores: Sequence[Store], connection: Connection) -> list[str]:
    """The tables whose rows a copy into this database would destroy."""
    spared = {_COUNTERS, *(name for store in stores for name in (*store.merged, *store.transient))}
    names = [table.name for table in layouts(stores) if table.name not in spared]
    return [name for name in names if connection.execute(f"SELECT 1 FROM {name} LIMIT 1").fetchall()]


def _replace(source: Connection, target: Connection, table: TableLayout) -> int:
    target.execute(f"DELETE FROM {table.name}")
    target.insert(table.name, list(table.columns), _rows(source, table))
    if table.numbers_itself:
        target.number_after(table.name)
    return _count(target, table)


def _add(source: Connection, target: Connection, table: TableLayout) -> int:
    before, places = _count(target, table), ", ".join("?" * len(table.columns))
    target.executemany(
        f"INSERT INTO {table.name} ({', '.join(table.columns)}) VALUES ({places}) ON CONFLICT DO NOTHING",
        _rows(source, table),
    )
    return _count(target, table) - before


def _rows(connection: Connection, table: TableLayout) -> Iterable[tuple[object, ...]]:
    order = " ORDER BY id" if table.numbers_itself else ""  # The quickest to add, and to scan afterwards.
    return connection.stream(f"SELECT {', '.join(table.columns)} FROM {table.name}{order}")


def _longest_key(connection: Connection, table: TableLayout) -> str:
    keys = connection.stream(f"SELECT {', '.join(table.key)} FROM {table.name}")
    return max((" ".join(map(str, key)) for key in keys), key=len)


def _count(connection: Connection, table: TableLayout) -> int:
    return int(connection.execute(f"SELECT count(*) FROM {table.name}").fetchone()[0])
