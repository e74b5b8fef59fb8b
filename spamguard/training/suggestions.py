"""Mining the learned mail for keywords: words of middling frequency that are all but confined to spam."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np

from spamguard.checks.keywords import Matcher
from spamguard.classifier.examples import Example
from spamguard.message.disguises import has_chinese
from spamguard.message.phrases import pattern_of
from spamguard.training.selection import chi_square

MIN_SPAM = 3  # Messages. Fewer may be chance.
MIN_SPAM_SHARE = 0.001  # A rarer word is not worth a line.
MAX_SPAM_SHARE = 0.3  # A commoner one tells how the spam was collected, or is ordinary language.
MIN_RATIO = 50  # Of a word's share of spam to its share of good mail.
MAX_OVERLAP = 0.9  # Words that share more of their spam come from one template, and would add up.
CANDIDATES_PER_SUGGESTION = 20


@dataclass(frozen=True)
class Totals:
    ham: int
    spam: int

    def marks_spam(self, ham: int, spam: int) -> bool:
        is_middling = max(MIN_SPAM, MIN_SPAM_SHARE * self.spam) <= spam <= MAX_SPAM_SHARE * self.spam
        return is_middling and spam * self.ham >= MIN_RATIO * ham * self.spam

    def best_first(self, counts: Iterable[tuple[str, int, int]]) -> list[str]:
        """Those words that mark spam, given the good and the spam messages of each."""
        if not (marking := [row for row in counts if self.marks_spam(*row[1:])]):
            return []
        words, ham, spam = zip(*marking, strict=True)
        merit = chi_square(np.array(ham), self.ham, np.array(spam), self.spam)
        return [words[at] for at in np.argsort(-merit, kind="stable")]


@dataclass(frozen=True)
class Hits:
    """The numbers of the examples that a keyword matches."""

    ham: set[int]
    spam: set[int]

    def repeats(self, other: "Hits") -> bool:
        return len(self.spam & other.spam) > MAX_OVERLAP * len(self.spam)


def suggest(
    word_counts: Iterable[tuple[str, int, int]],
    examples: Iterable[Example],
    totals: Totals,
    listed: Container[str],
    count: int,
) -> dict[str, Hits]:
    """The best words whose patterns are not `listed`, the best first."""
    patterns = {pattern_of(word): word for word in totals.best_first(word_counts) if _is_wordlike(word)}
    new = [pattern for pattern in patterns if pattern.decode() not in listed]
    # The classifier cuts words otherwise than keywords are matched, so its counts only name candidates.
    found = _hits(new[: count * CANDIDATES_PER_SUGGESTION], examples)
    hits = {patterns[pattern]: each for pattern, each in found.items()}
    chosen: dict[str, Hits] = {}
    for word in totals.best_first((word, len(each.ham), len(each.spam)) for word, each in hits.items()):
        if len(chosen) < count and not any(map(hits[word].repeats, chosen.values())):
            chosen[word] = hits[word]
    return chosen


def _is_wordlike(word: str) -> bool:
    """Not a number, a code or a fragment."""
    return word.isalpha() and len(word) >= (2 if has_chinese(word) else 4)


def _hits(patterns: list[bytes], examples: Iterable[Example]) -> dict[bytes, Hits]:
    matcher = Matcher(patterns)
    hits = {pattern: Hits(set(), set()) for pattern in patterns}
    for number, example in enumerate(examples):
        for pattern in matcher.weights_in(example.message()):
            (hits[pattern].spam if example.is_spam else hits[pattern].ham).add(number)
    return hits
