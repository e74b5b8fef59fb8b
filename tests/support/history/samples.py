"""Putting messages into the history, and getting them out as a user does."""

import json
import time

from msgspec.structs import replace

from spamguard.envelope import Envelope
from spamguard.history import HistoryWriter
from spamguard.outcome import Outcome
from spamguard.site import connect, load_settings
from spamguard.verdict import Action, Summary, Verdict
from tests.support.cli.commands import run


def finished(sender="ann@client.example", to=None, days_ago=0, outcome="accepted", findings=(), **summary):
    to = to or {"bob@example.com": Action.ACCEPT}
    verdicts = [Verdict(action, 1.0, 5.0, findings, summary=Summary(**summary)) for action in to.values()]
    envelope = Envelope(sender, tuple(to), queue_id="OURS1")
    return Outcome("smtp", envelope, 100, verdicts, outcome, time.time() - days_ago * 86_400)


def news_of(arrival, address, said, server="quarantine"):
    """As the quarantine or the spool tells it, a minute later."""
    place = arrival.envelope.recipients.index(address)
    envelope = replace(arrival.envelope, recipients=(address,))
    verdicts = [arrival.verdicts[place]]
    return Outcome(server, envelope, 100, verdicts, said, arrival.at + 60, kept_at=arrival.at - 0.01)


def record(home, *batch):
    with connect(home) as connection:
        HistoryWriter()(connection, load_settings(home, None), batch)


def found(*options):
    return [json.loads(line) for line in run("history", "--json", *options).splitlines()]
