"""The thresholds that users have set for themselves."""

from sqlite_utils import Database


def create(database: Database) -> None:
    columns = {"user_name": str, "tag_at": float}
    database.create_table("thresholds", columns, pk="user_name", not_null=set(columns))
