"""The tables that the migrations make, read back from a database in memory."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from sqlite_utils import Database
from sqlite_utils.db import Index

from spamguard.store import schema


@dataclass(frozen=True)
class Table:
    name: str
    columns: Mapping[str, type]
    not_null: frozenset[str]
    key: Sequence[str]
    indexes: Sequence[Index]

    @property
    def numbers_itself(self) -> bool:
        return list(self.key) == ["id"] and self.columns["id"] is int


def layout(version: int) -> list[Table]:
    """After so many migrations."""
    with closing(Database(memory=True, execute_plugins=False)) as database:
        for migration in schema.MIGRATIONS[:version]:
            migration(database)
        return [
            Table(
                table.name,
                table.columns_dict,
                frozenset(column.name for column in table.columns if column.notnull),
                [column.name for column in sorted(table.columns, key=lambda one: one.is_pk) if column.is_pk],
                [index for index in table.indexes if index.origin == "c"],  # Not the key's own.
            )
            for table in database.tables
        ]
