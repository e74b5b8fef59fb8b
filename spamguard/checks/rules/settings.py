"""The [rule] tables: what to test, for whom and when, and what follows if the tests hold."""

import difflib
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from msgspec import Meta

from spamguard.checks.dns_lists.settings import DNS_LISTS, finding_name
from spamguard.checks.rules.terms import (
    FACTS,
    FIELDS,
    FINDING_TEST,
    FINDINGS,
    HEADER_VIEWS,
    PATTERN,
    RULE_NAMES,
    WORD,
    Term,
)
from spamguard.patterns import compile_lazily
from spamguard.settings import Settings, named_tables
from spamguard.settings.owners import Scoped

MAX_RULE_POINTS = 10  # For one rule and for all together, up or down: twice the default tag_at.
MAX_TERMS = 1000  # In one rule. Longer lists are what keywords are for.
MAX_DEPTH = 50  # Of rules that name rules. SpamAssassin's own stay under ten.

_Values = tuple[str, ...]
Clause = _Values | dict[str, _Values | dict[str, _Values]] | None

_PARTS_WORDS = compile_lazily(r"[-.,!?@\u3400-\u9fff]")  # A Chinese character needs no space to be found.


class Rule(Scoped, frozen=True, forbid_unknown_fields=True):
    all: Annotated[
        Clause,
        Meta(
            description="Words or phrases that must all be there. A clause can also test "
            f'{", ".join(f"`{name}`" for name in FACTS)}: `all.spf = ["fail"]`.'
        ),
    ] = None
    any: Annotated[Clause, Meta(description="At least one of these must be there.")] = None
    none: Annotated[Clause, Meta(description="None of these may be there.")] = None
    at_least: Annotated[
        Annotated[int, Meta(ge=1)] | None, Meta(description="So many of `any` must be there, not just one.")
    ] = None
    regex: Annotated[bool, Meta(description="The rule's words are regular expressions, for RE2.")] = False
    fields: Annotated[
        tuple[str, ...],
        Meta(
            description=f"Where to look: {', '.join(f'`{name}`' for name in FIELDS)}, "
            f"{', '.join(f'`{view}.NAME`' for view in HEADER_VIEWS)}. "
            'A clause can name its own instead: `all.from = ["bank"]`.'
        ),
    ] = ("subject", "body")
    points: Annotated[
        Annotated[float, Meta(ge=-MAX_RULE_POINTS, le=MAX_RULE_POINTS)] | None,
        Meta(description=f"Added to the score. All rules together move it by {MAX_RULE_POINTS} at most."),
    ] = None
    action: Annotated[
        Literal["accept", "tag", "quarantine", "reject"] | None,
        Meta(
            description="In place of points: accept the message, or do at least this to it. "
            "A rule with neither only serves the rules that name it."
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.fields:
            raise ValueError("fields is empty; name a field or leave it out")
        needed, choices, barred = self.clauses
        terms = needed + choices + barred
        if not terms or (self.has_effect and not (needed or choices) and {t.kind for t in barred} == {WORD}):
            raise ValueError("would match nearly all mail; give it words in `all` or `any`")
        if len(terms) > MAX_TERMS:
            raise ValueError(f"has more than {MAX_TERMS} phrases; use `spamguard keywords` for long lists")
        for term in terms:
            term.check()
        if self.at_least and self.at_least > len(choices):
            raise ValueError(f"can never match, as at_least is {self.at_least} and `any` has {len(choices)}")
        if barred:
            _check_possible(needed, choices, barred)
        if self.points is not None and self.action:
            raise ValueError("takes either points or an action; keep one of them")

    @property
    def has_effect(self) -> bool:
        return self.points is not None or self.action is not None

    @property
    def clauses(self) -> tuple[list[Term], list[Term], list[Term]]:
        """All of, any of and none of."""
        return self._terms("all", self.all), self._terms("any", self.any), self._terms("none", self.none)

    def values_of(self, kind: str) -> list[str]:
        """Of one of the FACTS."""
        tables = [clause for clause in (self.all, self.any, self.none) if isinstance(clause, dict)]
        return [value for table in tables for value in table.get(kind, ())]

    def _terms(self, key: str, clause: Clause) -> list[Term]:
        kind, terms = PATTERN if self.regex else WORD, list[Term]()
        for place, values in _lists_in(clause) if clause is not None else ():
            if not values:
                raise ValueError(f"`{key}` has an empty list; give it a word or leave it out")
            fields = self.fields if place is None else (place,)
            terms += [Term(place, one) if place in FACTS else Term(kind, one, fields) for one in values]
        return terms


def _lists_in(
    clause: _Values | Mapping[str, _Values | dict[str, _Values]],
) -> Iterator[tuple[str | None, _Values]]:
    """Each list under its dotted key, such as `header.X-Mailer`."""
    if not (isinstance(clause, Mapping) and clause):
        yield None, tuple(clause)
        return
    for key, inner in clause.items():
        for name, values in _lists_in(inner):
            yield key if name is None else f"{key}.{name}", values


def _check_possible(needed: list[Term], choices: list[Term], barred: list[Term]) -> None:
    """Refuse a rule whose `none` bars a term that it cannot do without, or some words of that phrase."""
    bars = [(term.fields, _spaced(term.value)) for term in barred if term.kind == WORD]

    def is_barred(term: Term) -> bool:
        if term.kind != WORD:
            return term in barred
        words = _spaced(term.value)
        return {field for fields, bar in bars if bar in words for field in fields}.issuperset(term.fields)

    vital = needed + (choices if all(map(is_barred, choices)) else [])
    if term := next(filter(is_barred, vital), None):
        raise ValueError(f"can never match, as `none` rules out {term.value!r}; change one of them")


def _spaced(phrase: str) -> str:
    return " ".join(["", *_PARTS_WORDS.sub(r" \g<0> ", phrase.casefold()).split(), ""])


def in_order(rules: Mapping[str, Rule]) -> dict[str, list[str]]:
    """The rules that each names, and each after those."""
    named = {name: rule.values_of(RULE_NAMES) for name, rule in rules.items()}
    return {name: named[name] for name in TopologicalSorter(named).static_order()}


def doubts(settings: Settings) -> Iterator[str]:
    for name, rule in RULES.of(settings).items():
        for terms in rule.clauses:
            yield from (f'[rule."{name}"]: {doubt}' for term in terms if (doubt := term.doubt))


def _validate(settings: Settings) -> None:
    rules = RULES.of(settings)
    for name, rule in rules.items():
        rule.check_references("rule", name, settings.group, settings.window)
        for other in rule.values_of(RULE_NAMES):
            _check_named_rule(name, other, rules)
        for test in rule.values_of(FINDINGS):
            _check_finding(name, FINDING_TEST.sub(r"\1", test), settings)
    try:
        named = in_order(rules)
    except CycleError as error:
        circle = " -> ".join(reversed(error.args[1]))
        raise ValueError(f"rules name each other in a circle, {circle}; take one name out") from None
    serving, depths = {other for others in named.values() for other in others}, dict[str, int]()
    for name, others in named.items():
        depths[name] = 1 + max(map(depths.__getitem__, others), default=0)
        if depths[name] > MAX_DEPTH:
            raise ValueError(f'[rule."{name}"] rests on rules more than {MAX_DEPTH} deep; join some of them')
        if not (rules[name].has_effect or name in serving):
            raise ValueError(
                f'[rule."{name}"]: needs either points or an action, such as points = 3 or action = "tag", '
                "unless another rule names it"
            )


def _check_named_rule(name: str, other: str, rules: Mapping[str, Rule]) -> None:
    if other not in rules:
        raise ValueError(f'[rule."{name}"] names an unknown rule "{other}"{_guess(other, list(rules))}')
    own, its = ((rule.user, rule.group, rule.domain) for rule in (rules[name], rules[other]))
    if any(its) and its != own:
        raise ValueError(f'[rule."{name}"] names "{other}", which is neither its owner\'s nor the site\'s')


def _check_finding(name: str, finding: str, settings: Settings) -> None:
    from spamguard.checks.registry import findings_before_rules

    known = [*findings_before_rules(), *map(finding_name, DNS_LISTS.of(settings))]
    if finding not in known:
        advice = _guess(finding, known) or f"; choose from {', '.join(sorted(known))}"
        raise ValueError(f'[rule."{name}"] names {finding}, which is no finding that a rule can see{advice}')


def _guess(name: str, known: list[str]) -> str:
    return "".join(f'; did you mean "{one}"?' for one in difflib.get_close_matches(name, known, 1, 0.8))


RULES = named_tables(
    "rule", Rule, "A [rule](rules.md). It is the site's unless it names an owner.", _validate
)
