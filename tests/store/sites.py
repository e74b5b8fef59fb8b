"""A site with something in every table that its users fill, and ways to compare two sites."""

import sqlite3
from contextlib import closing

from sqlite_utils import Database

from spamguard.store.database import VERSION, connect
from spamguard.store.held import HeldCopy, HeldMail, HeldRecipient
from spamguard.store.quarantine import Addressee, Arrival, Quarantine
from spamguard.store.schema import MIGRATIONS
from spamguard.store.schema.layout import layout
from spamguard.verdict import Action, Verdict
from tests.cli.commands import run
from tests.history.samples import finished, record
from tests.reports.mail import ANN, PATH


def fill(home):
    run("block", "add", "pest.example", "--note", "发票")
    run("keywords", "add", "--user", ANN, "regatta")
    run("learn", "--spam", "--user", ANN, PATH)
    record(home, finished(subject="Lunch"), finished(subject="Dinner"))
    quarantine(home, b"before\0\xff")


def as_first_release(home, scratch):
    """Turn the database into one that has had only the first migration."""
    home.database.rename(filled := scratch / "filled.db")
    with closing(sqlite3.connect(home.database)) as old:
        old.execute("PRAGMA journal_mode = WAL")
        MIGRATIONS[0](Database(old))
        old.execute("ATTACH ? AS filled", (str(filled),))
        old.executescript(
            "".join(f"INSERT INTO {one.name} SELECT * FROM filled.{one.name};" for one in layout(1))
        )
        old.execute("PRAGMA user_version = 1")


def quarantine(home, text, to=ANN):
    arrival = Arrival("pat@else.example", "<pat\udce9@else.example>", "Q1", {}, "")
    with connect(home) as connection:
        addressee = Addressee(to, to, f"<{to}>", Verdict(Action.QUARANTINE, 20.0, 5.0, ()))
        return Quarantine(connection).add(arrival, [addressee], text)


def quarantined(home):
    with connect(home) as connection:
        return [Quarantine(connection).text(copy.id) for copy in Quarantine(connection).copies()]


def hold(home, text):
    recipient = HeldRecipient(f"<{ANN}>", "451 later", refused=False)
    return HeldMail(home).add(HeldCopy("Q1", "<>", (recipient,), {}, 1.0, 2.0), text)


def contents(home, version=VERSION):
    """Every row, but for the counters and the models, which differ between copies of one site."""
    with connect(home) as connection:
        return {
            table.name: set(connection.execute(f"SELECT * FROM {table.name}"))
            for table in layout(version)
            if table.name not in ("revisions", "shared_models")
        }
