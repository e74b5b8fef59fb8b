"""The Boolean rules of the settings. Each field is searched once, for the phrases of all rules together."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from urllib.parse import unquote

from msgspec import Struct

from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.rules.settings import MAX_RULE_POINTS, RULES, Rule, Term
from spamguard.classifier.model import Model
from spamguard.db.revisions import Snapshots
from spamguard.message.disguises import undisguise
from spamguard.message.phrases import BREAK, Phrases, pattern_of, searchable
from spamguard.settings import Settings
from spamguard.settings.owners import by_owner, demands_of
from spamguard.verdict import Action, Finding

MAX_NAMED_RULES = 10  # In a finding's reason, which the history keeps.

_Found = Mapping[str, Mapping[int, int]]  # For each field, the numbers of the phrases in it.
_Numbered = tuple[tuple[str, ...], int]  # A Term, with the phrase's number in its place.
_Match = tuple[str, Rule]


def _apart(texts: Iterable[str]) -> str:
    return undisguise("\n".join(texts)).replace("\n", BREAK)


_TEXTS: dict[str, Callable[[Scan], str]] = {
    "subject": lambda scan: scan.message.plain.partition("\n")[0],
    "body": lambda scan: scan.message.plain.partition("\n")[2],
    "links": lambda scan: _apart(map(unquote, scan.message.links)),
    "attachments": lambda scan: _apart(attachment.name for attachment in scan.message.attachments),
    # An envelope can hold bytes that are no UTF-8, as surrogates.
    "mail-from": lambda scan: _apart([scan.envelope.sender.encode(errors="replace").decode()]),
}


def _text_of(field: str, scan: Scan) -> str:
    return _TEXTS[field](scan) if field in _TEXTS else _apart([scan.message.headers.get(field, "")])


class _Clauses(Struct, frozen=True):
    needed: list[_Numbered]
    choices: list[_Numbered]
    barred: list[_Numbered]

    def hold(self, found: _Found) -> bool:
        def is_there(term: _Numbered) -> bool:
            return any(term[1] in found[field] for field in term[0])

        return (
            all(map(is_there, self.needed))
            and (not self.choices or any(map(is_there, self.choices)))
            and not any(map(is_there, self.barred))
        )


class _Rulebook:
    """One owner's rules, filed under phrases that they cannot match without: the others cost nothing."""

    def __init__(self, rules: Mapping[str, Rule], numbers: Mapping[str, int]) -> None:
        self.fields: set[str] = set()
        self._rules = rules
        self._clauses: dict[str, _Clauses] = {}
        self._names_under: dict[int, list[str]] = {}

        def numbered(terms: list[Term]) -> list[_Numbered]:
            self.fields.update(field for fields, _ in terms for field in fields)
            return [(fields, numbers[phrase]) for fields, phrase in terms]

        for name, rule in rules.items():
            self._clauses[name] = clauses = _Clauses(*map(numbered, rule.clauses))
            for _, number in clauses.needed[:1] or clauses.choices:
                self._names_under.setdefault(number, []).append(name)

    def matches(self, found: _Found) -> list[_Match]:
        filed = self._names_under
        names = {name for hits in found.values() for hit in filed.keys() & hits.keys() for name in filed[hit]}
        return [(name, self._rules[name]) for name in sorted(names) if self._clauses[name].hold(found)]


class RuleCheck(Check):
    sections = (RULES,)
    titles = (
        Title("RULE_POINTS", "Points from rules", "规则计分"),
        Title("RULE_ACCEPT", "A rule accepts it", "规则要求接收"),
        Title("RULE_TAG", "A rule tags it", "规则要求标记"),
        Title("RULE_QUARANTINE", "A rule quarantines it", "规则要求隔离"),
        Title("RULE_REJECT", "A rule rejects it", "规则要求拒收"),
    )

    def __init__(self, settings: Settings, model: Model | None) -> None:
        super().__init__(settings, model)
        self._rules = by_owner(RULES.of(settings), settings.aliases)
        self._rulebooks: dict[str, _Rulebook] = {}  # Each is made for its owner's first message.
        self._numbers: dict[str, int] = {}
        patterns: dict[bytes, int] = {}
        for rule in RULES.of(settings).values():
            for terms in rule.clauses:
                for _, phrase in terms:
                    if phrase not in self._numbers:
                        self._numbers[phrase] = patterns.setdefault(_pattern(phrase), len(patterns))
        if patterns:
            self._phrases = Phrases(patterns)

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(self._rules)

    @staticmethod
    def demands(settings: Settings) -> Iterable[tuple[str, Action]]:
        return demands_of(RULES.of(settings).values(), settings.aliases)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        policies = [one.policy for one in judgements]
        books = {owner: self._rulebook(owner) for p in policies for owner in p.owners if owner in self._rules}
        fields = {field for book in books.values() for field in book.fields}
        found = {field: self._phrases.found_in(searchable(_text_of(field, scan))) for field in fields}
        if not any(found.values()):
            return ()
        now, windows = time.time(), self.settings.window
        matches = {
            owner: [match for match in book.matches(found) if match[1].is_in_force(windows, now)]
            for owner, book in books.items()
        }
        if not any(matches.values()):
            return ()
        return [_findings([m for owner in p.owners for m in matches.get(owner, ())]) for p in policies]

    def _rulebook(self, owner: str) -> _Rulebook:
        if owner not in self._rulebooks:
            self._rulebooks[owner] = _Rulebook(self._rules[owner], self._numbers)
        return self._rulebooks[owner]


def _pattern(phrase: str) -> bytes:
    try:
        return pattern_of(phrase)
    except ValueError:  # Its letters are all invisible. One odd rule must not stop the mail.
        return b"\xff"  # In no UTF-8 text.


def _findings(matches: list[_Match]) -> list[Finding]:
    """A rule's name is its owner's business, so it stands in the reason and never in a header."""
    findings = []
    if scoring := [(name, rule.points) for name, rule in matches if rule.points is not None]:
        total = sum(points for _, points in scoring)
        bounded = max(-MAX_RULE_POINTS, min(total, MAX_RULE_POINTS))
        reason = ", ".join(f'rule "{name}" {points:+g}' for name, points in scoring[:MAX_NAMED_RULES])
        if len(scoring) > MAX_NAMED_RULES:
            reason += f" and {len(scoring) - MAX_NAMED_RULES} more"
        if bounded != total:
            reason += f"; limited to {bounded:+g}"
        findings.append(Finding("RULE_POINTS", float(bounded), reason))
    if demands := [(rule.breadth, Action(rule.action), name) for name, rule in matches if rule.action]:
        _, action, name = min(demands, key=lambda demand: (demand[0], demand[1].strictness))
        findings.append(Finding(f"RULE_{action.name}", 0.0, f'rule "{name}" says {action}', action))
    return findings
