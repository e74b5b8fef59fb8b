"""Whom a list entry, a keyword or a rule belongs to. It applies to its owner's recipients alone.

An owner is a string, as the database keeps it and as commands show it.
"""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from spamguard.errors import UserError
from spamguard.settings import Settings
from spamguard.settings.scope import Scoped
from spamguard.settings.users import Users, canonical_domain, is_address_or_login, is_domain
from spamguard.verdict import Action

SITE = "site"

_RANKS = {"user": 0, "group": 1, "domain": 2, SITE: 3}


def of_domain(domain: str) -> str:
    return f"domain:{domain}"


def of_group(group: str) -> str:
    return f"group:{group}"


def of_user(user: str) -> str:
    return f"user:{user}"


def rank_of(owner: str) -> int:
    """Zero for the most specific. A user's groups are equals."""
    return _RANKS[owner.partition(":")[0]]


Table = TypeVar("Table", bound=Scoped)


def by_owner(tables: Mapping[str, Table], aliases: dict[str, str]) -> dict[str, dict[str, Table]]:
    users = Users(aliases)
    filed: dict[str, dict[str, Table]] = {}
    for name, table in tables.items():
        filed.setdefault(owner_of(table, users), {})[name] = table
    return filed


def owner_of(table: Scoped, users: Users) -> str:
    if table.user is not None:
        return of_user(users.of(table.user))
    if table.group is not None:
        return of_group(table.group)
    return SITE if table.domain is None else of_domain(canonical_domain(table.domain))


KINDS = ("user", "domain", "group")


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
        (owner_of(table, users), Action(action))
        for table in tables
        if (action := getattr(table, "action", None))
    ]
