"""Making the site's model from the stored examples and reports: when asked to, or when they have changed."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from itertools import starmap

from spamguard.classifier import examples as old_examples
from spamguard.classifier import live_models as models
from spamguard.classifier import shared_models
from spamguard.classifier.examples import Example, Examples
from spamguard.classifier.live_models import Attempt, Origin
from spamguard.classifier.model import Model
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.durations import DAY_SECONDS
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.training import training
from spamguard.training.contest import contest
from spamguard.training.credence import lessons_from
from spamguard.training.lessons import Lessons, key_for, keyed, unpacked_keys
from spamguard.training.recipe import Recipe
from spamguard.training.selection import Selection
from spamguard.training.testimony import Testimony
from spamguard.training.vocabulary import count_words


@dataclass(frozen=True)
class Candidate:
    trained: training.Training
    lessons: Lessons
    recipe: Recipe
    inputs: bytes

    @classmethod
    def of(
        cls,
        examples: Mapping[bytes, Example],
        testimony: Testimony,
        recipe: Recipe,
        announce: Callable[[str], None] = lambda _: None,
    ) -> "Candidate":
        lessons = lessons_from(examples, testimony, recipe)
        sample, reported = list(lessons.examples.values()), list(lessons.reported.values())
        trained = training.train(sample, recipe, announce, reported)
        return cls(trained, lessons, recipe, _checksum(keyed(examples), testimony))

    def install(self, home: Home, connection: Connection, command: str, outcome: str) -> None:
        """Call it in a `models.turn`, and last in a transaction."""
        selection = self.recipe.selection
        origin = Origin(
            command=command,
            kind=self.recipe.kind,
            measure=selection.measure if selection else None,
            features=selection.count if selection else None,
            reports=len(self.lessons.reported),
            lessons=self.lessons.packed_keys(),
        )
        models.note(connection, Attempt(time.time(), self.inputs, outcome))
        models.install(home, connection, self.trained.model, origin)


def refit(home: Home, settings: Settings, connection: Connection) -> str:
    """Replace the live model if there is news, and the model made with it does no worse. Says what it did."""
    with models.turn(home, connection):
        shared_models.fetch(home, connection)  # It raises if we are not the release to replace that model.
        live, last = Model.load(home.model), models.last_attempt(connection)
        if not (live and last and (origin := models.origin_of(connection, live.about.version))):
            return "not refitted, since `spamguard train` has not made the model here"
        if time.time() < last.paused_until:
            return "not refitted within a day of a rollback"
        store, testimony = Examples(connection), Testimony.of(connection, settings)
        if _checksum(starmap(key_for, store.labels()), testimony) == last.inputs:
            return "nothing new to learn"
        selection = Selection(origin.measure, origin.features) if origin.measure and origin.features else None
        candidate = Candidate.of(store.all(), testimony, Recipe(origin.kind, selection, settings.classifier))
        is_better, outcome = _judge(candidate, live, origin)
        with writing(connection):
            if is_better:
                candidate.install(home, connection, "maintain", outcome)
            else:
                models.note(connection, Attempt(time.time(), candidate.inputs, outcome))
        return outcome


def expire_examples(home: Home, settings: Settings, connection: Connection) -> int:
    """Returns how many went. The latest of each class stay, so that a quiet site can still make a model."""
    store, cutoff = Examples(connection), time.time() - settings.upkeep.keep_days * DAY_SECONDS
    with models.turn(home, connection):
        expired = old_examples.expire(connection, cutoff, settings.upkeep.keep_examples)
        if expired and (live := shared_models.usable(home.model)):
            word_counts = list(count_words(store.all().values(), live.about.segmenter))
            with writing(connection):
                store.set_word_counts(word_counts)
    return expired


def _judge(candidate: Candidate, live: Model, origin: Origin) -> tuple[bool, str]:
    new, kept = candidate.trained.model, f"kept {live.about.version}"
    if new.about.version == live.about.version:
        return False, f"{kept}, since the refit is the same"
    result = contest(live, unpacked_keys(origin.lessons), new, candidate.lessons, candidate.recipe)
    if not result.is_won:
        return False, f"{kept}, since the refit did worse: {result}"
    return True, f"{new.about.version} is live, with {len(candidate.lessons.reported):,} reports: {result}"


def _checksum(example_keys: Iterable[bytes], testimony: Testimony) -> bytes:
    """Of all that a fit could draw on."""
    checksum = blake2b(b"".join(example_keys), digest_size=16)
    for user, said in sorted(testimony.by_user.items()):
        checksum.update(user.encode() + b"\0" + b"".join(sorted(keyed(said))))
    checksum.update(b"".join(sorted(testimony.called_good)))
    for author, users in sorted(testimony.audiences.items()):
        checksum.update("\0".join([author, *sorted(users), ""]).encode())
    return checksum.digest()
