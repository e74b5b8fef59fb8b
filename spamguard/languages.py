"""The language that each user has chosen in the console. Their digests are written in it."""

from collections.abc import Iterator

from spamguard.db.connection import Connection
from spamguard.db.store import Record, Store

ENGLISH, CHINESE = "en", "zh"


def chosen_by(connection: Connection, user: str) -> str | None:
    row = connection.execute("SELECT language FROM languages WHERE user_name = ?", (user,)).fetchone()
    return str(row[0]) if row else None


def choose(connection: Connection, user: str, language: str) -> None:
    connection.execute(
        "INSERT INTO languages (user_name, language) VALUES (?, ?) "
        "ON CONFLICT (user_name) DO UPDATE SET language = excluded.language",
        (user, language),
    )


def _export(connection: Connection, user: str) -> Iterator[Record]:
    if language := chosen_by(connection, user):
        yield "language", {"language": language}


def _erase(connection: Connection, user: str) -> dict[str, int]:
    return {"language": connection.execute("DELETE FROM languages WHERE user_name = ?", (user,)).rowcount}


STORE = Store(
    migrations={11: ["CREATE TABLE languages (user_name TEXT PRIMARY KEY, language TEXT NOT NULL)"]},
    export=_export,
    erase=_erase,
)
