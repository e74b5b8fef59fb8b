"""What lets the console search and count the history quickly."""

from sqlite_utils import Database


def create(database: Database) -> None:
    pass
