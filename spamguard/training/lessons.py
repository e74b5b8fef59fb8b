"""The mail that a model is fitted on, each message under a key of its digest and its label."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from spamguard.classifier.examples import Example
from spamguard.classifier.model import Model
from spamguard.training import training
from spamguard.training.recipe import Recipe

Mail = dict[bytes, Example]

KEY_BYTES = 17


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
class Lessons:
    examples: Mail  # A sample of the site's mail.
    reported: Mail  # Mostly the mistakes of earlier models.

    def packed_keys(self) -> bytes:
        return b"".join([*self.examples, *self.reported])

    def without(self, keys: Container[bytes]) -> "Lessons":
        parts = (self.examples, self.reported)
        return Lessons(*({key: one for key, one in part.items() if key not in keys} for part in parts))

    def fit_once(self, recipe: Recipe) -> Model | None:
        """None unless there are examples of both classes."""
        examples = list(self.examples.values())
        if not all(training.class_sizes(examples)):
            return None
        return training.fit_once(examples, list(self.reported.values()), recipe)
