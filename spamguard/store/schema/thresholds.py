"""The thresholds that users have set for themselves."""

from sqlite_utils import Database


def create(database: Database) -> None:
    pass
