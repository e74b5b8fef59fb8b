"""Which of a site's machines does tonight's upkeep: the first to ask."""

from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.db.store import Store
from spamguard.durations import HOUR_SECONDS

# Over half a day, so that machines in any two time zones still make one run a day between them.
MIN_HOURS_APART = 13


STORE = Store({2: ["CREATE TABLE nightly_runs (started_at REAL NOT NULL)"]})


def claim(connection: Connection) -> bool:
    """For PostgreSQL only. It goes by the server's clock, since the machines' own may differ."""
    with writing(connection):
        (now,) = connection.execute("SELECT date_part('epoch', clock_timestamp())").fetchone()
        query = "SELECT 1 FROM nightly_runs WHERE abs(started_at - ?) < ?"
        if connection.execute(query, (now, MIN_HOURS_APART * HOUR_SECONDS)).fetchone():
            return False
        connection.execute("DELETE FROM nightly_runs")
        connection.execute("INSERT INTO nightly_runs (started_at) VALUES (?)", (now,))
    return True
