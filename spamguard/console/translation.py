"""Putting finished English into Chinese: the reasons that checks gave, however long ago, and errors.

The code below the console words everything in English alone, for logs, headers and commands. Its Chinese
lies beside it, in a package's zh.toml or a module's NAME.zh.toml, where each key is a template:

    "{host:word} has lately been seen in spam alone" = "{host} 近期只在垃圾邮件中出现"

A hole takes any text, which is left as it is, unless it names one of the kinds below. The English must go on
matching what was stored, so when a reason is reworded its old template stays.
"""

import re
import tomllib
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from string import Formatter

import re2

CATALOGUES = sorted(Path(__file__).parent.parent.rglob("*zh.toml"))

# Of templates, for one text and all its parts. RE2 takes linear time for each, so the whole does too.
MAX_MATCHES = 100

_HOLES = {
    "": ".*?",
    "word": r"[^\s,]*",
    "number": r"[-+]?\d[\d,.]*(?:e[-+]\d+)?",
    "quoted": r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*["]""",  # As `repr` writes it.
    "ours": ".*?",  # Translated in turn, unless it is a library's or a peer's words.
    "known": ".*?",  # Likewise, but the template fits only if that can be done.
}
_SURROGATE = re.compile("[\ud800-\udfff]")  # As in a file's name. RE2 takes none.


class _Template:
    def __init__(self, english: str, chinese: str) -> None:
        self._chinese, self._parts = chinese, list(Formatter().parse(english))
        self._holes = [(name, kind) for _, name, kind, _ in self._parts if name]
        literals = [literal for literal, *_ in self._parts]
        self._longest = max(literals, key=len)
        # A sentence comes before one that may stand in its holes, and before a vaguer one.
        self.precedence = len(literals[0]), sum(map(len, literals))

    @cached_property
    def _pattern(self) -> "re2._Regexp[str]":
        pieces = (
            re2.escape(literal) + (f"({_HOLES[kind or '']})" if name else "")
            for literal, name, kind, _ in self._parts
        )
        return re2.compile("(?s)" + "".join(pieces))

    def applied_to(self, text: str, allowance: Iterator[int]) -> str | None:
        match = self._longest in text and self._pattern.fullmatch(text)
        if not (match and next(allowance, 0)):
            return None
        values = {}
        for (name, kind), value in zip(self._holes, match.groups(), strict=True):
            translated = _translated(value, allowance) if kind in ("ours", "known") else None
            if translated is None and kind == "known":
                return None
            values[name] = value if translated is None else translated
        return self._chinese.format_map(values)


def to_chinese(text: str) -> str:
    """The text as it is, if it is not ours."""
    return _translated(_SURROGATE.sub("\ufffd", text), iter(range(MAX_MATCHES, 0, -1))) or text


def _translated(text: str, allowance: Iterator[int]) -> str | None:
    return next(filter(None, (one.applied_to(text, allowance) for one in _templates())), None)


@cache
def _templates() -> list[_Template]:
    entries = [entry for path in CATALOGUES for entry in tomllib.loads(path.read_text("utf-8")).items()]
    return sorted((_Template(*entry) for entry in entries), key=lambda one: one.precedence, reverse=True)
