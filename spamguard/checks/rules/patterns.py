"""Regular expressions, by RE2, whose time is linear in the text. Imported only once a rule has one."""

import re
from collections.abc import Iterable, Iterator, Sequence

import re2

MAX_PATTERN_CHARACTERS = 4000
MAX_INSTRUCTIONS = 20_000  # Of one compiled pattern. A byte of text can cost a step for each.
# A set's states multiply with its patterns. Once they overflow its memory, a search is twenty times slower.
MAX_SET_PATTERNS = 32
MAX_SET_BYTES = 2**23

_BY_LINE = "(?m)"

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


class Patterns:
    """Any number of checked patterns, of which a few dozen are found in one pass over a text."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._sets = list(_compiled(sorted(patterns)))

    def found_in(self, texts: Iterable[str]) -> set[str]:
        encoded = {text.encode(errors="replace") for text in texts}
        return {
            patterns[number]
            for compiled, patterns in self._sets
            for text in encoded
            for number in compiled.Match(text) or ()
        }


def _compiled(patterns: Sequence[str]) -> Iterator[tuple[re2.Set, Sequence[str]]]:
    """One set, or several if they do not fit into one."""
    if len(patterns) <= MAX_SET_PATTERNS:
        together = re2.Set.SearchSet(_options())
        for pattern in patterns:
            together.Add(_BY_LINE + pattern)
        try:
            together.Compile()
        except re2.error:
            if len(patterns) == 1:
                raise
        else:
            yield together, patterns
            return
    yield from _compiled(patterns[: len(patterns) // 2])
    yield from _compiled(patterns[len(patterns) // 2 :])
