"""Rspamd's configuration language, UCL, read into a tree that remembers its lines."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from spamguard.errors import UserError
from spamguard.importing.plan import Line

MAX_DEPTH = 32  # Of braces and brackets.

_BLANK = re.compile(r"(?:\s+|#.*)*")
_BETWEEN = re.compile(r"[,;]")
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\]|\\[\s\S])*'"""
_KEY = re.compile(rf"""{_QUOTED}|[^\s=:{{}}\[\],;#"']+""")
_NAME_OF_SECTION = re.compile(rf"""(?:{_QUOTED}|[\w.-]+)(?=(?:[ \t]+(?:{_QUOTED}|[\w.-]+))*\s*(?<!\$)\{{)""")
_ASSIGNS = re.compile(r"[=:]")
_MACRO = re.compile(r"\.\w+(?:\s*\([^)]*\))?")  # Such as .include(try=true; priority=1)
_HERE_DOCUMENT = re.compile(r"<<([A-Z]+)\n(.*?)\n\1(?=[\n;]|\Z)", re.DOTALL)
_SCALAR = re.compile(rf"""{_QUOTED}|(?!["'])(?:\{{[^{{}}\n]*\}}|\[[^\[\]\n]*\]|(?!/\*)[^\n,;#}}\]])+""")


@dataclass(eq=False)
class Node:
    """A text, a list or a section. A key that is given several texts has a list of them."""

    line: Line
    value: "str | list[Node] | dict[str, Node]"

    @property
    def keys(self) -> "dict[str, Node]":
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> "list[Node]":
        return self.value if isinstance(self.value, list) else [self]

    @property
    def text(self) -> str:
        last = self.items[-1].value if self.items else ""
        return last if isinstance(last, str) else ""

    def get(self, key: str, default: str = "") -> str:
        return self.keys[key].text if key in self.keys else default

    def is_on(self, key: str, default: bool = False) -> bool:
        return self.get(key).lower() in ("true", "yes", "on") if key in self.keys else default

    def merge(self, key: str, node: "Node") -> None:
        old = self.keys.setdefault(key, node)
        if old is node:
            return
        if isinstance(old.value, dict) and isinstance(node.value, dict):
            for inner, child in node.value.items():
                old.merge(inner, child)
        else:
            self.keys[key] = Node(old.line, [*old.items, *node.items])


Include = Callable[[Line, str, str], Node]  # From a macro's line, name and value to the section that it adds.


def parse(text: str, file: Line, include: Include) -> Node:
    parser = _Parser(text, file, include)
    parser.skip()
    return parser.value(0) if text.startswith("{", parser.at) else parser.section(0, end="")


class _Parser:
    def __init__(self, text: str, file: Line, include: Include) -> None:
        self._text, self._file, self._include = text, file, include
        self.at = self._counted = 0
        self._number = 1

    def section(self, depth: int, end: str) -> Node:
        section = Node(self._line(), {})
        for line in self._members(end):
            if macro := self._take(_MACRO):
                self.skip()
                for key, node in self._include(line, macro[0], self.value(depth + 1).text).keys.items():
                    section.merge(key, node)
            else:
                key = _unquoted(self._expect(_KEY, "a key"))
                section.merge(key, Node(line, self._after_key(depth + 1).value))
        return section

    def value(self, depth: int) -> Node:
        line = self._line()
        if depth > MAX_DEPTH:
            raise UserError(f"line {line.number} is nested more than {MAX_DEPTH} deep")
        if self._text.startswith(("{", "["), self.at):
            self.at += 1
            if self._text[self.at - 1] == "{":
                return self.section(depth, end="}")
            return Node(line, [self.value(depth + 1) for _ in self._members("]")])
        if document := self._take(_HERE_DOCUMENT):
            return Node(line, document[2])
        return Node(line, _unquoted(self._expect(_SCALAR, "a value").strip()))

    def skip(self) -> None:
        """White space and comments, which may be nested."""
        while self._take(_BLANK) and self._text.startswith("/*", self.at):
            depth = 0
            for edge in _COMMENT_EDGE.finditer(self._text, self.at):
                if not (depth := depth + (1 if edge[0] == "/*" else -1)):
                    self.at = edge.end()
                    break
            else:
                raise UserError(f"the comment on line {self._line().number} never ends")

    def _after_key(self, depth: int) -> Node:
        self.skip()
        line = self._line()
        if self._take(_ASSIGNS):
            self.skip()
        elif depth <= MAX_DEPTH and (name := self._take(_NAME_OF_SECTION)):  # As in: symbol "NAME" { ... }
            return Node(line, {_unquoted(name[0]): self._after_key(depth + 1)})
        return self.value(depth)

    def _members(self, end: str) -> Iterator[Line]:
        """Stops at the start of each, up to the closing sign or, with none, the end of the text."""
        opened = self._line().number
        while True:
            self.skip()
            if self._take(_BETWEEN):
                continue
            if self._text[self.at : self.at + 1] == end:
                self.at += len(end)
                return
            if self.at == len(self._text):
                raise UserError(f"what opens on line {opened} has no closing {end}")
            yield self._line()

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self.at):
            self.at = found.end()
        return found

    def _expect(self, pattern: re.Pattern[str], what: str) -> str:
        if not (found := self._take(pattern)):
            raise UserError(f"{what} is missing on line {self._line().number}")
        return found[0]

    def _line(self) -> Line:
        self._number += self._text.count("\n", self._counted, self.at)
        self._counted = self.at
        return self._file._replace(number=self._number)


def _unquoted(text: str) -> str:
    if text.startswith("'"):
        return text[1:-1].replace("\\'", "'")
    if not text.startswith('"'):
        return text
    with suppress(ValueError):
        return str(json.loads(text, strict=False))
    return re.sub(r"\\(.)", r"\1", text[1:-1])  # UCL drops the backslash of an escape that JSON lacks.
