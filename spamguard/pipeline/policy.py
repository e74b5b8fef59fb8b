"""Each recipient's thresholds: the user's over their groups', over their domain's, over the site's.

Those are the tables of the settings. A `tag_at` that the user has chosen comes before them all.
"""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from spamguard.checks.registry import CHECKS
from spamguard.settings import Settings, owners
from spamguard.settings.policy import OwnPolicy, SitePolicy, Thresholds
from spamguard.settings.users import SiteAliases, Users, canonical_domain
from spamguard.verdict import Action, Policy

MAX_CACHED_RECIPIENTS = 16_384  # Senders make addresses up, so the cache must not grow with them.


class Members(NamedTuple):
    addresses: Sequence[str]
    policies: Sequence[Policy]
    can_be_sent_to: bool  # Whether their addresses may take the alias's place.


class Policies:
    def __init__(self, settings: Settings, users: Users | None = None) -> None:
        self.users = users or Users(settings.aliases)
        # Where the mail server's tables make two names one, the user's own table wins.
        names = sorted(settings.user, key=lambda name: self.users.of(name) == self.users.of_login(name))
        self._tables: dict[str, SitePolicy | OwnPolicy] = {
            owners.SITE: settings.policy,
            **{owners.of_domain(canonical_domain(name)): table for name, table in settings.domain.items()},
            **{owners.of_group(name): table for name, table in settings.group.items()},
            **{owners.of_user(self.users.of(name)): settings.user[name] for name in names},
        }
        self._groups: dict[str, list[str]] = defaultdict(list)
        for name, group in settings.group.items():
            for member in {self.users.of(member) for member in group.members}:
                self._groups[member].append(owners.of_group(name))
        demands = [demand for check in CHECKS for demand in check.demands(settings)]
        self._demanders = {
            action: {owner for owner, demanded in demands if demanded is action}
            for action in (Action.REJECT, Action.QUARANTINE)
        }
        self._windows = settings.window
        self._is_timed = any(table.during for table in self._tables.values())
        self._cached = lru_cache(MAX_CACHED_RECIPIENTS)(self._resolve)
        self._members = lru_cache(MAX_CACHED_RECIPIENTS)(self._find_members)
        self._chosen: Mapping[str, float] = {}
        self._former: Mapping[str, Sequence[str]] = {}
        self._adjusted: Container[str] = ()  # The users in either.
        self._unaliased: Policies | None = None
        if (tables := self.users.tables) and not (users or tables.is_authoritative):
            self._unaliased = Policies(settings, Users(SiteAliases(settings.aliases, tables.emptied())))

    def with_chosen(self, by_user: Mapping[str, float], stored_names: Iterable[str] = ()) -> "Policies":
        """With these thresholds of users' own, and no others. It shares this one's cache.

        What is stored under one of the names applies to the user whose alias that has become.
        """
        policies = copy.copy(self)
        policies._chosen, policies._former = by_user, self.users.former_names(stored_names)
        policies._adjusted = {*by_user, *policies._former}
        policies._unaliased = self._unaliased and self._unaliased.with_chosen(by_user)
        return policies

    def of(self, recipient: str | None) -> Policy:
        """The policy now in force for an address or a login; the site's for None."""
        # Windows open and close on the minute, so an answer holds until the next one.
        policy = self._cached(recipient, time.time() // 60 * 60 if self._is_timed else 0)
        if policy.user not in self._adjusted:
            return policy
        if policy.user in self._former:
            return self._adjust(policy, [policy.user])
        return policy.choosing(self._chosen[policy.user])

    def without_tables(self, recipient: str) -> Policy | None:
        """As if the mail server had no aliases. None if our copy of those is to be trusted."""
        return self._unaliased.of(recipient) if self._unaliased else None

    def of_members(self, recipient: str, most: int) -> Members | None:
        """Of an alias for several people, if they are no more than `most`."""
        addresses, users, can_be_sent_to = self._members(recipient)
        if not 0 < len(users) <= most:
            return None
        now, alias = time.time() // 60 * 60 if self._is_timed else 0, self.of(recipient).user
        policies = [self._adjust(self._cached(recipient, now, user), [user, alias]) for user in users]
        return Members(addresses, policies, can_be_sent_to)

    def _find_members(self, recipient: str) -> tuple[Sequence[str], Sequence[str], bool]:
        addresses, tables = self.users.members(recipient), self.users.tables
        can_be_sent_to = bool(tables and all(map(tables.can_be_sent_to, addresses)))
        return addresses, [*map(self.users.of_login, addresses)], can_be_sent_to

    def _adjust(self, policy: Policy, users: Sequence[str]) -> Policy:
        """By what is stored for these users, of whom the first to have chosen a threshold sets it."""
        if former := [name for user in users for name in self._former.get(user, ())]:
            ranked = sorted([*policy.owners, *map(owners.of_user, former)], key=owners.rank_of)
            policy = replace(policy, owners=tuple(ranked), former_names=tuple(former))
        return next((policy.choosing(self._chosen[user]) for user in users if user in self._chosen), policy)

    def _resolve(self, recipient: str | None, now: float, member: str = "") -> Policy:
        """What is set for an alias holds for its members too, as the equal of what is set for them."""
        users = [*dict.fromkeys(filter(None, (member, self.users.of(recipient or ""))))]
        # A line in the mail server's tables must not take an address out from under its domain's settings.
        addresses = [*users, self.users.of_login(recipient or "")]
        domains = dict.fromkeys(address.rpartition("@")[2] for address in addresses if "@" in address)
        ranks = (
            [*map(owners.of_user, users)],
            [*dict.fromkeys(group for user in users for group in self._groups.get(user, ()))],
            *([owners.of_domain(domain)] for domain in domains),
            [owners.SITE],
        )
        tables = [[self._tables[owner] for owner in rank if owner in self._tables] for rank in ranks]
        tag_at, quarantine_at, reject_at = (
            self._points(key, tables, now) for key in ("tag_at", "quarantine_at", "reject_at")
        )
        ranked = tuple(owner for rank in ranks for owner in rank)
        demands = (action for action, whose in self._demanders.items() if not whose.isdisjoint(ranked))
        # A user who raised tag_at above an inherited reject_at wants the mail in between.
        lines = tag_at, max(tag_at, quarantine_at), max(tag_at, reject_at)
        return Policy(*lines, ranked, next(iter(users), ""), next(demands, Action.TAG))

    def _points(self, key: str, ranks: Sequence[Sequence[SitePolicy | OwnPolicy]], now: float) -> float:
        """From the most specific rank that sets the key. Where its tables disagree, the most lenient wins."""
        for tables in ranks:
            if values := [value for table in tables for value in self._in_force(key, table, now)]:
                return max(values)
        return math.inf

    def _in_force(self, key: str, table: SitePolicy | OwnPolicy, now: float) -> list[float]:
        """What the table's open windows say, or else the table itself."""
        timed = [one for name, one in (table.during or {}).items() if self._windows[name].is_open(now)]
        return _values(key, timed) or _values(key, [table])


def _values(key: str, tables: Iterable[SitePolicy | Thresholds]) -> list[float]:
    values = [value for table in tables if (value := getattr(table, key)) is not None]
    return [math.inf if value == "never" else float(value) for value in values]
