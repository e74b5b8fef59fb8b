"""The text of a virtual(5) or an aliases(5) table. A colon after the name tells the second from the first.

A line that makes no sense is left out, as postmap(1) leaves it out, and is noted as a fault.
"""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from spamguard.errors import UserError
from spamguard.settings.users import folded, is_address_or_login, is_domain

SEPARATOR = "\n"  # Between an entry's targets. One string each loads three times as fast as lists.
NO_MAILBOX = "|"  # As a target: a program, a file, or a list that could not be read.
UNALIASED = "\\"  # Before a target that local(8) delivers to without looking it up.

MAX_INCLUDE_DEPTH = 10

_QUOTED = r'"(?>[^"\\]|\\.)*+"'
_ENTRY = re.compile(rf'((?>{_QUOTED}|[^\s:"])++)(?:\s*(:)(?!include:)|\s|$)\s*(.*)')
_COMMENT = re.compile(rf"({_QUOTED})|\([^()]*+\)")
_ITEM = re.compile(rf'(?>{_QUOTED}|[^,"])++')
_WORD = re.compile(rf'(?>{_QUOTED}|[^\s"])++')
_BRACKETED = re.compile(r"<([^<>]++)>\s*$")
_IS_PLAIN = re.compile(r"[\w.@+\-, \t]*+").fullmatch
_INCLUDE = ":include:"


class Entries(Struct):
    virtual: dict[str, str] = {}
    local: dict[str, str] = {}
    domains: list[str] = []  # Those that it shows to be the site's own.


class TableReader:
    def __init__(self, read_file: Callable[[str], str], joins_repeats: bool) -> None:
        """Postfix takes a file's first entry for a name, but all the rows that LDAP or SQL gives for it."""
        self._read_file, self._joins_repeats = read_file, joins_repeats
        self._included: dict[str, list[str]] = {}
        self.faults: list[str] = []
        self.ends_badly = False

    def read(self, text: str) -> Entries:
        entries = Entries()
        for number, line in _logical_lines(text):
            self._place, self.ends_badly = f"line {number}", False
            try:
                self._add(entries, line)
            except ValueError as error:
                self.faults.append(f"{self._place}: {error}")
        self.ends_badly &= not text.rstrip().rpartition("\n")[2].lstrip().startswith("#")
        mirrored = (to for name, to in entries.virtual.items() if name[0] == to[0] == "@")
        named = (name for name in (*entries.virtual, *mirrored) if "@" in name)
        entries.domains = sorted({name.partition(SEPARATOR)[0].rpartition("@")[2] for name in named})
        return entries

    def _add(self, entries: Entries, line: str) -> None:
        if not (entry := _ENTRY.fullmatch(line)) or not entry[3] or _COMMENT.sub("", entry[3]).count('"'):
            self.ends_badly = True
            raise ValueError(f"{line[:60]!r} is not a name followed by its addresses")
        written, is_local, rest = entry.groups()
        if not can_match(name := folded(written), is_quoted=written.startswith('"')):
            raise ValueError(f"{written[:60]!r} never matches; write an address, a name or @domain")
        if not (targets := self._targets(rest, bool(is_local))):
            raise ValueError(f"{written[:60]!r} leads to no address")
        table = entries.local if is_local else entries.virtual
        if name in table:
            if not self._joins_repeats:
                raise ValueError(f"{written[:60]!r} never matches, as an earlier line has the same name")
            targets.insert(0, table[name])
        table[name] = SEPARATOR.join(targets)

    def _targets(self, text: str, is_local: bool, depth: int = 0) -> list[str]:
        if _IS_PLAIN(text):
            return list(map(folded, text.replace(",", " ").split()))
        targets = []
        for word in _words(text):
            bare = word.strip('"')
            if is_local and bare.lower().startswith(_INCLUDE):
                targets += self._include(bare[len(_INCLUDE) :].strip(), depth)
            else:
                targets.append(NO_MAILBOX if is_local and bare.startswith(("|", "/")) else folded(word))
        return list(dict.fromkeys(filter(None, targets)))

    def _include(self, path: str, depth: int) -> list[str]:
        if path not in self._included:
            self._included[path] = []  # So that a file which includes itself is read once.
            try:
                if not path.startswith("/") or depth >= MAX_INCLUDE_DEPTH:
                    raise UserError("it needs a full path, and may not be nested so deeply")
                lines = [
                    line for line in self._read_file(path).split("\n") if not line.lstrip().startswith("#")
                ]
                self._included[path] = [to for line in lines for to in self._targets(line, True, depth + 1)]
            except UserError as error:
                self.faults.append(f"{self._place}: cannot include {path}: {error}")
                self._included[path] = [NO_MAILBOX]
        return self._included[path]


def can_match(name: str, is_quoted: bool = False) -> bool:
    """Patterns cannot, and a table of regular expressions is no table of names."""
    local, at, domain = name.rpartition("@") if "@" in name else (name, "", "")
    if not name.isprintable() or (at and not (is_domain(domain) and re.fullmatch(r"[\w.-]+|\[.+]", domain))):
        return False
    if is_quoted or not local:
        return bool(name)
    return is_address_or_login(local) and not re.search(r"^[/^|]|[][()\\:?\uff20\ufffd]", local)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """A line that starts with white space continues the last one, even across comments and empty lines."""
    start, parts = 0, list[str]()
    for number, line in enumerate(text.split("\n"), 1):
        if not (content := line.strip()) or content[0] == "#":
            continue
        if parts and line[0].isspace():
            parts.append(content)
            continue
        if parts:
            yield start, " ".join(parts)
        start, parts = number, [line.rstrip()]
    if parts:
        yield start, " ".join(parts)


def _words(text: str) -> Iterator[str]:
    """The addresses of an RFC 822 list, where white space separates them as a comma does."""
    is_remark = False  # Postfix knows no comment after an entry, and would deliver to an address in one.
    for item in map(str.strip, _ITEM.findall(_COMMENT.sub(lambda found: found[1] or " ", text))):
        if item.lower().startswith(("|", _INCLUDE)):
            yield item
        elif bracketed := _BRACKETED.search(item):
            yield bracketed[1]
        else:
            for word in _WORD.findall(item):
                is_remark |= word[0] == "#"
                if not is_remark or ("@" in word and word[0] != "#"):
                    yield word
