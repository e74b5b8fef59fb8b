"""What lets the console search and count the history, and list the newest held mail, quickly."""

from sqlite_utils import Database


def create(database: Database) -> None:
    # The short columns come first, since SQLite reaches a column by way of those before it.
    span = {"start_id": int, "stop_id": int, "earliest": float, "latest": float}
    keys = span | dict.fromkeys(["recipients", "subject", "senders", "queue_ids", "message_id"], bytes)
    database.create_table("history_keys", keys, pk="start_id", not_null=set(keys))
    tallies = span | dict.fromkeys(["quarters", "scores", "findings", "senders", "users"], bytes)
    database.create_table("history_tallies", tallies, pk=("start_id", "stop_id"), not_null=set(tallies))
    database.table("quarantined_messages").create_index(["held_at", "id"])
