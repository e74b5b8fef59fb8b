"""Model-written mail, put into the history and the quarantine as the servers would."""

import time

from spamguard.db.database import writing
from spamguard.envelope import Envelope
from spamguard.history import HistoryWriter
from spamguard.outcome import Outcome
from spamguard.quarantine.store import Addressee, Arrival, Quarantine
from spamguard.site import connect
from tests.support.profiles.mail import message

ANN, BOB = "ann@example.com", "bob@example.com"
SENDER = "bounces@shop.example"
PRIZE = "Congratulations, dear winner! Click here now to claim your free prize money. Send your bank details."

MARKUP = '"><script>alert(1)</script><img src="http://127.0.0.1:9/x" onerror="alert(2)">{{ 7*7 }}'
HOSTILE = message(
    f'<p>&lt;script&gt;alert(3)&lt;/script&gt; free money</p><a href="javascript:alert(4)">win</a>{MARKUP}'
    f'<a href="http://127.0.0.1:9/&lt;b&gt;">here</a>'
    f'<meta http-equiv="refresh" content="0;url=/gone">{"W" * 900}',
    sender=f"{MARKUP} <x@evil.example>",
    subject=f"\u202e{MARKUP}",
    Reply_To=MARKUP,
    Content_Type="text/html; charset=utf-8",
)


def scoring(**points):
    """Settings under which a subject with one of these words gets its points, with no model."""
    return "[classifier]\nstarter = false\n" + "".join(
        f'[rule.{word}]\nany.subject = ["{word}"]\npoints = {each}\n' for word, each in points.items()
    )


def add_settings(home, text):
    with home.settings.open("a") as settings:
        settings.write(text)


def arrive(console, raw, *recipients, held=False, outcome="250 Ok"):
    """Returns the path of its page: in the quarantine if it is `held`, or else in the history."""
    pipeline, envelope = console.pipeline, Envelope(SENDER, recipients, "192.0.2.7", queue_id="Q1")
    verdicts = pipeline.scan(envelope, raw)
    with connect(console.home) as connection:
        if held:
            addressees = [
                Addressee(to, pipeline.policies.users.of(to), f"<{to}>", verdict)
                for to, verdict in zip(recipients, verdicts, strict=True)
            ]
            held = Quarantine(connection).add(Arrival(SENDER, f"<{SENDER}>", "Q1", {}, ""), addressees, raw)
        with writing(connection):
            finished = Outcome("relay", envelope, len(raw), verdicts, outcome, time.time())
            finished.quarantine_id = held or ""
            HistoryWriter()(connection, pipeline.settings, [finished])
        (newest,) = connection.execute("SELECT max(id) FROM history").fetchone()
    return f"/quarantine/{held}" if held else f"/history/{newest}"


def id_in(path):
    return path.rpartition("/")[2]


def held_for(console):
    with connect(console.home) as connection:
        return [copy.to.recipient for copy in Quarantine(connection).copies()]
