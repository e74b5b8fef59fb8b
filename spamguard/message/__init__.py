"""Raw bytes to a parsed record, and edits to raw headers."""

from collections.abc import Iterable
from itertools import groupby


def any_of(words: Iterable[str]) -> str:
    """A quick pattern for one of some plain lower-case words, in any case.

    `re` passes over an alternative at a glance only if it begins with one fixed character.
    """
    alternatives = []
    for first, group in groupby(sorted(words), key=lambda word: word[0]):
        rests = "|".join(word[1:] for word in group)
        alternatives += [f"{first}(?i:{rests})", f"{first.upper()}(?i:{rests})"]
    return f"(?:{'|'.join(alternatives)})"
