"""How much mail people have lately reported, which shows how often the filter is wrong."""

from typing import NamedTuple

from spamguard.store.connection import Connection
from spamguard.store.reports import NEUTRAL


class Reported(NamedTuple):
    spam: int
    good: int


def since(connection: Connection, start: float) -> Reported:
    row = connection.execute(
        "SELECT count(CASE WHEN rating < ? THEN 1 END), count(CASE WHEN rating > ? THEN 1 END) "
        "FROM reports WHERE reported_at >= ?",
        (NEUTRAL, NEUTRAL, start),
    ).fetchone()
    return Reported(*row)
