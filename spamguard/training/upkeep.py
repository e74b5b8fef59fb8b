"""Making the site's model from the stored examples and reports: when asked to, or when they have changed."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import starmap

from msgspec import structs

from spamguard.classifier import examples as old_examples
from spamguard.classifier import influence, shared_models
from spamguard.classifier import live_models as models
from spamguard.classifier.examples import Example, Examples
from spamguard.classifier.influence import Influence
from spamguard.classifier.live_models import Attempt, Origin
from spamguard.classifier.model import LINE_POINTS, Model, in_service
from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.durations import DAY_SECONDS
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.training import fitting
from spamguard.training.fairness import train_fairly
from spamguard.training.fitting import Recipe, class_sizes
from spamguard.training.scoring import scored
from spamguard.training.selection import Selection
from spamguard.training.training_set import (
    Mail,
    TrainingSet,
    count_words,
    key_for,
    keyed,
    latest,
    unpacked_keys,
)
from spamguard.training.vetting import HeardReports, Vetting

# A refit is compared with the live model on the latest of each, in these shares.
_OF_EXAMPLES, _OF_NEW_REPORTS = 0.2, 0.5
_MOST_SPAM_LOST = 1 / 3  # Of those examples' spam, however much better it does on the reports.


@dataclass(frozen=True)
class Mistakes:
    flagged: int
    missed: int

    @classmethod
    def of(cls, model: Model, mail: Mail) -> "Mistakes":
        scores = zip(mail.values(), scored(model, map(Example.message, mail.values())), strict=True)
        wrong = [one.is_spam for one, (_, score) in scores if (score >= LINE_POINTS) != one.is_spam]
        return cls(wrong.count(False), wrong.count(True))

    def __add__(self, other: "Mistakes") -> "Mistakes":
        return Mistakes(self.flagged + other.flagged, self.missed + other.missed)

    def loss(self, false_positive_cost: float) -> float:
        return false_positive_cost * self.flagged + self.missed


@dataclass(frozen=True)
class Comparison:
    messages: int
    live: Mistakes
    new: Mistakes
    is_no_worse: bool

    def __str__(self) -> str:
        return (
            f"of {self.messages:,} held-out messages it flagged {self.new.flagged:,} good and missed "
            f"{self.new.missed:,} spam, against {self.live.flagged:,} and {self.live.missed:,}"
        )


def compare(
    live: Model, known_to_live: set[bytes], new: Model, training_set: TrainingSet, recipe: Recipe
) -> Comparison:
    """On recent mail: examples show what the new reports have broken, and reports what they mend.

    A model is nearly always right about mail that it was fitted on. So where one has been, a stand-in takes
    its place: fitted as it was, but without that mail, and judging by its line.
    """
    unknown = {
        key: one
        for key, one in (training_set.examples | training_set.reported).items()
        if key not in known_to_live
    }
    examples = latest(training_set.examples, _OF_EXAMPLES)
    reported = latest(
        {key: one for key, one in training_set.reported.items() if key in unknown}, _OF_NEW_REPORTS
    )

    def mistakes(model: Model, fitted_on: TrainingSet, mail: Mail) -> Mistakes:
        if mail.keys() & (fitted_on.examples.keys() | fitted_on.reported.keys()):
            model = _stand_in(model, fitted_on.without(mail), recipe)
        return Mistakes.of(model, mail)

    live_set = training_set.without(unknown)
    before, after = mistakes(live, live_set, examples), mistakes(new, training_set, examples)
    # Reports may be wrong, so no gain on them pays for much harm to the examples.
    ham, spam = class_sizes(examples.values())
    is_safe = (
        after.flagged <= max(before.flagged, recipe.settings.ham_budget * ham)
        and after.missed <= before.missed + _MOST_SPAM_LOST * spam
    )
    before += mistakes(live, live_set, reported)
    after += mistakes(new, training_set, reported)
    cost = recipe.settings.false_positive_cost
    # No stand-in knows mail that was taken back. If that is the only change, a miss more is chance.
    only_forgets = training_set.examples.keys() | training_set.reported.keys() < known_to_live
    is_no_worse = is_safe and (only_forgets or after.loss(cost) <= before.loss(cost))
    return Comparison(len(examples) + len(reported), before, after, is_no_worse)


def _stand_in(model: Model, training_set: TrainingSet, recipe: Recipe) -> Model:
    """The model itself if too little is left of its mail, which can only favour it."""
    if not (fitted := training_set.fit_once(replace(recipe, kind=model.about.kind))):
        return model
    return Model(structs.replace(fitted.about, scale=model.about.scale), fitted.table, model.starter)


@dataclass(frozen=True)
class NewModel:
    trained: fitting.Training
    training_set: TrainingSet
    recipe: Recipe
    inputs: bytes
    influences: list[Influence]

    @classmethod
    def of(
        cls,
        examples: Mapping[bytes, Example],
        heard: HeardReports,
        recipe: Recipe,
        announce: Callable[[str], None] = lambda _: None,
    ) -> "NewModel":
        vetted, trained = train_fairly(Vetting(examples, heard, recipe).vetted(), recipe, announce)
        inputs = _checksum(keyed(examples), heard)
        return cls(trained, vetted.training_set, recipe, inputs, vetted.influences())

    def install(self, home: Home, connection: Connection, command: str, outcome: str) -> None:
        """Call it in a `models.turn`, and last in a transaction."""
        selection = self.recipe.selection
        origin = Origin(
            command=command,
            kind=self.recipe.kind,
            measure=selection.measure if selection else None,
            features=selection.count if selection else None,
            reports=len(self.training_set.reported),
            example_keys=self.training_set.packed_keys(),
        )
        models.note(connection, Attempt(time.time(), self.inputs, outcome))
        models.install(home, connection, self.trained.model, origin)
        self.record_influences(connection)

    def record_influences(self, connection: Connection) -> None:
        influence.record(connection, self.trained.model.about.version, self.influences)


def refit(home: Home, settings: Settings, connection: Connection) -> str:
    """Replace the live model if there is news, and the model made with it does no worse. Says what it did."""
    with models.turn(home, connection):
        shared_models.fetch(home, connection)  # It raises if we are not the release to replace that model.
        live = in_service(Model.load(home.model), settings.classifier)
        last, store = models.last_attempt(connection), Examples(connection)
        origin = models.origin_of(connection, live.about.version) if live else None
        is_outdated = live and live.is_outdated and min(store.counts()) >= fitting.MIN_EXAMPLES
        if not (live and (is_outdated or (last and origin))):
            return "not refitted, since `spamguard train` has not made the model here"
        if last and time.time() < last.paused_until:
            return "not refitted within a day of a rollback"
        heard = HeardReports.of(connection, settings)
        if last and not is_outdated and _checksum(starmap(key_for, store.labels()), heard) == last.inputs:
            return "nothing new to learn"
        candidate = NewModel.of(store.all(), heard, _recipe_of(origin, settings))
        if _has_muted_user(connection, live):
            is_better = True
            outcome = f"{candidate.trained.model.about.version} is live, without the reports of muted users"
        elif origin and not is_outdated:
            is_better, outcome = _judge(candidate, live, origin)
        else:
            is_better = True
            outcome = f"{candidate.trained.model.about.version} is live, rebuilt for another starter model"
        with writing(connection):
            if is_better:
                candidate.install(home, connection, "maintain", outcome)
            else:
                models.note(connection, Attempt(time.time(), candidate.inputs, outcome))
                candidate.record_influences(connection)  # It may be the live model over again.
        return outcome


def expire_examples(home: Home, settings: Settings, connection: Connection) -> int:
    """Returns how many went. The latest of each class stay, so that a quiet site can still make a model."""
    store, cutoff = Examples(connection), expiry_time(connection) - settings.upkeep.keep_days * DAY_SECONDS
    with models.turn(home, connection):
        expired = old_examples.expire(connection, cutoff, settings.upkeep.keep_examples)
        if expired and (live := shared_models.usable(home.model)):
            word_counts = list(count_words(store.all().values(), live.about.segmenter))
            with writing(connection):
                store.set_word_counts(word_counts)
    return expired


def _has_muted_user(connection: Connection, live: Model) -> bool:
    muted, influences = influence.muted(connection), influence.on_model(connection, live.about.version)
    return any(one.good or one.spam for one in influences.values() if one.user in muted)


def _recipe_of(origin: Origin | None, settings: Settings) -> Recipe:
    if origin is None:
        return Recipe(settings=settings.classifier)
    selection = Selection(origin.measure, origin.features) if origin.measure and origin.features else None
    return Recipe(origin.kind, selection, settings.classifier)


def _judge(candidate: NewModel, live: Model, origin: Origin) -> tuple[bool, str]:
    new, kept = candidate.trained.model, f"kept {live.about.version}"
    if new.about.version == live.about.version:
        return False, f"{kept}, since the refit is the same"
    result = compare(live, unpacked_keys(origin.example_keys), new, candidate.training_set, candidate.recipe)
    if not result.is_no_worse:
        return False, f"{kept}, since the refit did worse: {result}"
    reports = len(candidate.training_set.reported)
    return True, f"{new.about.version} is live, with {reports:,} reports: {result}"


def _checksum(example_keys: Iterable[bytes], heard: HeardReports) -> bytes:
    """Of all that a fit could draw on."""
    checksum = blake2b(b"".join(example_keys), digest_size=16)
    for user, said in sorted(heard.by_user.items()):
        checksum.update(user.encode() + b"\0" + b"".join(sorted(keyed(said))))
    checksum.update(b"".join(sorted(key for keys in heard.called_good.values() for key in keys)))
    for author, users in sorted(heard.audiences.items()):
        checksum.update("\0".join([author, *sorted(users), ""]).encode())
    return checksum.digest()
