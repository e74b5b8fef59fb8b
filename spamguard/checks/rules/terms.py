"""What a rule can ask about a message, and how each question is spelled in the settings."""

import re
from typing import NamedTuple

from spamguard.message.phrases import MAX_PHRASE_CHARACTERS
from spamguard.patterns import compile_lazily

WORD, PATTERN = "word", "pattern"  # The kinds of term that are looked for in fields.
HAS_HEADER, DIRECTION, FINDINGS, RULE_NAMES = "has-header", "direction", "findings", "rules"
METHODS = ("spf", "dkim", "dmarc")
FACTS = (HAS_HEADER, *METHODS, DIRECTION, FINDINGS, RULE_NAMES)  # The other kinds.

FIELDS = (
    *("subject", "body", "links", "attachments", "from", "reply-to", "to", "cc", "list-id", "mail-from"),
    *("rcpt-to", "helo", "paragraphs", "raw-body", "headers"),
)
HEADER_VIEWS = ("header", "raw-header", "address", "display-name")  # Each takes a name: `header.X-Mailer`.

FINDING_TEST = re.compile(r"([A-Z0-9_]+)(?: *(>=|<) *(-?\d+(?:\.\d+)?))?")

_RESULTS = {  # RFC 8601 section 2.7, and RFC 7489 section 11.2.
    "spf": ("pass", "fail", "softfail", "neutral", "none", "temperror", "permerror"),
    "dkim": ("pass", "fail", "neutral", "policy", "none", "temperror", "permerror"),
    "dmarc": ("pass", "fail", "none", "temperror", "permerror"),
}
_HEADER_NAME = re.compile(r"[!-9;-~]{1,100}")  # RFC 5322 section 3.6.8.
_DOMAIN = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)+")
_WORTH_FINDING = re.compile(
    r"[^\W_]|[$£¥\u20a0-\u20c0\u2600-\u27bf\U0001f300-\U0001faff]"
)  # Also € and emoji.
_BETWEEN_SLASHES = re.compile(r"(?s)m?/(.+)/([imsx]{0,4})")
_OPERATORS = re.compile(r"[*|\\]")
_HONEST_SIGNS = re.compile(
    r"""(?x)
      (?<!\.) \*{2,} | (?<!\S) \* (?!\S) | (?<=\b\d) \* (?=[ \d])                       # ***SPAM***  5* hotel
    | (?<!\S) \| (?!\S)                                                               # Acme | News
    | \b [A-Z]: (?:\\[\w ]+)+ | (?<!\S) \\ (?!\S)                                      # C:\Users\Public
    """
)
# What is hardly written but in a pattern. Honest words have signs too: [SPAM], $$$, C++, Re[2], why?
_PATTERN_SIGNS = compile_lazily(
    r"""(?x)
      [^\W\d] \[ (?! (?: \d+ | \. | at | dot | [A-Z]{2,} ) \] ) [^\[\]\s]+ \]         # v[i1]agra
    | \[ (?! (?: \d+ | at | dot | [A-Z]+ ) \] ) [^\[\]\s]{2,3} \] [a-z]               # [vV]iagra
    | \[ (?: \^[^\]]+ | (?: [a-zA-Z]-[a-zA-Z] | \d-\d | [._ -] ){1,9} (?<!\[[. ]) ) \]# [0-9]
    | \.\+ | [\])][+?] | [^.]\.\?\w | \S \{ \d+ ,? \d* \}                             # .+  (s)?  x{3}
    | \(\? (?: [:=!<] | [imsx]+ [:)] )                                                # (?i)
    | ^\^ (?: [^\W_] | [\[(] ) | (?: [a-z]{3} | [\])\u3400-\u9fff] ) \$$              # ^Re  pills$
    | ^[^./]* [a-z] \? [a-z:] [^=]*$                                                  # colou?r
    """
)


