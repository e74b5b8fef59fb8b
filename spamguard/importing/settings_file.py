"""Editing the settings file, with its comments and its layout kept.

What an import wrote has a comment that names its source. Whatever lacks one is the postmaster's own.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from tomlkit.items import InlineTable, Item

from spamguard.errors import UserError
from spamguard.files import replace_whole
from spamguard.importing.conditions import Table
from spamguard.settings.address import LOOPBACK_NETWORKS
from spamguard.settings.load import MAX_FILE_BYTES
from spamguard.site import settings_of

MAX_LINE_CHARACTERS = 100  # A longer list has an item to a line.

_MARK = re.compile(r".*Imported from (/.*?)\s*")
_MARKED_ITEM = re.compile(r'"([^"\n]+)" *,? *(#.*)')
_IN_LIST = re.compile(r"""#.*|"[^"]*"|'[^']*'|[\[,]""")
# The heading of a rule that `_replace_rule` has emptied, with the number of the text that takes its place.
_PLACEHOLDER = re.compile(r"(?m)^.*#\0(\d+)\r?(?:\n|\Z)")


def mark(origin: Path) -> str:
    return f"Imported from {_plain(str(origin))}"


def origin_in(comment: str) -> Path | None:
    return Path(found[1]) if (found := _MARK.fullmatch(comment)) else None


def _plain(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in " ".join(text.split()))


def _comment_on(item: object) -> str:
    return item.trivia.comment if isinstance(item, Item) else ""


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        self._document = tomlkit.parse(self._text)
        self._tables = dict(self._document.get("rule", {}))
        self.rules: dict[str, Table] = tomllib.loads(self._text).get("rule", {})
        self.rule_origins = {
            name: origin for name, table in self._tables.items() if (origin := origin_in(_comment_on(table)))
        }
        self._replacements: list[str] = []
        self._added: list[str] = []

    def networks(self) -> dict[str, Path | None]:
        """The trusted ones, each with its origin."""
        listed = self._document.get("relay", {}).get("trusted_networks")
        if listed is None:
            return dict.fromkeys(LOOPBACK_NETWORKS)
        comments = dict(_MARKED_ITEM.findall(listed.as_string()))
        return {str(network): origin_in(comments.get(network, "")) for network in listed}

    def set_network(self, network: str, origin: Path | None) -> None:
        """Without an origin, it is removed."""
        relay = self._table("relay")
        if "trusted_networks" not in relay:
            relay["trusted_networks"] = list(LOOPBACK_NETWORKS)
        text = relay["trusted_networks"].as_string().removesuffix("]").rstrip()
        if origin:
            *_, last = (sign for sign in _IN_LIST.finditer(text) if not sign[0].startswith("#"))
            comma = "" if last[0] in "[," else ","
            text = f'{text[: last.end()]}{comma}{text[last.end() :]}\n    "{network}",  # {mark(origin)}'
        else:
            text = re.sub(rf'\s*"{re.escape(network)}" *,? *#.*', "", text)
        relay["trusted_networks"] = tomlkit.array(text + "\n]")

    def subject_tag(self) -> tuple[str | None, Path | None]:
        tag = self._document.get("marks", {}).get("subject_tag")
        return None if tag is None else str(tag), origin_in(_comment_on(tag))

    def set_subject_tag(self, tag: str, origin: Path | None) -> None:
        """Without an origin, it is removed."""
        marks = self._table("marks")
        if origin:
            marks["subject_tag"] = tag
            if not isinstance(marks, InlineTable):
                marks["subject_tag"].comment(mark(origin))
        else:
            del marks["subject_tag"]

    def set_rule(self, name: str, table: Table, origin: Path, description: str) -> None:
        comment = ". ".join(filter(None, [_plain(description).rstrip("."), mark(origin)]))
        lines = [f"[rule.{_key(name)}]  # {comment}", *_assignments(table)]
        self._replace_rule(name, "".join(f"{line}\n" for line in lines))

    def remove_rule(self, name: str) -> None:
        self._replace_rule(name, "")

    def _replace_rule(self, name: str, text: str) -> None:
        """It is emptied, not deleted: to tomlkit, the comments above the next table are part of it."""
        if (table := self._tables.get(name)) is None:
            self._added.append(text)
            return
        for key in list(table):
            del table[key]
        table.trivia.comment = f"#\0{len(self._replacements)}"
        self._replacements.append(text)

    def _table(self, name: str) -> Any:  # noqa: ANN401
        if name not in self._document:
            self._document[name] = tomlkit.table()
        return self._document[name]

    def checked_text(self) -> str:
        text = _PLACEHOLDER.sub(lambda found: self._replacements[int(found[1])], self._document.as_string())
        if self._added:
            text = "\n".join([text.rstrip() + "\n", *self._added]).lstrip()
        if "\r\n" in self._text:
            text = re.sub(r"\r?\n", "\r\n", text)
        try:
            if len(text.encode()) > MAX_FILE_BYTES:
                raise ValueError("it would be too large")
            settings_of(**tomllib.loads(text))
        except (ValueError, msgspec.ValidationError) as error:
            raise UserError(f"Nothing was imported, as {self.path} would not be valid: {error}") from error
        return text

    def save(self, text: str) -> None:
        if text != self._text:
            replace_whole(self.path.resolve(), [text.encode()], keeps_access=True)


def _key(name: str) -> str:
    return tomlkit.key(name).as_string()


def _assignments(table: Mapping[str, Any], above: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _assignments(value, f"{above}{key}.")
            continue
        name = above + ".".join(map(_key, key.split(".", 1)))
        if not isinstance(value, list):
            yield f"{name} = {tomlkit.item(value).as_string()}"
        elif (
            len(line := f"{name} = [{', '.join(map(_text, value))}]") <= MAX_LINE_CHARACTERS
            or len(value) == 1
        ):
            yield line
        else:
            yield from (f"{name} = [", *(f"    {_text(one)}," for one in value), "]")


def _text(text: str) -> str:
    """A pattern reads best in single quotes, where a backslash is itself."""
    is_literal = "\\" in text and "'" not in text and text.isprintable()
    return tomlkit.string(text, literal=is_literal).as_string()
