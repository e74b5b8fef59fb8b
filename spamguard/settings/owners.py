"""Whom a list entry, a keyword or a rule belongs to. It applies to its owner's recipients alone.

An owner is a string, as the database keeps it and as commands show it.
"""

from collections.abc import Callable, Container, Iterable, Mapping
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from spamguard.errors import UserError
from spamguard.settings import Settings
from spamguard.settings.users import Users, canonical_domain, is_address_or_login, is_domain
from spamguard.settings.windows import Window, check_windows_exist
from spamguard.verdict import Action

SITE = "site"

_RANKS = {"user": 0, "group": 1, "domain": 2, SITE: 3}

KINDS = ("user", "domain", "group")
ScopedTable = TypeVar("ScopedTable", bound="Scoped")


class Scoped(Struct, frozen=True, forbid_unknown_fields=True):
    """The keys that say for whom a table holds, and when."""

    user: Annotated[str | None, Meta(description="Only for mail to this address or login.")] = None
    group: Annotated[str | None, Meta(description="Only for mail to this group.")] = None
    domain: Annotated[str | None, Meta(description="Only for mail to this domain.")] = None
    during: Annotated[
        str | tuple[str, ...] | None, Meta(description="Only while this window, or one of these, is open.")
    ] = None

    def __post_init__(self) -> None:
        if [self.user, self.group, self.domain].count(None) < 2:
            raise ValueError("has more than one owner; keep one of user, group and domain")
        if self.user is not None and (not is_address_or_login(self.user) or self.user.find("+") > 0):
            raise ValueError(f'user {self.user!r} is not a plain address or login, like "ann@example.com"')
        if self.domain is not None and not is_domain(self.domain):
            raise ValueError(f'domain {self.domain!r} is not a domain; write it like "example.com"')
        if self.during == ():
            raise ValueError("during is empty; name a window or leave it out")

    @property
    def windows(self) -> tuple[str, ...]:
        return (self.during,) if isinstance(self.during, str) else self.during or ()

    def is_in_force(self, windows: Mapping[str, Window], now: float) -> bool:
        return not self.windows or any(windows[name].is_open(now) for name in self.windows)

    @property
    def breadth(self) -> int:
        """Zero for the most specific owner. A user's groups are equals."""
        return [owner is not None for owner in (self.user, self.group, self.domain, "site")].index(True)

    def check_references(
        self, table: str, name: str, groups: Container[str], windows: Container[str]
    ) -> None:
        if not name.isprintable():
            raise ValueError(f"[{table}] {name!r} has a control character; choose a plain name")
        if self.group is not None and self.group not in groups:
            raise ValueError(f'[{table}."{name}"] names an unknown group; add [group."{self.group}"]')
        check_windows_exist(f'[{table}."{name}"]', self.windows, windows)


def of_domain(domain: str) -> str:
    return f"domain:{domain}"


def of_group(group: str) -> str:
    return f"group:{group}"


def of_user(user: str) -> str:
    return f"user:{user}"


def users_among(owners: Iterable[str]) -> set[str]:
    return {owner.removeprefix("user:") for owner in owners if owner.startswith("user:")}


def former_owners(settings: Settings, owner: str | None, stored: Iterable[str]) -> list[str]:
    """Those of the stored owners that have become aliases of this user, to whom their entries now apply."""
    former = Users(settings.aliases).former_names(users_among(stored))
    return [of_user(name) for user, names in former.items() if of_user(user) == owner for name in names]


def rank_of(owner: str) -> int:
    """Zero for the most specific. A user's groups are equals."""
    return _RANKS[owner.partition(":")[0]]


def by_owner(
    tables: Mapping[str, ScopedTable], aliases: dict[str, str], for_logins: bool = False
) -> dict[str, dict[str, ScopedTable]]:
    users = Users(aliases)
    filed: dict[str, dict[str, ScopedTable]] = {}
    for name, table in tables.items():
        # Also under the name as it is written, for judging mail as if the mail server had no aliases.
        for user_of in (users.of_login, users.of) if users.tables and not for_logins else (users.of_login,):
            filed.setdefault(owner_of(table, user_of), {})[name] = table
    return filed


def owner_of(table: Scoped, user_of: Callable[[str], str]) -> str:
    if table.user is not None:
        return of_user(user_of(table.user))
    if table.group is not None:
        return of_group(table.group)
    return SITE if table.domain is None else of_domain(canonical_domain(table.domain))


def user_typed(settings: Settings, typed: str, label: str) -> str:
    name = Users(settings.aliases).of(typed)
    if not (is_address_or_login(name) and name.isprintable() and Users({}).of(name) == name):
        raise UserError(f"{label} {typed!r} is not an address or a login; write it like ann@example.com")
    return name


def owner_of_kind(settings: Settings, kind: str, typed: str, label: str) -> str:
    if kind == "user":
        return of_user(user_typed(settings, typed, label))
    if kind == "domain":
        if not (is_domain(typed) and typed.isprintable()):
            raise UserError(f"{label} {typed!r} is not a domain; write it like example.com")
        return of_domain(canonical_domain(typed))
    if typed not in settings.group:
        raise UserError(f"There is no group {typed!r}: add it to the settings as [group.NAME]")
    return of_group(typed)


def owner_typed(settings: Settings, typed: str, label: str) -> str:
    """As the commands show an owner, `group:sales`, or with no kind where the name tells it."""
    if (typed := typed.strip()).lower() in ("", SITE):
        return SITE
    kind, colon, name = typed.partition(":")
    if colon and kind.lower() in KINDS:
        return owner_of_kind(settings, kind.lower(), name.strip(), label)
    if "@" in typed[1:]:
        return owner_of_kind(settings, "user", typed, label)
    if "." in typed and typed not in settings.group:
        return owner_of_kind(settings, "domain", typed.removeprefix("@"), label)
    # A bare word could be a login too. But a mistyped group would then pass for one, and do nothing.
    return owner_of_kind(settings, "group", typed, label)


def demands_of(tables: Iterable[Scoped], aliases: dict[str, str]) -> list[tuple[str, Action]]:
    """The owner and the action of each table that has an `action`."""
    users = Users(aliases)
    return [
        (owner, Action(action))
        for table in tables
        if (action := getattr(table, "action", None))
        for owner in {owner_of(table, users.of), owner_of(table, users.of_login)}
    ]
