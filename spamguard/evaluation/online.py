"""Replaying mail in order with a user who corrects each mistake, in a state folder made for the run."""

import math
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from spamguard import reports
from spamguard.classifier import live_models as models
from spamguard.classifier.examples import Examples
from spamguard.classifier.model import About, Model, in_service
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.envelope import Envelope
from spamguard.evaluation import REFITS
from spamguard.evaluation.index import IndexLine, indexed_mail
from spamguard.evaluation.report import Learning, Scored
from spamguard.evaluation.trial import Trial, split
from spamguard.history import HistoryWriter
from spamguard.home import Home
from spamguard.mailboxes import StoredMail
from spamguard.message.record import digest
from spamguard.outcome import Outcome
from spamguard.pipeline import Pipeline, feedback
from spamguard.settings.users import Users
from spamguard.site import connect
from spamguard.training import upkeep
from spamguard.training.training_set import gather
from spamguard.training.vetting import HeardReports
from spamguard.verdict import Action


@dataclass(frozen=True)
class Replayed:
    about: About  # Of the first model.
    outcomes: list[Scored]
    frozen: list[Scored]
    learning: Learning


@dataclass(frozen=True)
class Replay:
    trial: Trial
    refit_every: int | None

    def of_index(self, entries: Sequence[IndexLine]) -> Replayed:
        earlier, later = split(entries, self.trial.train)
        return self._run(earlier, len(later), indexed_mail(later))

    def of_mailboxes(self, labelled: Iterable[tuple[StoredMail, bool]]) -> Replayed:
        """The messages' own times give the order, so they wait in files until all have been read."""
        with tempfile.TemporaryDirectory(prefix="spamguard-") as folder:
            sources: dict[str, str] = {}

            def spooled() -> Iterator[tuple[StoredMail, bool]]:
                for mail, is_spam in self.trial.counted(labelled, "Messages read"):
                    path = Path(folder, str(len(sources)))
                    path.write_bytes(mail.raw)
                    sources[str(path)] = mail.source
                    yield structs.replace(mail, source=str(path)), is_spam

            examples = gather(spooled(), self.trial.settings).examples.values()
            in_order = sorted(examples, key=lambda one: one.received_at)
            earlier, later = split([IndexLine(one.is_spam, one.source) for one in in_order], self.trial.train)
            mail = (
                (StoredMail(sources[one.path], Path(one.path).read_bytes()), one.is_spam) for one in later
            )
            return self._run(earlier, len(later), mail)

    def _run(
        self, earlier: Sequence[IndexLine], count: int, later: Iterable[tuple[StoredMail, bool]]
    ) -> Replayed:
        trial = self.trial
        examples = trial.examples_in(earlier)
        first = upkeep.NewModel.of(examples, HeardReports(), trial.recipe, trial.announce)
        frozen = pipeline = trial.pipeline(first.trained.model)
        learning = Learning(trial.user, self.refit_every or math.ceil(count / REFITS))
        replayed = Replayed(first.trained.model.about, [], [], learning)
        with (
            tempfile.TemporaryDirectory(prefix="spamguard-") as folder,
            connect(Home(Path(folder)), durable=False) as connection,
        ):
            home = Home(Path(folder))
            with models.turn(home, connection), writing(connection):
                Examples(connection).put(examples)
                first.install(home, connection, "train", "")
            for number, (mail, is_spam) in enumerate(trial.counted(later, "Messages replayed")):
                if number and not number % learning.refit_every:
                    pipeline = self._refit(home, connection, pipeline, learning)
                message = pipeline.read(mail.raw)
                frozen_score, score = self._score(frozen, mail), self._score(pipeline, mail)
                outcome = Scored.of(message, mail.source, score, is_spam, digest(message) in examples)
                replayed.outcomes.append(outcome)
                replayed.frozen.append(structs.replace(outcome, score=frozen_score))
                if (score >= pipeline.policies.of(trial.user).tag_at) != is_spam:
                    pipeline = self._correct(connection, pipeline, mail, is_spam)
                    learning.corrections += 1
        return replayed

    @property
    def _envelope(self) -> Envelope:
        return Envelope(recipients=(self.trial.user,) if self.trial.user else ())

    def _score(self, pipeline: Pipeline, mail: StoredMail) -> float:
        """Preferences can decide without points, so the score is moved to the side of the action."""
        (verdict,) = pipeline.scan(self._envelope, mail.raw)
        line = pipeline.policies.of(self.trial.user).tag_at
        if verdict.action is Action.ACCEPT:
            return min(verdict.score, math.nextafter(line, -math.inf))
        return max(verdict.score, line)

    def _correct(
        self, connection: Connection, pipeline: Pipeline, mail: StoredMail, is_spam: bool
    ) -> Pipeline:
        """A refit asks the history only about reported mail, so no other is recorded."""
        envelope = self._envelope
        delivery = Outcome(
            "evaluate", envelope, len(mail.raw), pipeline.scan(envelope, mail.raw), "", time.time()
        )
        with writing(connection):
            HistoryWriter()(connection, pipeline.settings, [delivery])
        user = Users(pipeline.settings.aliases).of(self.trial.user) if self.trial.user else reports.SITE
        feedback.report(
            connection, pipeline.settings, user, mail.raw, reports.SPAM if is_spam else reports.HAM
        )
        return pipeline.with_stored(pipeline.stored.refreshed(connection))

    def _refit(self, home: Home, connection: Connection, pipeline: Pipeline, learning: Learning) -> Pipeline:
        self.trial.announce(f"Refit: {upkeep.refit(home, pipeline.settings, connection)}")
        model = in_service(Model.load(home.model), pipeline.settings.classifier)
        assert model and pipeline.model
        learning.new_models += model.about.version != pipeline.model.about.version
        return Pipeline(pipeline.settings, model, pipeline.stored)
