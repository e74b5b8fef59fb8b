"""A small site with a model, and mail of kinds that the model has not met."""

import random
import time
from email.utils import formatdate

from spamguard.classifier import live_models as models
from spamguard.classifier.model import Model, in_service
from spamguard.db.database import writing
from spamguard.envelope import Envelope
from spamguard.history import HistoryWriter
from spamguard.outcome import Outcome
from spamguard.pipeline import Pipeline, feedback
from spamguard.settings import Settings
from spamguard.settings.classifier import ClassifierSettings
from spamguard.site import connect
from tests.support.cli.commands import labelled, run
from tests.support.mailboxes.samples import NEW_YEAR
from tests.support.training.samples import DAY, flagged, letters

EXAMPLES = 60
ANN, BOB = "ann@example.com", "bob@example.com"

_LOANS = "mortgage refinance approved equity rates credit debt apply instant payday".split()


def loans(count, first=0):
    """A new kind of spam, in none of the examples' words."""
    mail = []
    for number in range(first, first + count):
        words = random.Random(number).choices(_LOANS, k=24)
        mail.append(
            f"From: {words[0]}{number}@{words[1]}.test\nTo: {ANN}\n"
            f"Date: {formatdate(NEW_YEAR + DAY * number)}\n"
            f"Message-ID: <{number}@{words[1]}.test>\nSubject: {' '.join(words[:4])}\n\n"
            f"{' '.join(words[4:])}\n".encode()
        )
    return mail


def newsletter(count, first=0):
    return [b"From: News <news@loans.test>\n" + raw.partition(b"\n")[2] for raw in loans(count, first)]


class Site:
    def __init__(self, home, folder):
        self.home, self.folder = home, folder

    def train(self, *options, ham=None, spam=None):
        mail = labelled(self.folder, ham or letters(EXAMPLES, False), spam or letters(EXAMPLES, True))
        return run("train", *mail, *(options or ("--model", "svm")))

    def deliver(self, user, mail):
        """Puts it in the history."""
        engine, envelope = Pipeline(Settings(), self.model), Envelope(recipients=(user,))
        batch = [Outcome("smtp", envelope, 1, engine.scan(envelope, raw), "", time.time()) for raw in mail]
        with connect(self.home) as connection, writing(connection):
            HistoryWriter()(connection, Settings(), batch)

    def report(self, user, mail, rating):
        if user:
            self.deliver(user, mail)
        with connect(self.home) as connection:
            feedback.report_all(connection, Settings(), user, mail, rating)

    def maintain(self):
        """What it says of the model."""
        return run("maintain").splitlines()[-1]

    @property
    def model(self):
        return in_service(Model.load(self.home.model), ClassifierSettings())

    @property
    def version(self):
        return self.model.about.version

    @property
    def origin(self):
        with connect(self.home) as connection:
            return models.origin_of(connection, self.version)

    def flagged(self, mail):
        return flagged(self.model, mail)