class Term(NamedTuple):
    kind: str
    value: str
    fields: tuple[str, ...] = ()  # In any of which a word or a pattern counts.

    def check(self) -> None:
        """A ValueError says what is wrong with it."""
        for field in self.fields:
            _check_field(field)
        if self.kind == WORD:
            _check_word(self.value)
        elif self.kind == PATTERN:
            from spamguard.checks.rules.patterns import check_pattern

            check_pattern(self.value)
        elif self.kind in METHODS:
            _check_result(self.kind, self.value)
        elif self.kind == HAS_HEADER:
            _check_header_name(self.value)
        elif self.kind == DIRECTION and self.value not in ("incoming", "outgoing"):
            raise ValueError(f'{self.value!r} is not a direction; write "incoming" or "outgoing"')
        elif self.kind == FINDINGS and not FINDING_TEST.fullmatch(self.value):
            raise ValueError(f'{self.value!r} is not a finding; write "SPF_FAIL" or "CLASSIFIER >= 3"')

    @property
    def doubt(self) -> str:
        """Why it cannot be what its writer meant, though it can be used."""
        slashed = _BETWEEN_SLASHES.fullmatch(self.value)
        if slashed and not slashed[2] and set(self.fields) - {"subject", "body"}:
            slashed = None  # A path, such as /wp-admin/.
        if self.kind == WORD and (slashed or "\b" in self.value or _PATTERN_SIGNS.search(self.value)):
            return f"{_not_a_word(self.value)}. If it is a phrase, write spaces for its signs"
        if self.kind == PATTERN and slashed:
            return f"'{self.value}' would look for the slashes too; write '{_without_slashes(self.value)}'"
        if self.kind == PATTERN and {"subject", "body"}.intersection(self.fields):
            from spamguard.checks.rules.patterns import matches_anything

            if matches_anything(self.value):
                return f"'{self.value}' matches all mail; look for a stray | or *, or leave it out"
        return ""


def looks_like_pattern(phrase: str) -> bool:
    """These signs only part words, so `pill*` or `a|b` would quietly miss what it was meant for."""
    return bool(_OPERATORS.search(_HONEST_SIGNS.sub(" ", phrase)))


def _not_a_word(phrase: str) -> str:
    phrase = phrase.replace("\b", r"\b")  # In double quotes, TOML has made a backspace of it.
    pattern = re.sub(r"(?<=[^\W_])\*", r"\\w*", _without_slashes(phrase)).lstrip("*")
    return (
        f"'{phrase}' looks like a pattern, but is read as plain words; list each word in full, "
        f"or add regex = true to the rule and write '{pattern}' in single quotes"
    )


def _without_slashes(pattern: str) -> str:
    if not (slashed := _BETWEEN_SLASHES.fullmatch(pattern)):
        return pattern
    flags = slashed[2].replace("x", "")
    return f"(?{flags}){slashed[1]}" if flags else slashed[1]


def _check_field(field: str) -> None:
    view, dot, name = field.partition(".")
    if dot and view in HEADER_VIEWS:
        _check_header_name(name)
    elif field not in FIELDS:
        raise ValueError(
            f"{field!r} is not a field; choose from {', '.join(FIELDS)}, or name any header, like "
            f"header.X-Mailer. A clause can also test {', '.join(FACTS)}"
        )


def _check_header_name(name: str) -> None:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError(f'{name!r} is not the name of a header; write it like "X-Mailer", without a colon')


def _check_word(phrase: str) -> None:
    if looks_like_pattern(phrase):
        raise ValueError(_not_a_word(phrase))
    if len(phrase) > MAX_PHRASE_CHARACTERS:
        raise ValueError(f"{phrase[:20]!r}... is longer than {MAX_PHRASE_CHARACTERS} characters; shorten it")
    if not _WORTH_FINDING.search(phrase):
        raise ValueError(
            f"{phrase!r} has no letter or digit; write a word, or add regex = true for a pattern"
        )


def _check_result(method: str, value: str) -> None:
    result, colon, domain = value.partition(":")
    if result not in _RESULTS[method] or (colon and not _DOMAIN.fullmatch(domain)):
        raise ValueError(
            f"{value!r} is not a result of {method}; choose from {', '.join(_RESULTS[method])}, "
            'or add a domain in lower case, like "pass:example.com"'
        )
