"""Senders with wildcards, such as `news-*@shop.example`: `*` is any run of characters, and `?` any one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase

WILDCARD = re.compile(r"[*?]")


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def is_one_address(entry: str) -> bool:
    return "@" in entry and not has_wildcard(entry)


def breadth_of(entry: str) -> tuple[int, int, str]:
    """Of a domain or a pattern. The narrowest fixes most labels of the domain, and then is the longest."""
    labels = entry.rpartition("@")[2].split(".")[::-1]
    fixed = next((count for count, label in enumerate(labels) if has_wildcard(label)), len(labels))
    return -fixed, -len(WILDCARD.sub("", entry)), entry


class Wildcards:
    """Each pattern is filed under its rarest piece, so one pass over an address finds the few to try."""

    def __init__(self, patterns: Iterable[str]) -> None:
        from ahocorasick_rs import AhoCorasick

        pieces = {pattern: list(filter(None, WILDCARD.split(pattern))) for pattern in patterns}
        counts = Counter(piece for own in pieces.values() for piece in own)
        filed = defaultdict(list)
        for pattern, own in pieces.items():
            filed[min(own, key=lambda piece: (counts[piece], -len(piece)))].append(pattern)
        self.patterns = frozenset(pieces)
        self._automaton, self._filed = AhoCorasick(list(filed)), list(filed.values())

    def matching(self, address: str) -> set[str]:
        text = address.encode(errors="replace").decode()  # An envelope may hold bytes that are not UTF-8.
        found = {number for number, _, _ in self._automaton.find_matches_as_indexes(text, overlapping=True)}
        # fnmatch never goes back behind a star, so its time is linear in the address. We have no [sets].
        return {
            pattern
            for number in found
            for pattern in self._filed[number]
            if fnmatchcase(text, pattern.replace("[", "[[]"))
        }
