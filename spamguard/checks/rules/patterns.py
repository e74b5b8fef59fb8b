"""Regular expressions, by RE2, whose time is linear in the text. Imported only once a rule has one."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import re2

MAX_PATTERN_CHARACTERS = 4000
MAX_INSTRUCTIONS = 20_000  # Of one compiled pattern. A byte of text can cost a step for each.
# A set's states multiply with its patterns. Once they overflow its memory, a search is twenty times slower.
MAX_SET_PATTERNS = 32
MAX_SET_BYTES = 2**23
# Linear is not always quick: for `a.{1000}c`, crafted text makes each byte cost a step for each repeat. One
# search cannot be interrupted, so a set is kept to so many repeats, and a wide pattern gets a text in pieces.
MAX_SET_REPEATS = 1000
WIDE_REPEATS = 64  # In one pattern.
PIECE_BYTES, OVERLAP_BYTES = 2**13, 2**12

_BY_LINE = "(?m)"
_REPEAT = re.compile(r"\\[xpP]\{.*?\}|\\.|(\))?\{(?:\d+,)?(\d+),?\}|(\.)(?!\{)")
_CUT = b"\xff"  # No UTF-8, so no pattern matches it, or takes the edge of a piece for that of the text.
_NO_WORD = re.compile(rb"\W")

# By the start of what RE2 says. These are Perl's, and most of them need backtracking.
_MISSING = {
    r"invalid perl operator: \(\?<?[=!]": "look-ahead or look-behind; put what must or must not be there "
    "in `all` or `none`",
    r"invalid escape sequence: \\[1-9gk]|invalid perl operator: \(\?P=": "back-references; list the choices",
    r"invalid perl operator: \(\?>|bad repetition operator: .+\+$": "atomic groups or possessive repeats, "
    "and needs none; write a plain group or repeat",
    r"invalid perl operator: \(\?[a-z]*[x#]": "comments or the flag x; take out the spaces and comments",
    r"invalid perl operator: \(\?[(R&0-9{|]": "conditions, recursion or code",
    r"invalid escape sequence: \\Z": r"\Z; write \z or $",
    r"invalid escape sequence: \\u": r"\u; write the character itself, or \x{4e00}",
    r"invalid repetition size": "repeats of over 1,000, counting nested ones together",
}


def _options() -> re2.Options:
    options = re2.Options()
    options.log_errors = False  # Or it writes to stderr itself.
    options.never_capture = True
    options.max_mem = MAX_SET_BYTES
    return options


def check_pattern(pattern: str) -> None:
    """A ValueError says why it cannot be used."""
    if not 0 < len(pattern) <= MAX_PATTERN_CHARACTERS:
        raise ValueError(f"a pattern has 1 to {MAX_PATTERN_CHARACTERS} characters, not {len(pattern)}")
    if "\b" in pattern:
        raise ValueError(
            f"{pattern!r} has a backspace, as TOML reads \\b in double quotes; use single quotes"
        )
    try:
        size = re2.compile(pattern, _options()).programsize
    except re2.error as error:
        said = error.args[0].decode(errors="replace")
        missing = next((what for start, what in _MISSING.items() if re.match(start, said)), None)
        problem = f"RE2 has no {missing}" if missing else f"RE2 says: {said}"
        raise ValueError(f"the pattern '{pattern}' cannot be used: {problem}") from None
    if size > MAX_INSTRUCTIONS:
        raise ValueError(
            f"the pattern '{pattern}' is too large once its repeats are spelled out; shorten them"
        )


def matches_anything(pattern: str) -> bool:
    """Such as `.*`, or `pills|` with its empty choice."""
    compiled = re2.compile(pattern, _options())
    return all(compiled.search(text) for text in ("", "Some text, 1 line. " * 100))


class PatternSet(NamedTuple):
    compiled: re2.Set
    patterns: Sequence[str]
    is_wide: bool

    def searches(self, texts: Sequence[bytes]) -> Iterator[list[str]]:
        """What it finds, in steps of bounded cost."""
        step, size = list[str](), 0
        for text in chain.from_iterable(map(_pieces, texts)) if self.is_wide else texts:
            if size >= OVERLAP_BYTES:
                yield step
                step, size = [], 0
            step += map(self.patterns.__getitem__, self.compiled.Match(text) or ())
            size += len(text)
        yield step


class Patterns:
    """Any number of checked patterns, of which a few dozen are found in one pass over a text."""

    def __init__(self, patterns: Iterable[str]) -> None:
        repeats = {pattern: _repeats(pattern) for pattern in sorted(patterns)}
        self.sets = [
            *_compiled({one: count for one, count in repeats.items() if count <= WIDE_REPEATS}, False),
            *_compiled({one: count for one, count in repeats.items() if count > WIDE_REPEATS}, True),
        ]

    def found_in(self, texts: Iterable[str]) -> set[str]:
        """With no limit on the time."""
        searched = [text.encode(errors="replace") for text in texts]
        return {pattern for one in self.sets for found in one.searches(searched) for pattern in found}


def _repeats(pattern: str) -> int:
    """Roughly: its dots and the bounds of its counted repeats. A group's bound counts for all before it."""
    total = 0
    for is_of_group, bound, dot in _REPEAT.findall(pattern):
        total = max(total, 1) * int(bound) if is_of_group else total + int(bound or len(dot))
    return min(total, MAX_SET_REPEATS)


def _compiled(repeats: Mapping[str, int], is_wide: bool) -> Iterator[PatternSet]:
    """One set, or several if they do not fit into one."""
    if not (patterns := list(repeats)):
        return
    if len(patterns) <= MAX_SET_PATTERNS and sum(repeats.values()) <= MAX_SET_REPEATS:
        together = re2.Set.SearchSet(_options())
        for pattern in patterns:
            together.Add(_BY_LINE + pattern)
        try:
            together.Compile()
        except re2.error:
            if len(patterns) == 1:
                raise
        else:
            yield PatternSet(together, patterns, is_wide)
            return
    for half in (patterns[: len(patterns) // 2], patterns[len(patterns) // 2 :]):
        yield from _compiled({pattern: repeats[pattern] for pattern in half}, is_wide)


def _pieces(text: bytes) -> Iterator[bytes]:
    """They overlap, and are cut between words, so that `\\b` holds only where it does in the whole."""

    def between_words(place: int) -> int:
        return found.start() if (found := _NO_WORD.search(text, place, place + OVERLAP_BYTES // 4)) else place

    start = 0
    while len(text) - start > PIECE_BYTES + OVERLAP_BYTES // 4:
        end = between_words(start + PIECE_BYTES)
        yield _CUT * bool(start) + text[start:end] + _CUT
        start = between_words(end - OVERLAP_BYTES)
    yield _CUT * bool(start) + text[start:]
