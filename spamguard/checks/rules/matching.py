"""Which rules match a message. A field is searched once for all words, and then for each owner's patterns.

A test has three answers. It is None if it asks for authentication that was not done or met a fault of DNS,
or for a pattern that there was no time for. No rule matches on that, even under `none`, or a resolver's bad
minute would condemn good mail.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from spamguard.checks.check import Scan
from spamguard.checks.rules import fields
from spamguard.checks.rules.settings import Rule
from spamguard.checks.rules.terms import (
    DIRECTION,
    FINDING_TEST,
    FINDINGS,
    HAS_HEADER,
    PATTERN,
    RULE_NAMES,
    WORD,
    Term,
)
from spamguard.message.phrases import Phrases, pattern_of
from spamguard.settings.windows import Window
from spamguard.verdict import Finding

if TYPE_CHECKING:
    from spamguard.checks.authentication.results import Results
    from spamguard.checks.rules.patterns import PatternSet

# Of CPU time, for one message. The step that is under way then is finished.
PATTERN_SECONDS = 0.25

_UNSEARCHED = "unsearched"  # In place of a hit's kind, for a pattern that there was no time for.

_Hit = tuple[str, str, str]  # The kind, the word or pattern, and the field that has it.


class Words:
    """Those of all owners' rules."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        spellings = defaultdict(list)
        for word in {
            one.value for rule in rules for terms in rule.clauses for one in terms if one.kind == WORD
        }:
            with suppress(ValueError):  # Its letters are all invisible. One odd rule must not stop the mail.
                spellings[pattern_of(word)].append(word)
        self._spellings = list(spellings.values())
        self._phrases = Phrases(spellings) if spellings else None

    def hits(self, searched: Iterable[str], scan: Scan) -> set[_Hit]:
        if not self._phrases:
            return set()
        return {
            (WORD, word, field)
            for field in searched
            for number in self._phrases.found_in(fields.for_words(field, scan))
            for word in self._spellings[number]
        }


class Rulebook:
    """One owner's rules and those that they name.

    Each is filed under a word or pattern that it cannot match without, so that the others cost nothing.
    """

    def __init__(self, names: Iterable[str], rules: Mapping[str, Rule]) -> None:
        self.rules = rules
        self.clauses: dict[str, tuple[list[Term], list[Term], list[Term]]] = {}
        self.word_fields: set[str] = set()
        self._filed: dict[_Hit, list[str]] = defaultdict(list)
        self._unfiled: set[str] = set()
        patterns: dict[str, set[str]] = defaultdict(set)
        for name in names:
            self._read(name, patterns)
            needed, choices, _ = self.clauses[name]
            vital = [term for term in needed if term.fields][:1] or choices
            if vital and all(term.fields for term in vital):
                for hit in ((kind, value, field) for kind, value, places in vital for field in places):
                    self._filed[hit].append(name)
            else:
                self._unfiled.add(name)
        self.pattern_sets: list[tuple[str, PatternSet]] = []  # Each with its field.
        if patterns:
            from spamguard.checks.rules.patterns import Patterns

            self.pattern_sets = [
                (field, one) for field, own in patterns.items() for one in Patterns(own).sets
            ]

    def may_match(self, hits: set[_Hit]) -> bool:
        return bool(hits or self._unfiled)

    def candidates(self, hits: set[_Hit]) -> list[str]:
        return sorted(self._unfiled.union(*(self._filed.get(hit, ()) for hit in hits)))

    def _read(self, name: str, patterns: dict[str, set[str]]) -> None:
        self.clauses[name] = clauses = self.rules[name].clauses
        for term in (term for terms in clauses for term in terms):
            if term.kind == WORD:
                self.word_fields.update(term.fields)
            elif term.kind == PATTERN:
                for field in term.fields:
                    patterns[field].add(term.value)
            elif term.kind == RULE_NAMES and term.value not in self.clauses:
                self._read(term.value, patterns)


def pattern_hits(books: Iterable[Rulebook], scan: Scan) -> tuple[set[_Hit], bool]:
    """With whether the time ran out. Wide patterns come last, so that they rob no others of it."""
    hits = set[_Hit]()
    if not (sets := [one for book in books for one in book.pattern_sets]):
        return hits, False
    searched = {field for field, _ in sets}
    texts = {field: fields.for_patterns(field, scan) for field in searched}
    deadline = time.thread_time() + PATTERN_SECONDS
    has_time = True
    for field, one in sorted(sets, key=lambda pair: pair[1].is_wide):
        for found in one.searches(texts[field]) if has_time else ():
            hits.update((PATTERN, pattern, field) for pattern in found)
            if not (has_time := time.thread_time() < deadline):
                break
        if not has_time:
            hits.update((_UNSEARCHED, pattern, field) for pattern in one.patterns)
    return hits, not has_time


class RuleMatcher:
    """One rulebook against one message, with one recipient's findings."""

    def __init__(
        self,
        book: Rulebook,
        scan: Scan,
        hits: set[_Hit],
        windows: Mapping[str, Window],
        findings: Sequence[Finding],
    ) -> None:
        self._book, self._scan, self._hits, self._windows = book, scan, hits, windows
        self._findings = findings
        self._answers: dict[str, bool | None] = {}

    def matches(self) -> list[str]:
        return list(filter(self._rule_holds, self._book.candidates(self._hits)))

    def _rule_holds(self, name: str) -> bool | None:
        if name not in self._answers:
            rule = self._book.rules[name]
            self._answers[name] = rule.is_in_force(self._windows, time.time()) and self._clauses_hold(name)
        return self._answers[name]

    def _clauses_hold(self, name: str) -> bool | None:
        needed, choices, barred = (list(map(self._holds, terms)) for terms in self._book.clauses[name])
        enough = self._book.rules[name].at_least or min(1, len(choices))
        if False in needed or True in barred or len(choices) - choices.count(False) < enough:
            return False
        return None if None in needed or None in barred or choices.count(True) < enough else True

    def _holds(self, term: Term) -> bool | None:
        kind, value, places = term
        if places:
            if any((kind, value, field) in self._hits for field in places):
                return True
            is_open = kind == PATTERN and any((_UNSEARCHED, value, field) in self._hits for field in places)
            return None if is_open else False
        if kind == RULE_NAMES:
            return self._rule_holds(value)
        if kind == HAS_HEADER:
            return fields.has_header(value, self._scan)
        if kind == DIRECTION:
            return self._scan.envelope.direction.name.lower() == value
        if kind == FINDINGS:
            return _has_finding(value, self._findings)
        return _has_result(kind, value, self._scan.authentication)


def _has_finding(test: str, findings: Sequence[Finding]) -> bool:
    parts = FINDING_TEST.fullmatch(test)
    assert parts
    name, sign, bound = parts.groups()
    points = [finding.points for finding in findings if finding.name == name]
    return bool(points) and (not sign or (sum(points) >= float(bound)) == (sign == ">="))


def _has_result(method: str, test: str, results: "Results | None") -> bool | None:
    if results is None:
        return None
    own = (
        results.dkim
        if method == "dkim"
        else filter(None, [results.spf if method == "spf" else results.dmarc])
    )
    found = {spelling for one in own for spelling in (one.result, f"{one.result}:{one.domain}")}
    if not found:
        return test == "none" if method == "dkim" else None
    return test in found or (None if "temperror" in found else False)
