"""A worker's pipeline in this process, whose only points come from a stand-in for the classifier."""

import asyncio
import time

import pytest

from spamguard import site
from spamguard.checks.classifier import CLASSIFIER, ClassifierCheck
from spamguard.checks.registry import CHECKS
from spamguard.db.database import writing
from spamguard.envelope import Envelope, Via
from spamguard.history import HistoryWriter
from spamguard.pipeline import UNREAD, Pipeline
from spamguard.pipeline.delivery import Abilities, Resendable
from spamguard.quarantine.store import Arrival
from spamguard.verdict import Finding
from tests.support.outgoing.mail import ANN, SPAM_TEXT

LIVE, QUEUED = Abilities("milter", can_reject=True), Abilities("smtp", can_split=True)


class Worker:
    def __init__(self, home, **tables):
        self.home, self.settings = home, site.settings_of(**tables)
        self.pipeline = Pipeline(self.settings, None).live(home)
        self._sent, self._backlog = 0, []
        self.poll()

    def poll(self):
        """What a worker's other thread does, four times a second."""
        with site.connect(self.home) as connection:
            with writing(connection):
                for write in (HistoryWriter(), *(check.learn for check in CHECKS)):
                    write(connection, self.settings, self._backlog)
            self.pipeline, self._backlog = self.pipeline.with_stored(UNREAD.refreshed(connection)), []

    def send(
        self,
        raw,
        *recipients,
        sender=ANN,
        login=ANN,
        client="198.51.100.1",
        server=LIVE,
        queue_id="",
        can_hold=True,
    ):
        self._sent += 1
        envelope = Envelope(sender, recipients, client, "pc", queue_id or f"Q{self._sent}", login, Via.MILTER)
        paths = [f"<{one}>" for one in recipients]
        whole = Resendable(Arrival(sender, f"<{sender}>", envelope.queue_id, {}, ""), paths, raw)
        outcome = asyncio.run(
            self.pipeline.handle(server, envelope, raw, lambda: whole if can_hold else None)
        )
        outcome.at = time.time()
        self._backlog.append(outcome)
        return outcome

    def receive(self, raw, *recipients, sender="", **options):
        return self.send(raw, *recipients or [ANN], sender=sender, login="", **options)


def names(outcome):
    return {finding.name for verdict in outcome.verdicts for finding in verdict.findings}


@pytest.fixture
def worker(home, monkeypatch):
    """`worker(**tables)`. The text of `spam()` gets 9 points, and any other none."""

    def points(_, scan, judgements):
        return [[Finding(CLASSIFIER, 9.0 * (SPAM_TEXT.split("\n")[2] in scan.message.text), "")]] * len(
            judgements
        )

    monkeypatch.setattr(ClassifierCheck, "is_needed", lambda *_: True)
    monkeypatch.setattr(ClassifierCheck, "message", points)
    return lambda **tables: Worker(home, **tables)
