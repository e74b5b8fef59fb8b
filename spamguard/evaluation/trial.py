"""Fitting a model on earlier mail, for this run alone, and judging the later mail with it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from spamguard.batches import in_batches
from spamguard.checks.preferences.thresholds import OwnThresholds
from spamguard.classifier.about import About
from spamguard.classifier.examples import Example
from spamguard.classifier.model import Model
from spamguard.evaluation.index import Entry, indexed_mail
from spamguard.evaluation.outcomes import Scored, scan
from spamguard.evaluation.split import split
from spamguard.mailboxes import StoredMail
from spamguard.pipeline import UNREAD, Pipeline
from spamguard.settings import Settings
from spamguard.training import training
from spamguard.training.gathering import gather
from spamguard.training.recipe import Recipe

T = TypeVar("T")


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

    def of_index(self, entries: Sequence[Entry]) -> tuple[About, list[Scored]]:
        """The index gives the order, and each line counts: the same as `train` and then `score`."""
        earlier, later = split(entries, self.train)
        examples = self.examples_in(earlier)
        model = training.train(list(examples.values()), self.recipe, self.announce).model
        outcomes = scan(self.pipeline(model), indexed_mail(later), examples, self.user)
        return model.about, list(self.counted(outcomes, "Messages scored"))

    def examples_in(self, entries: Sequence[Entry]) -> dict[bytes, Example]:
        ham_first = indexed_mail(sorted(entries, key=lambda entry: entry.is_spam))
        to_learn = self.counted((pair for pair in ham_first if pair[0].raw.strip()), "Messages read")
        return gather(to_learn, self.settings).examples

    def of_mailboxes(self, labelled: Iterable[tuple[StoredMail, bool]]) -> tuple[About, list[Scored]]:
        """The messages' own times give the order. Each counts once, so none is on both sides."""
        examples = gather(self.counted(labelled, "Messages read"), self.settings).examples
        earlier, later = split(sorted(examples.values(), key=lambda one: one.received_at), self.train)
        model = training.train(earlier, self.recipe, self.announce).model
        outcomes = []
        for batch in in_batches(self.counted(later, "Messages scored")):
            messages = [example.message() for example in batch]
            for example, message, points in zip(batch, messages, model.points_of(messages), strict=True):
                outcomes.append(Scored.of(message, example.source, points, example.is_spam, learned=False))
        return model.about, outcomes
