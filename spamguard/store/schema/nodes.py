"""What several machines share beside the site's data."""

from sqlite_utils import Database


def create(database: Database) -> None:
    pass
