"""A site with something in every table that its users fill, and ways to compare two sites."""

from spamguard.db.copying import layouts
from spamguard.quarantine.store import Addressee, Arrival, Quarantine
from spamguard.site import connect, stores
from spamguard.spool.store import Spool, SpooledCopy, SpooledRecipient
from spamguard.verdict import Action, Verdict
from tests.support.cli.commands import run
from tests.support.history.samples import finished, record
from tests.support.reports.mail import ANN, PATH


def fill(home):
    run("block", "add", "pest.example", "--note", "发票")
    run("keywords", "add", "--user", ANN, "regatta")
    run("learn", "--spam", "--user", ANN, PATH)
    record(home, finished(subject="Lunch"), finished(subject="Dinner"))
    quarantine(home, b"before\0\xff")


def quarantine(home, text, to=ANN):
    arrival = Arrival("pat@else.example", "<pat\udce9@else.example>", "Q1", {}, "")
    with connect(home) as connection:
        addressee = Addressee(to, to, f"<{to}>", Verdict(Action.QUARANTINE, 20.0, 5.0, ()))
        return Quarantine(connection).add(arrival, [addressee], text)


def quarantined(home):
    with connect(home) as connection:
        return [Quarantine(connection).text(copy.id) for copy in Quarantine(connection).copies()]


def hold(home, text):
    recipient = SpooledRecipient(f"<{ANN}>", "451 later", refused=False)
    return Spool(home).add(SpooledCopy("Q1", "<>", (recipient,), {}, 1.0, 2.0), text)


def contents(home):
    """Every row, but for those that differ between copies of one site."""
    with connect(home) as connection:
        return {
            table.name: set(connection.execute(f"SELECT * FROM {table.name}"))
            for table in layouts(stores())
            if table.name not in ("revisions", "shared_models", "clock", "list_changes")
        }
