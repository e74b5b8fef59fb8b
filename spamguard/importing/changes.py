"""Bringing the site in line with a plan.

An import owns what bears the name of one of its files, and adds, changes and removes that. It leaves alone
what the postmaster made, and what came from other files.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from spamguard.checks.lists import store as lists
from spamguard.checks.lists.editing import MAX_NOTE_CHARACTERS
from spamguard.checks.lists.store import OwnedEntry
from spamguard.checks.rules.settings import Rule
from spamguard.db.connection import Connection
from spamguard.importing.conditions import Table, needed_rules
from spamguard.importing.plan import Line, Plan, network_of
from spamguard.importing.settings_file import SettingsFile, mark, origin_in
from spamguard.signing import keys

State = Literal["new", "changed", "unchanged", "removed"]


class Change(NamedTuple):
    state: State
    source: Line | Path
    what: str


class Changes:
    """They are worked out at once, and made only by `make`."""

    def __init__(
        self, plan: Plan, paths: Sequence[Path], file: SettingsFile, connection: Connection | None
    ) -> None:
        self.all: list[Change] = []
        self._plan, self._paths, self._file = plan, paths, file
        self._marks = {mark(path) for path in plan.files - plan.incomplete}
        self._put: dict[bool, list[OwnedEntry]] = {False: [], True: []}
        self._removed: list[tuple[OwnedEntry, bool]] = []
        self._keys: list[keys.Key] = []
        self._compare_lists(connection)
        self._compare_rules()
        self._compare_networks()
        self._compare_subject_tag()
        self._compare_keys(keys.every(connection) if connection else [])
        self._text = file.checked_text()

    def make(self, connection: Connection) -> None:
        """Call it in a transaction, which is undone if the settings cannot be written."""
        for item, blocks in self._removed:
            lists.remove(connection, item.owner, item.entry, blocks)
        for blocks, items in self._put.items():
            if items:
                lists.put(connection, items, blocks)
        for key in self._keys:
            keys.add(connection, key)
        self._file.save(self._text)

    def _was_read(self, origin: Path | None) -> bool:
        """In full, so that what it no longer has can go. A file that has left a named folder has nothing."""
        if origin is None:
            return False
        if mark(origin) in self._marks:
            return True
        try:
            origin.lstat()
        except OSError as error:
            return isinstance(error, FileNotFoundError) and any(map(origin.is_relative_to, self._paths))
        return False

    def _compare_lists(self, connection: Connection | None) -> None:
        present = {
            (item.owner, item.entry.text): (item, blocks)
            for blocks in (False, True)
            for item in (lists.in_force(connection, blocks) if connection else ())
        }
        for key, (line, entry, blocks) in self._plan.listings.items():
            item = OwnedEntry(key[0], entry, None, mark(line.origin)[:MAX_NOTE_CHARACTERS])
            old, old_blocks = present.pop(key, (None, blocks))
            if old and old_blocks != blocks and not origin_in(old.note):
                self._plan.leave_out(line, entry.text, "you have put it on the other list")
                continue
            state: State = "new" if not old else "unchanged" if old_blocks == blocks else "changed"
            self.all.append(Change(state, line, _listed(item, blocks)))
            if not old or (origin_in(old.note) and (old.note, old_blocks) != (item.note, blocks)):
                self._put[blocks].append(item)
        for item, blocks in present.values():
            if (origin := origin_in(item.note)) and self._was_read(origin):
                self._removed.append((item, blocks))
                self.all.append(Change("removed", origin, _listed(item, blocks)))

    def _compare_rules(self) -> None:
        file, planned = self._file, self._plan.rules
        for name, (line, table, description) in planned.items():
            old = file.rules.get(name)
            state: State = "new" if old is None else "unchanged" if _is_same(old, table) else "changed"
            self.all.append(Change(state, line, _described(name, table)))
            if state != "unchanged" or mark(file.rule_origins[name]) != mark(line.origin):
                file.set_rule(name, table, line.origin, description)
        gone = {name for name, origin in file.rule_origins.items() if self._was_read(origin)} - planned.keys()
        # One that another rule still names must stay, but only to serve that rule.
        tables = file.rules | {name: _without_effect(file.rules[name]) for name in gone}
        tables |= {name: rule.table for name, rule in planned.items()}
        needed = needed_rules(tables, besides=tables.keys() - file.rule_origins.keys())
        for name, origin in file.rule_origins.items():
            if name not in needed:
                file.remove_rule(name)
                self.all.append(Change("removed", origin, _described(name, file.rules[name])))
            elif name in gone and tables[name] != file.rules[name]:
                file.set_rule(name, tables[name], origin, "")
                self.all.append(Change("changed", origin, _described(name, tables[name])))

    def _compare_networks(self) -> None:
        present = self._file.networks()
        known = set(map(network_of, present))
        for network, line in self._plan.networks.items():
            self.all.append(Change("unchanged" if network in known else "new", line, f"trust {network}"))
            if network not in known:
                self._file.set_network(str(network), line.origin)
        for text, origin in present.items():
            if origin and self._was_read(origin) and network_of(text) not in self._plan.networks:
                self._file.set_network(text, None)
                self.all.append(Change("removed", origin, f"trust {text}"))

    def _compare_subject_tag(self) -> None:
        old, origin = self._file.subject_tag()
        if self._plan.subject_tag:
            line, tag = self._plan.subject_tag
            if old not in (None, "", tag) and not origin:
                self._plan.leave_out(line, "the subject tag", "the settings have one of your own")
                return
            state: State = "unchanged" if old == tag else "changed" if old else "new"
            self.all.append(Change(state, line, f"tag subjects with {tag}"))
            if old != tag:
                self._file.set_subject_tag(tag, line.origin)
        elif origin and self._was_read(origin):
            self._file.set_subject_tag("", None)
            self.all.append(Change("removed", origin, f"tag subjects with {old}"))

    def _compare_keys(self, present: list[keys.Key]) -> None:
        """None is ever replaced or removed, since DNS may hold its record."""
        for line, domain, selector, algorithm, private in self._plan.keys:
            others = [key for key in present + self._keys if key.domain == domain]
            what = f"the key {selector} of {domain}"
            if old := next((key for key in others if key.selector == selector), None):
                if old.private == private:
                    self.all.append(Change("unchanged", line, what))
                else:
                    self._plan.leave_out(line, what, "spamguard has another key by that name, and keeps it")
                continue
            self._keys.append(new := keys.new(domain, selector, algorithm, private, others))
            self.all.append(Change("new", line, what))
            if not new.used_since:
                self._plan.note(line, what, f"another key signs, until `spamguard dkim rotate {domain}`")


def _listed(item: OwnedEntry, blocks: bool) -> str:
    return f"{'block' if blocks else 'allow'} {item.entry.text} for {item.owner}"


def _described(name: str, table: Table) -> str:
    effect = f"{table['points']:+g} points" if "points" in table else table.get("action", "for other rules")
    return f"rule {name} ({effect})"


def _without_effect(table: Table) -> Table:
    return {key: value for key, value in table.items() if key not in ("points", "action")}


def _is_same(one: Table, other: Table) -> bool:
    """The file nests `any.header.To`, and a plan does not."""
    rules = [msgspec.convert(table, Rule) for table in (one, other)]
    first, second = (
        (list(map(sorted, rule.clauses)), rule.at_least, rule.points, rule.action, rule.user)
        for rule in rules
    )
    return first == second
