"""A month of made-up history for 10,000 users, in which no sender or id comes twice."""

import random
import time

from spamguard.db.connection import Connection
from spamguard.durations import DAY_SECONDS
from spamguard.envelope import Envelope
from spamguard.history import HistoryWriter
from spamguard.history.index import catch_up
from spamguard.outcome import Outcome
from spamguard.settings import Settings
from spamguard.verdict import Action, Finding, Summary, Verdict

BATCH = 1000  # What a busy worker finishes in one round of its poller.
SECONDS = 29.5 * DAY_SECONDS
WORDS = ("Invoice", "meeting", "your", "order", "Re:", "weekly", "report", "delivery", "offer", "project")


def fill(connection: Connection, rows: int) -> None:
    """Record and index the rows, and say what each costs."""
    write, settings, chance = HistoryWriter(), Settings(), random.Random(1)
    began, spent = time.time() - SECONDS, 0.0
    for first in range(0, rows, BATCH):
        numbers = range(first, min(first + BATCH, rows))
        batch = [_message(number, began + SECONDS * number / rows, chance) for number in numbers]
        start = time.process_time()
        write(connection, settings, batch)
        spent += time.process_time() - start
    print(f"recording: {spent / rows * 1e6:.1f} us of CPU a row")
    start = time.process_time()
    catch_up(connection)
    print(f"indexing: {(time.process_time() - start) / rows * 1e6:.1f} us of CPU a row")


def _message(number: int, at: float, chance: random.Random) -> Outcome:
    sender = f"news{number}@mail.shop{number % 5000}.example"
    recipients = tuple(f"user{chance.randrange(10_000)}@example.com" for _ in range(1 + (number % 10 == 0)))
    subject = " ".join(chance.choices(WORDS, k=7)) + (" 本月发票" if number % 10 == 1 else "")
    summary = Summary(f"The Shop <{sender}>", subject, f"<{number:020x}@shop.example>", model="0123456789ab")
    score = chance.gauss(0, 7)
    action = Action.ACCEPT if score < 5 else Action.TAG if score < 10 else Action.QUARANTINE
    finding = Finding("CLASSIFIER", score, "likeness to the spam and good mail learned here")
    verdicts = [Verdict(action, score, 5.0, (finding,), summary=summary)] * len(recipients)
    envelope = Envelope(sender, recipients, "192.0.2.1", "mail.shop.example", f"{number:012X}")
    return Outcome("smtp", envelope, 5000, verdicts, f"delivered: 250 2.0.0 Ok: queued as 4F{number:08X}", at)
