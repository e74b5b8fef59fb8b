"""What a reader has made of another filter's files: what to take over, and which lines it left out."""

import ipaddress
import stat
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from spamguard.checks.lists.entries import parse_entry
from spamguard.checks.lists.store import EntryKind, ListEntry
from spamguard.checks.rules.settings import MAX_RULE_POINTS
from spamguard.errors import UserError
from spamguard.importing.conditions import Condition, Table, tables_of
from spamguard.settings import MarkSettings, Settings
from spamguard.settings.owners import SITE, of_user

MAX_FILE_BYTES = 2**24  # SpamAssassin's largest file of rules has under 1 MiB.
MAX_INCLUDE_DEPTH = 10
MIN_PREFIX_BITS = 7  # Of a trusted network. The largest private one is fc00::/7.

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


class Line(NamedTuple):
    path: Path
    number: int  # 0 for a whole file.
    origin: Path  # The file that was asked for, which may have led to this one.

    @classmethod
    def whole(cls, file: Path) -> "Line":
        """Stands for all of a file that was asked for."""
        return cls(file, 0, file)

    def __str__(self) -> str:
        return f"{self.path}:{self.number}" if self.number else str(self.path)


class Remark(NamedTuple):
    line: Line
    subject: str
    text: str


class Listing(NamedTuple):
    line: Line
    entry: ListEntry
    blocks: bool


class ImportedRule(NamedTuple):
    line: Line
    table: Table
    description: str


class SigningKey(NamedTuple):
    line: Line
    domain: str
    selector: str
    algorithm: str
    private: bytes


@dataclass
class Plan:
    settings: Settings
    own_rules: Container[str]  # The names of those that the postmaster wrote.

    listings: dict[tuple[str, str], Listing] = field(default_factory=dict)  # By owner and entry.
    rules: dict[str, ImportedRule] = field(default_factory=dict)
    networks: dict[Network, Line] = field(default_factory=dict)
    subject_tag: tuple[Line, str] | None = None
    keys: list[SigningKey] = field(default_factory=list)

    files: set[Path] = field(default_factory=set)  # The origins that were read.
    incomplete: set[Path] = field(default_factory=set)  # What seems gone from these may be there still.
    left_out: list[Remark] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    thresholds: list[Remark] = field(default_factory=list)

    def leave_out(self, line: Line, subject: str, reason: str) -> None:
        self.left_out.append(Remark(line, subject, reason))

    def note(self, line: Line, subject: str, text: str) -> None:
        self.notes.append(Remark(line, subject, text))

    @contextmanager
    def trying(self, line: Line, subject: str) -> Iterator[None]:
        """A UserError is the reason to leave the line out."""
        try:
            yield
        except UserError as error:
            self.leave_out(line, subject, str(error))

    @contextmanager
    def reading(self, line: Line, subject: str) -> Iterator[None]:
        """The same, for a line that names a file."""
        with self.trying(line, subject):
            try:
                yield
            except UserError:
                self.incomplete.add(line.origin)
                raise

    def add_entry(
        self, line: Line, typed: str, kind: EntryKind, blocks: bool, user: str | None = None
    ) -> None:
        if (entry := parse_entry(typed)).kind is not kind:
            raise UserError(f"that is no {kind}")
        key, listing = (of_user(user) if user else SITE, entry.text), Listing(line, entry, blocks)
        if (first := self.listings.setdefault(key, listing)).blocks != blocks:
            block, self.listings[key] = (listing, first) if blocks else (first, listing)
            self.leave_out(block.line, entry.text, f"it is also allowed, at {self.listings[key].line}")

    def add_rule(
        self,
        line: Line,
        name: str,
        condition: Condition,
        effect: float | str | None,
        user: str | None = None,
        description: str = "",
    ) -> None:
        """`effect` is its points or its action. With neither, it is kept only if another rule names it."""
        is_bounded = isinstance(effect, float) and abs(effect) > MAX_RULE_POINTS
        keys: Table = {}
        if isinstance(effect, str):
            keys["action"] = effect
        elif effect is not None:
            keys["points"] = round(float(max(-MAX_RULE_POINTS, min(effect, MAX_RULE_POINTS))), 3)
        tables = tables_of(name, condition, keys, user)
        if not name.isprintable():
            raise UserError("its name is not plain text")
        if any(one in self.own_rules for one in tables):
            raise UserError("the settings have a rule of your own by that name")
        for one, table in tables.items():
            self.rules[one] = ImportedRule(line, table, description if one == name else "")
        if is_bounded:
            self.note(
                line, name, f"its {effect:g} points became {keys['points']:g}, the most that rules give"
            )

    def trust(self, line: Line, network: Network) -> None:
        check_trustworthy(network)
        self.networks.setdefault(network, line)

    def tag_subjects(self, line: Line, tag: str) -> None:
        try:
            MarkSettings(subject_tag=tag)
        except ValueError as error:
            raise UserError(str(error)) from None
        self.subject_tag = (line, tag) if tag else None

    def report_threshold(self, line: Line, name: str, value: str, setting: str) -> None:
        self.thresholds.append(Remark(line, f"{name} {value}", f"ours is {setting}"))


def read_text(path: Path) -> str:
    """With plain line ends. Bytes that are no UTF-8 become surrogates: in a comment they do no harm."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # To open a pipe would wait for ever.
            raise UserError(f"{path} is not a plain file")
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB")
    if b"\0" in content:
        raise UserError(f"{path} is not plain text; save it as UTF-8")
    return b"\n".join(content.splitlines()).decode("utf-8-sig", "surrogateescape")


def matching_paths(pattern: Path) -> list[Path]:
    with suppress(OSError, ValueError):
        return sorted(Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor))))
    return []


def check_trustworthy(network: Network) -> None:
    if network.prefixlen < MIN_PREFIX_BITS:
        raise UserError("that would trust much of the Internet to say who sent a message")


def network_of(text: str) -> Network:
    try:
        return ipaddress.ip_network(text.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        raise UserError("that is no IP address or network") from None
