"""The mail that a model is fitted on: parsed, dated, and each message once."""

import time
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz

from spamguard.classifier.examples import Example
from spamguard.classifier.features import words_of
from spamguard.classifier.model import Model
from spamguard.classifier.words import Segmenter
from spamguard.containers.reading import read_example
from spamguard.mailboxes import StoredMail
from spamguard.message.record import Message, digest, is_gtube
from spamguard.settings import Settings
from spamguard.training import fitting
from spamguard.training.fitting import Recipe

Mail = dict[bytes, Example]

KEY_BYTES = 17  # A message's digest, and a byte for its label.

_MAX_WORD_BYTES = 60  # Longer ones are encoded data.


def key_for(digest: bytes, is_spam: bool) -> bytes:
    return digest + bytes([is_spam])


def keyed(by_digest: Mapping[bytes, Example]) -> Mail:
    return {key_for(digest, example.is_spam): example for digest, example in by_digest.items()}


def digest_in(key: bytes) -> bytes:
    return key[:-1]


def unpacked_keys(packed: bytes) -> set[bytes]:
    return {packed[start : start + KEY_BYTES] for start in range(0, len(packed), KEY_BYTES)}


def latest(mail: Mail, share: float) -> Mail:
    """This share of each class, to the nearest message."""
    in_order = sorted(mail, key=lambda key: mail[key].received_at)
    classes = ([key for key in in_order if mail[key].is_spam == is_spam] for is_spam in (False, True))
    return {key: mail[key] for keys in classes for key in keys[len(keys) - round(share * len(keys)) :]}


@dataclass(frozen=True)
class TrainingSet:
    examples: Mail  # A sample of the site's mail.
    reported: Mail  # Mostly the mistakes of earlier models.

    def packed_keys(self) -> bytes:
        return b"".join([*self.examples, *self.reported])

    def without(self, keys: Container[bytes]) -> "TrainingSet":
        parts = (self.examples, self.reported)
        return TrainingSet(*({key: one for key, one in part.items() if key not in keys} for part in parts))

    def train(self, recipe: Recipe, announce: Callable[[str], None] = lambda _: None) -> fitting.Training:
        return fitting.train(list(self.examples.values()), recipe, announce, list(self.reported.values()))

    def fit_once(self, recipe: Recipe) -> Model | None:
        """None unless there are examples of both classes."""
        examples = list(self.examples.values())
        if not all(fitting.class_sizes(examples)):
            return None
        return fitting.fit_once(examples, list(self.reported.values()), recipe)


@dataclass
class Gathered:
    examples: dict[bytes, Example] = field(default_factory=dict)
    duplicates: int = 0
    disputed: int = 0  # Given both as good mail and as spam.

    def merge_into(self, known: dict[bytes, Example]) -> dict[bytes, Example]:
        """Add the new examples and relabel those that have been moved. Returns both."""
        changes = {}
        for key, example in self.examples.items():
            if key not in known or known[key].is_spam != example.is_spam:
                example.received_at = known.get(key, example).received_at
                known[key] = changes[key] = example
        return changes


def gather(labelled: Iterable[tuple[StoredMail, bool]], settings: Settings) -> Gathered:
    return each_once(as_examples(labelled, settings))


def as_examples(
    labelled: Iterable[tuple[StoredMail, bool]], settings: Settings
) -> Iterator[tuple[bytes, Example]]:
    """Each with its digest. Test messages are left out."""
    now = received_at = time.time()
    for mail, is_spam in labelled:
        message = read_example(mail.raw, settings)
        if is_gtube(mail.raw, message):
            continue
        # A message that tells no time stays next to the one before it.
        received_at = min(_time_in_header(message) or mail.received_at or received_at, now)
        yield digest(message), Example.of(message, is_spam, mail.source, received_at)


def each_once(examples: Iterable[tuple[bytes, Example]]) -> Gathered:
    """A message that is given both labels counts as good: that mistake costs less."""
    gathered = Gathered()
    for key, example in examples:
        earlier = gathered.examples.get(key)
        if earlier is None:
            gathered.examples[key] = example
        elif earlier.is_spam == example.is_spam:
            gathered.duplicates += 1
        else:
            gathered.disputed += 1
            earlier.is_spam = False
    return gathered


def _time_in_header(message: Message) -> float | None:
    """The site's own Received line survives copying between mailboxes, and a spammer cannot forge it."""
    stamps = [line.rpartition(";")[2] for line in message.headers.get("received", "").split("\n", 2)[:2]]
    for stamp in (*stamps, message.headers.get("date", "")):
        try:
            if parts := parsedate_tz(stamp):
                return float(mktime_tz(parts))
        except (ValueError, OverflowError):
            continue
    return None


def count_words(examples: Iterable[Example], segmenter: Segmenter) -> Iterator[tuple[str, int, int]]:
    """Each word with its good and its spam examples. Those seen once are many, and tell nothing."""
    in_ham: Counter[bytes] = Counter()
    in_spam: Counter[bytes] = Counter()
    for example in examples:
        (in_spam if example.is_spam else in_ham).update(words_of(example.message(), segmenter))
    for word in sorted(word for word, count in (in_ham + in_spam).items() if count > 1):
        if len(word) <= _MAX_WORD_BYTES:
            yield word.decode(), in_ham[word], in_spam[word]
