"""Following an address through the tables to its mailboxes, as Postfix's cleanup(8) and local(8) do."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spamguard.aliases.syntax import NO_MAILBOX, SEPARATOR, UNALIASED, Entries
from spamguard.settings.aliases import AliasTableSettings
from spamguard.settings.users import canonical_domain, without_tag

MAX_NESTING = 100  # As in local(8). What goes deeper is a loop.
MAX_STEPS = 2000  # For one address. Postfix's virtual_alias_expansion_limit is 1,000 recipients.

_PLAIN_ADDRESS = re.compile(r"[\w.+'=-]+@[\w.-]+", re.ASCII)  # Needs neither quotes nor SMTPUTF8.

_VIRTUAL, _LOCAL, _DELIVERED = range(3)


class _Step(NamedTuple):
    address: str
    stage: int = _VIRTUAL  # The table that is asked next.


class _LoopError(Exception):
    pass


class AliasTable:
    """Addresses are `folded`. An alias in a loop, which Postfix cannot deliver to, is left as it is."""

    def __init__(
        self,
        sources: Sequence[Entries],
        settings: AliasTableSettings,
        domains: Sequence[str],
        is_current: bool = True,
    ) -> None:
        """`domains` are the site's own, if it names any. It is not current while a source fails."""
        self._virtual: dict[str, str] = {}
        self._local: dict[str, str] = {}
        for source in reversed(sources):
            self._virtual |= source.virtual
            self._local |= source.local
        self._destinations = destinations = [*map(canonical_domain, settings.mydestination)]
        self._origin = canonical_domain(settings.myorigin or "") or next(iter(destinations), "")
        # A Unix account has one mailbox, whichever of these domains is written.
        self._accounts_at = (
            self._origin if self._origin in destinations or not destinations else destinations[0]
        )
        self._own = {*domains, *destinations, self._origin}.union(*(source.domains for source in sources))
        self._knows_own, self.is_authoritative = bool(domains), settings.authoritative and is_current
        self._settings, self._domains = settings, domains

    def emptied(self) -> "AliasTable":
        """With no aliases. It still knows the Unix accounts."""
        return AliasTable([], self._settings, self._domains)

    def account(self, address: str) -> str:
        name, _, domain = _split(address)
        is_account = self._accounts_at and name and (not domain or domain in self._destinations)
        return f"{name}@{self._accounts_at}" if is_account else address

    def login(self, account: str) -> str:
        name, _, domain = _split(account)
        return name if domain in self._destinations else account

    def user(self, address: str) -> str:
        """The last of our own addresses that all of its mail passes through."""
        start = self.account(address) if "@" not in address else address
        user, step = start, _Step(start)
        for _ in range(MAX_NESTING):
            if step.stage == _DELIVERED or (step.stage == _VIRTUAL and self.is_only_caught(step.address)):
                return self.account(without_tag(user))
            if len(following := self._following(step)) > 1:
                try:
                    ends = [*dict.fromkeys(self._ends(step.address))]
                except _LoopError:
                    break
                step = _Step(ends[0] if len(ends) == 1 else user, _DELIVERED)
            else:
                (step,) = following
            if step.address != NO_MAILBOX and self._is_own(step.address):
                user = step.address
        return self.account(without_tag(start))

    def destinations(self, address: str) -> list[str]:
        """Where its mail ends up. `NO_MAILBOX` stands for programs and files."""
        start = address if "@" in address else self.account(address)
        try:
            return [*dict.fromkeys(self._ends(start))]
        except _LoopError:
            return [start]

    def can_be_sent_to(self, destination: str) -> bool:
        """Whether the mail server would take mail for it from anybody, and deliver that to it alone."""
        is_plain = _split(destination)[2] in self._own and _PLAIN_ADDRESS.fullmatch(destination)
        return self.is_authoritative and bool(is_plain) and self.destinations(destination) == [destination]

    def is_only_caught(self, address: str) -> bool:
        """Whether a catch-all takes it, as far as we know. It may be in a table that we were not given."""
        key, _ = self._virtual_key(address)
        return not self._settings.authoritative and key.startswith("@") and self._virtual[key][0] != "@"

    def faults(self) -> Iterator[str]:
        """The entries that no mail can be delivered by."""
        for name in self._local:
            if "@" in name and _split(name)[2] not in self._destinations:
                yield f'"{name}:" never matches, as its domain is not in mydestination; leave out the colon'
        if self._local and not self._destinations:
            yield f'"{next(iter(self._local))}:" matches no address until mydestination is set'
        # A name with a dot may only be declaring a virtual alias domain.
        if not self._origin and (bare := [name for name in self._virtual if not {"@", "."} & {*name}]):
            yield f'"{bare[0]}" matches no address until myorigin or mydestination is set'
        for name in (*self._virtual, *self._local):
            try:
                self._ends(
                    f"*{name}" if name.startswith("@") else name if "@" in name else self.account(name)
                )
            except _LoopError:
                yield f'"{name}" leads into a loop, or to more addresses than Postfix allows'

    def _ends(self, address: str) -> list[str]:
        ends, waiting = list[str](), [(_Step(address), 0)]
        repeated: set[_Step] = set()  # An address that has led to itself is not looked up again.
        for _ in range(MAX_STEPS):
            if not waiting:
                return ends
            step, depth = waiting.pop()
            if depth > MAX_NESTING:
                break
            if step in repeated:
                step = _Step(step.address, step.stage + 1)
            while step.stage != _DELIVERED:
                following, passed = self._following(step), _Step(step.address, step.stage + 1)
                if following != [passed]:
                    if passed in following:
                        repeated.add(step)
                    waiting += [(one, depth + 1) for one in reversed(following)]
                    break
                step = passed
            else:
                ends.append(step.address)
        raise _LoopError

    def _following(self, step: _Step) -> list[_Step]:
        following = self._in_virtual if step.stage == _VIRTUAL else self._in_local
        return following(step.address) or [_Step(step.address, step.stage + 1)]

    def _virtual_key(self, address: str) -> tuple[str, str]:
        """In virtual(5)'s order of search, or empty. With the +tag that it lacks, which is passed on."""
        name, at, domain = _split(address)
        bare = without_tag(name)
        tag = name[len(bare) :]
        keys = [(address, ""), (bare + at + domain, tag)]
        if domain == self._origin or domain in self._destinations:
            keys += [(name, ""), (bare, tag)]
        return next((pair for pair in (*keys, (f"@{domain}", "")) if pair[0] in self._virtual), ("", ""))

    def _in_virtual(self, address: str) -> list[_Step]:
        (key, tag), steps = self._virtual_key(address), []
        for target in self._virtual[key].split(SEPARATOR) if key else ():
            name, at, domain = _split(self._qualified(target))
            to = (name + tag if name else _split(address)[0]) + at + domain
            steps.append(_Step(to, _LOCAL if to == address else _VIRTUAL))
        return steps

    def _in_local(self, address: str) -> list[_Step]:
        """local(8) delivers a local result itself, and hands any other back to the virtual table."""
        if not self._is_local(address):
            return []
        name = _split(address)[0]
        keys = (name, address, without_tag(name), without_tag(address))
        key = next((key for key in keys if key in self._local), None)
        steps = []
        for target in self._local[key].split(SEPARATOR) if key else ():
            to = target if target == NO_MAILBOX else self._qualified(target.removeprefix(UNALIASED))
            if target == NO_MAILBOX or target.startswith(UNALIASED):
                steps.append(_Step(to, _DELIVERED))
            elif not self._is_local(to):
                steps.append(_Step(to))
            else:
                steps.append(_Step(to, _DELIVERED if _split(to)[0] in (name, key) else _LOCAL))
        return steps

    def _qualified(self, address: str) -> str:
        return f"{address}@{self._origin}" if self._origin and "@" not in address else address

    def _is_local(self, address: str) -> bool:
        return "@" not in address or _split(address)[2] in self._destinations

    def _is_own(self, address: str) -> bool:
        return not self._knows_own or _split(address)[2] in self._own


def _split(address: str) -> tuple[str, str, str]:
    return address.rpartition("@") if "@" in address else (address, "", "")
