"""The postmaster's password, the console's sessions and the links in digests."""

from sqlite_utils import Database


def create(database: Database) -> None:
    pass
