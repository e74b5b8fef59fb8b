"""What each user's reports have done to the site's model, and the users whom the postmaster has muted."""

import time
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from spamguard.db.connection import Connection
from spamguard.db.store import Record, Store


class Refusal(StrEnum):
    """Why a model left out all of a user's reports of a class, or of both. The texts are stored."""

    CALLS_SPAM_GOOD = "calls plain spam good"
    CALLS_GOOD_SPAM = "calls good mail spam"
    COSTS_OTHERS = "would cost the others too much"


class Influence(NamedTuple):
    """How many of a user's reports a model was fitted on."""

    user: str
    good: int
    spam: int
    refusal: str = ""


def record(connection: Connection, version: str, influences: Iterable[Influence]) -> None:
    """In `writing`. It is kept only for the live model and the previous one."""
    connection.execute("DELETE FROM influences WHERE version = ?", (version,))
    rows = [(version, *one) for one in influences]
    connection.insert("influences", ("version", "user_name", "good", "spam", "refusal"), rows)
    connection.execute("DELETE FROM influences WHERE version NOT IN (SELECT version FROM model_origins)")


def on_model(connection: Connection, version: str) -> dict[str, Influence]:
    query = "SELECT user_name, good, spam, refusal FROM influences WHERE version = ? ORDER BY user_name"
    return {row[0]: Influence(*row) for row in connection.execute(query, (version,))}


def muted(connection: Connection) -> set[str]:
    return {user for (user,) in connection.execute("SELECT user_name FROM muted_users")}


def mute(connection: Connection, user: str) -> None:
    statement = "INSERT INTO muted_users (user_name, since) VALUES (?, ?) ON CONFLICT (user_name) DO NOTHING"
    connection.execute(statement, (user, time.time()))


def unmute(connection: Connection, user: str) -> int:
    return connection.execute("DELETE FROM muted_users WHERE user_name = ?", (user,)).rowcount


def _export(connection: Connection, user: str) -> Iterator[Record]:
    for (since,) in connection.execute("SELECT since FROM muted_users WHERE user_name = ?", (user,)):
        yield "muted", {"since": since}
    query = "SELECT version, good, spam, refusal FROM influences WHERE user_name = ?"
    for row in connection.execute(query, (user,)):
        yield "influence", dict(zip(("model", "good", "spam", "refusal"), row, strict=True))


def _erase(connection: Connection, user: str) -> dict[str, int]:
    connection.execute("DELETE FROM influences WHERE user_name = ?", (user,))
    return {"mutes": unmute(connection, user)}


STORE = Store(
    migrations={
        8: [
            """CREATE TABLE influences (
                version TEXT NOT NULL, user_name TEXT NOT NULL, good INTEGER NOT NULL, spam INTEGER NOT NULL,
                refusal TEXT NOT NULL, PRIMARY KEY (version, user_name)
            )""",
            "CREATE TABLE muted_users (user_name TEXT PRIMARY KEY, since REAL NOT NULL)",
        ],
    },
    export=_export,
    erase=_erase,
)
