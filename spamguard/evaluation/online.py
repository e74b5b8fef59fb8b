"""Replaying mail in order with a user who corrects each mistake, in a state folder made for the run."""

import math
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from spamguard import feedback
from spamguard.classifier.about import About
from spamguard.classifier.model import Model
from spamguard.engine import Engine
from spamguard.envelope import Envelope
from spamguard.evaluation import NIGHTS
from spamguard.evaluation.index import Entry, indexed_mail
from spamguard.evaluation.outcomes import Outcome
from spamguard.evaluation.report import Learning
from spamguard.evaluation.split import split
from spamguard.evaluation.trial import Trial
from spamguard.home import Home
from spamguard.learning import upkeep
from spamguard.learning.gathering import gather
from spamguard.learning.testimony import Testimony
from spamguard.mailboxes import StoredMail
from spamguard.settings.users import Users
from spamguard.store import models, reports
from spamguard.store.connection import Connection
from spamguard.store.database import connect, writing
from spamguard.store.examples import Examples, digest
from spamguard.store.history import Finished, HistoryWriter
from spamguard.verdict import Action


@dataclass(frozen=True)
class Replayed:
    about: About  # Of the first model.
    outcomes: list[Outcome]
    frozen: list[Outcome]
    learning: Learning


@dataclass(frozen=True)
class Replay:
    trial: Trial
    refit_every: int | None

    def of_index(self, entries: Sequence[Entry]) -> Replayed:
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
            earlier, later = split([Entry(one.is_spam, one.source) for one in in_order], self.trial.train)
            mail = (
                (StoredMail(sources[one.path], Path(one.path).read_bytes()), one.is_spam) for one in later
            )
            return self._run(earlier, len(later), mail)

    def _run(
        self, earlier: Sequence[Entry], count: int, later: Iterable[tuple[StoredMail, bool]]
    ) -> Replayed:
        trial = self.trial
        examples = trial.examples_in(earlier)
        first = upkeep.Candidate.of(examples, Testimony(), trial.recipe, trial.announce)
        frozen = engine = trial.engine(first.trained.model)
        learning = Learning(trial.user, self.refit_every or math.ceil(count / NIGHTS))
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
                    engine = self._night(home, connection, engine, learning)
                message = engine.read(mail.raw)
                score = self._score(frozen, mail)
                outcome = Outcome.of(message, mail.source, score, is_spam, digest(message) in examples)
                replayed.frozen.append(outcome)
                replayed.outcomes.append(structs.replace(outcome, score=(score := self._score(engine, mail))))
                if (score >= engine.policies.of(trial.user).tag_at) != is_spam:
                    engine = self._correct(connection, engine, mail, is_spam)
                    learning.corrections += 1
        return replayed

    @property
    def _envelope(self) -> Envelope:
        return Envelope(recipients=(self.trial.user,) if self.trial.user else ())

    def _score(self, engine: Engine, mail: StoredMail) -> float:
        """Preferences can decide without points, so the score is moved to the side of the action."""
        (verdict,) = engine.scan(self._envelope, mail.raw)
        line = engine.policies.of(self.trial.user).tag_at
        if verdict.action is Action.ACCEPT:
            return min(verdict.score, math.nextafter(line, -math.inf))
        return max(verdict.score, line)

    def _correct(self, connection: Connection, engine: Engine, mail: StoredMail, is_spam: bool) -> Engine:
        """A refit asks the history only about reported mail, so no other is recorded."""
        envelope = self._envelope
        delivery = Finished(
            time.time(), "evaluate", envelope, len(mail.raw), engine.scan(envelope, mail.raw), ""
        )
        with writing(connection):
            HistoryWriter()(connection, engine.settings, [delivery])
        user = Users(engine.settings.aliases).of(self.trial.user) if self.trial.user else reports.SITE
        feedback.report(connection, engine.settings, user, mail.raw, reports.SPAM if is_spam else reports.HAM)
        return engine.with_stored(engine.stored.refreshed(connection))

    def _night(self, home: Home, connection: Connection, engine: Engine, learning: Learning) -> Engine:
        self.trial.announce(f"Refit: {upkeep.refit(home, engine.settings, connection)}")
        model = Model.load(home.model)
        assert model and engine.model
        learning.new_models += model.about.version != engine.model.about.version
        return Engine(engine.settings, model, engine.stored)
