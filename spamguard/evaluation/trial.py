"""Judging labelled mail: with the live model, or with one fitted on the earlier part for this run alone."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from spamguard.batches import in_batches
from spamguard.checks.preferences.thresholds import OwnThresholds
from spamguard.classifier.examples import Example
from spamguard.classifier.live_models import origin_of
from spamguard.classifier.model import About, Model
from spamguard.containers.reading import read_example
from spamguard.db.database import has_database
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.evaluation.index import IndexLine, indexed_mail
from spamguard.evaluation.report import Scored
from spamguard.home import Home
from spamguard.mailboxes import StoredMail
from spamguard.message.record import digest
from spamguard.pipeline import UNREAD, Pipeline
from spamguard.settings import Settings
from spamguard.site import database
from spamguard.training import fitting
from spamguard.training.fitting import MIN_EXAMPLES, Recipe
from spamguard.training.scoring import scored
from spamguard.training.training_set import digest_in, gather, unpacked_keys

T = TypeVar("T")

Labelled = TypeVar("Labelled", IndexLine, Example)


class Counted(Protocol):
    def __call__(self, items: Iterable[T], activity: str) -> Iterator[T]: ...


@dataclass(frozen=True)
class Trial:
    settings: Settings
    recipe: Recipe
    train: float
    user: str | None
    announce: Callable[[str], None]
    counted: Counted
    chosen: Mapping[str, float]  # The user's own threshold.

    def pipeline(self, model: Model) -> Pipeline:
        return Pipeline(self.settings, model, UNREAD.with_these(OwnThresholds(by_user=self.chosen)))

    def of_index(self, entries: Sequence[IndexLine]) -> tuple[About, list[Scored]]:
        """The index gives the order, and each line counts: the same as `train` and then `score`."""
        earlier, later = split(entries, self.train)
        examples = self.examples_in(earlier)
        model = fitting.train(list(examples.values()), self.recipe, self.announce).model
        outcomes = scan(self.pipeline(model), indexed_mail(later), examples, self.user)
        return model.about, list(self.counted(outcomes, "Messages scored"))

    def examples_in(self, entries: Sequence[IndexLine]) -> dict[bytes, Example]:
        ham_first = indexed_mail(sorted(entries, key=lambda entry: entry.is_spam))
        to_learn = self.counted((pair for pair in ham_first if pair[0].raw.strip()), "Messages read")
        return gather(to_learn, self.settings).examples

    def of_mailboxes(self, labelled: Iterable[tuple[StoredMail, bool]]) -> tuple[About, list[Scored]]:
        """The messages' own times give the order. Each counts once, so none is on both sides."""
        examples = gather(self.counted(labelled, "Messages read"), self.settings).examples
        earlier, later = split(sorted(examples.values(), key=lambda one: one.received_at), self.train)
        model = fitting.train(earlier, self.recipe, self.announce).model
        messages = map(Example.message, self.counted(later, "Messages scored"))
        scores = scored(model, messages, self.settings, self.pipeline(model).policies.of(self.user))
        return model.about, [
            Scored.of(message, example.source, score, example.is_spam, learned=False)
            for example, (message, score) in zip(later, scores, strict=True)
        ]


def split(mail: Sequence[Labelled], train: float) -> tuple[list[Labelled], list[Labelled]]:
    """The earliest part of each class, and the rest. `train` is a fraction or, from 1 up, a number.

    A filter learns from the past, and a shuffle would hide that.
    """
    sizes = Counter(one.is_spam for one in mail)
    if len(sizes) < 2:
        lacking = "good mail" if sizes[True] else "spam"
        raise UserError(f"There is no {lacking} in this mail: give both kinds, or use --live")
    left = {is_spam: _to_learn(size, train, is_spam) for is_spam, size in sizes.items()}
    earlier: list[Labelled] = []
    later: list[Labelled] = []
    for one in mail:
        (earlier if left[one.is_spam] > 0 else later).append(one)
        left[one.is_spam] -= 1
    return earlier, later


def _to_learn(size: int, train: float, is_spam: bool) -> int:
    count = int(train if train >= 1 else train * size)
    if not MIN_EXAMPLES <= count < size:
        change = "raise" if count < MIN_EXAMPLES else "lower"
        raise UserError(
            f"--train {train:g} takes {count:,} of the {size:,} {'spam' if is_spam else 'good'} messages, "
            f"but a split needs {MIN_EXAMPLES} to learn from and 1 to test on: "
            f"give more mail{f', or {change} --train' if size > MIN_EXAMPLES else ''}"
        )
    return count


def scan(
    pipeline: Pipeline,
    labelled: Iterable[tuple[StoredMail, bool]],
    learned: Container[bytes],
    user: str | None,
) -> Iterator[Scored]:
    """Judge mail just as the servers would. `learned` holds the digests of the model's examples."""
    envelope = Envelope(recipients=(user,) if user else ())
    for batch in in_batches(labelled, lambda pair: len(pair[0].raw)):
        verdicts = pipeline.scan_all(envelope, [mail.raw for mail, _ in batch])
        for (mail, is_spam), (verdict,) in zip(batch, verdicts, strict=True):
            as_learned = read_example(mail.raw, pipeline.settings)
            yield Scored.of(as_learned, mail.source, verdict.score, is_spam, digest(as_learned) in learned)


def learned_digests(home: Home, version: str) -> set[bytes] | None:
    """Of the live model's examples. None if it came without the database that it was made from."""
    if not has_database(home):
        return None
    with database(home).look() as connection:
        origin = origin_of(connection, version)
    return {digest_in(key) for key in unpacked_keys(origin.example_keys)} if origin else None
