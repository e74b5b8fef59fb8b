"""Counting the examples that each word occurs in."""

from collections import Counter
from collections.abc import Iterable, Iterator

from spamguard.classifier.examples import Example
from spamguard.classifier.views import words_of
from spamguard.classifier.words import Segmenter

_MAX_WORD_BYTES = 60  # Longer ones are encoded data.


def count_words(examples: Iterable[Example], segmenter: Segmenter) -> Iterator[tuple[str, int, int]]:
    """Each word with its good and its spam examples. Those seen once are many, and tell nothing."""
    in_ham: Counter[bytes] = Counter()
    in_spam: Counter[bytes] = Counter()
    for example in examples:
        (in_spam if example.is_spam else in_ham).update(words_of(example.message(), segmenter))
    for word in sorted(word for word, count in (in_ham + in_spam).items() if count > 1):
        if len(word) <= _MAX_WORD_BYTES:
            yield word.decode(), in_ham[word], in_spam[word]
