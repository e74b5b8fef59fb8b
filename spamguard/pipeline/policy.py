"""Each recipient's thresholds: the user's over their groups', over their domain's, over the site's.

Those are the tables of the settings. A `tag_at` that the user has chosen comes before them all.
"""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from spamguard.checks.registry import CHECKS
from spamguard.settings import Settings, owners
from spamguard.settings.policy import OwnPolicy, SitePolicy, Thresholds
from spamguard.settings.users import Users, canonical_domain
from spamguard.verdict import Action, Policy

MAX_CACHED_RECIPIENTS = 16_384  # Senders make addresses up, so the cache must not grow with them.


class Policies:
    def __init__(self, settings: Settings) -> None:
        self.users = Users(settings.aliases)
        self._tables: dict[str, SitePolicy | OwnPolicy] = {
            owners.SITE: settings.policy,
            **{owners.of_domain(canonical_domain(name)): table for name, table in settings.domain.items()},
            **{owners.of_group(name): table for name, table in settings.group.items()},
            **{owners.of_user(self.users.of(name)): table for name, table in settings.user.items()},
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
        self._chosen: Mapping[str, float] = {}

    def with_chosen(self, by_user: Mapping[str, float]) -> "Policies":
        """With these thresholds of users' own, and no others. It shares this one's cache."""
        policies = copy.copy(self)
        policies._chosen = by_user
        return policies

    def of(self, recipient: str | None) -> Policy:
        """The policy now in force for an address or a login; the site's for None."""
        # Windows open and close on the minute, so an answer holds until the next one.
        policy = self._cached(recipient, time.time() // 60 * 60 if self._is_timed else 0)
        return policy.choosing(self._chosen[policy.user]) if policy.user in self._chosen else policy

    def _resolve(self, recipient: str | None, now: float) -> Policy:
        user = self.users.of(recipient or "")
        _, at, domain = user.rpartition("@")
        ranks = (
            [owners.of_user(user)] if user else [],
            self._groups.get(user, []),
            [owners.of_domain(domain)] if at else [],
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
        return Policy(*lines, ranked, user, next(demands, Action.TAG))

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
