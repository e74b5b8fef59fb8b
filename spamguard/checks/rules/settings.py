"""The [rule] tables: words to look for, where, for whom and when, and what follows if they are there."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from spamguard.message.phrases import MAX_PHRASE_CHARACTERS
from spamguard.settings import Settings, named_tables
from spamguard.settings.owners import Scoped

MAX_RULE_POINTS = 10  # For one rule and for all together, up or down: twice the default tag_at.
MAX_PHRASES = 1000  # In one rule. Longer lists are what keywords are for.

FIELDS = ("subject", "body", "links", "attachments", "from", "reply-to", "to", "cc", "list-id", "mail-from")

Clause = tuple[str, ...] | dict[str, tuple[str, ...]] | None
Term = tuple[tuple[str, ...], str]  # A phrase, after the fields in any of which it counts.

_WORTH_FINDING = re.compile(
    r"[^\W_]|[$£¥\u20a0-\u20c0\u2600-\u27bf\U0001f300-\U0001faff]"
)  # Also € and emoji.
_PARTS_WORDS = re.compile(r"[-.,!?@\u3400-\u9fff]")  # A Chinese character needs no space to be found.


class Rule(Scoped, frozen=True, forbid_unknown_fields=True):
    all: Annotated[Clause, Meta(description="Words or phrases that must all be there.")] = None
    any: Annotated[Clause, Meta(description="At least one of these must be there.")] = None
    none: Annotated[Clause, Meta(description="None of these may be there.")] = None
    fields: Annotated[
        tuple[str, ...],
        Meta(
            description=f"Where to look: {', '.join(f'`{name}`' for name in FIELDS)}. "
            'A clause can name its own instead: `all.from = ["bank"]`.'
        ),
    ] = ("subject", "body")
    points: Annotated[
        Annotated[float, Meta(ge=-MAX_RULE_POINTS, le=MAX_RULE_POINTS)] | None,
        Meta(description=f"Added to the score. All rules together move it by {MAX_RULE_POINTS} at most."),
    ] = None
    action: Annotated[
        Literal["accept", "tag", "quarantine", "reject"] | None,
        Meta(description="In place of points: accept the message, or do at least this to it."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_words()
        if (self.points is None) == (self.action is None):
            raise ValueError('needs either points or an action, such as points = 3 or action = "tag"')

    @property
    def clauses(self) -> tuple[list[Term], list[Term], list[Term]]:
        """All of, any of and none of."""
        return self._terms(self.all), self._terms(self.any), self._terms(self.none)

    def _terms(self, clause: Clause) -> list[Term]:
        if isinstance(clause, dict):
            return [((field,), phrase) for field, phrases in clause.items() for phrase in phrases]
        return [(self.fields, phrase) for phrase in clause] if clause else []

    def _check_words(self) -> None:
        if not self.fields:
            raise ValueError("fields is empty; name a field or leave it out")
        for key, clause in (("all", self.all), ("any", self.any), ("none", self.none)):
            if clause in ((), {}) or (isinstance(clause, dict) and () in clause.values()):
                raise ValueError(f"`{key}` has an empty list; give it a word or leave it out")
        needed, choices, barred = self.clauses
        if not needed and not choices:
            raise ValueError("would match nearly all mail; give it words in `all` or `any`")
        if len(terms := needed + choices + barred) > MAX_PHRASES:
            raise ValueError(f"has more than {MAX_PHRASES} phrases; use `spamguard keywords` for long lists")
        for fields, phrase in terms:
            _check_term(fields, phrase)
        if barred:
            _check_possible(needed, choices, barred)


def looks_like_pattern(phrase: str) -> bool:
    """These signs only part words, so `pill*` or `a|b` would quietly miss what it was meant for."""
    return "*" in phrase or "|" in phrase or "\\" in phrase


def _check_term(fields: tuple[str, ...], phrase: str) -> None:
    for field in fields:
        if field not in FIELDS:
            raise ValueError(f"{field!r} is not a field; choose from {', '.join(FIELDS)}")
    if len(phrase) > MAX_PHRASE_CHARACTERS:
        raise ValueError(f"{phrase[:20]!r}... is longer than {MAX_PHRASE_CHARACTERS} characters; shorten it")
    if looks_like_pattern(phrase):
        raise ValueError(f"{phrase!r} looks like a pattern, and there are none; list each word in full")
    if not _WORTH_FINDING.search(phrase):
        raise ValueError(f"{phrase!r} has no letter or digit; write a word or a phrase")


def _check_possible(needed: list[Term], choices: list[Term], barred: list[Term]) -> None:
    """Refuse a rule whose `none` bars a phrase that it cannot do without, or some words of that phrase."""
    bars = [(fields, _spaced(phrase)) for fields, phrase in barred]

    def is_barred(term: Term) -> bool:
        words = _spaced(term[1])
        return {field for fields, bar in bars if bar in words for field in fields}.issuperset(term[0])

    vital = needed + (choices if all(map(is_barred, choices)) else [])
    if term := next(filter(is_barred, vital), None):
        raise ValueError(f"can never match, as `none` rules out {term[1]!r}; change one of them")


def _spaced(phrase: str) -> str:
    return " ".join(["", *_PARTS_WORDS.sub(r" \g<0> ", phrase.casefold()).split(), ""])


def _validate(settings: Settings) -> None:
    for name, rule in RULES.of(settings).items():
        rule.check_references("rule", name, settings.group, settings.window)


RULES = named_tables(
    "rule", Rule, "A [rule](rules.md) about words. It is the site's unless it names an owner.", _validate
)
