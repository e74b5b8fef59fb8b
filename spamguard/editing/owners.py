"""From a name as somebody typed it to the owner that it stands for. `label` says where they typed it."""

from spamguard.errors import UserError
from spamguard.policy import owners
from spamguard.settings import Settings
from spamguard.settings.users import Users, canonical_domain, is_address_or_login, is_domain

KINDS = ("user", "domain", "group")


def user_typed(settings: Settings, typed: str, label: str) -> str:
    name = Users(settings.aliases).of(typed)
    if not (is_address_or_login(name) and name.isprintable() and Users({}).of(name) == name):
        raise UserError(f"{label} {typed!r} is not an address or a login; write it like ann@example.com")
    return name


def owner_of_kind(settings: Settings, kind: str, typed: str, label: str) -> str:
    if kind == "user":
        return owners.of_user(user_typed(settings, typed, label))
    if kind == "domain":
        if not (is_domain(typed) and typed.isprintable()):
            raise UserError(f"{label} {typed!r} is not a domain; write it like example.com")
        return owners.of_domain(canonical_domain(typed))
    if typed not in settings.group:
        raise UserError(f"There is no group {typed!r}: add it to the settings as [group.NAME]")
    return owners.of_group(typed)


def owner_typed(settings: Settings, typed: str, label: str) -> str:
    """As the commands show an owner, `group:sales`, or with no kind where the name tells it."""
    if (typed := typed.strip()).lower() in ("", owners.SITE):
        return owners.SITE
    kind, colon, name = typed.partition(":")
    if colon and kind.lower() in KINDS:
        return owner_of_kind(settings, kind.lower(), name.strip(), label)
    if "@" in typed[1:]:
        return owner_of_kind(settings, "user", typed, label)
    if "." in typed and typed not in settings.group:
        return owner_of_kind(settings, "domain", typed.removeprefix("@"), label)
    # A bare word could be a login too. But a mistyped group would then pass for one, and do nothing.
    return owner_of_kind(settings, "group", typed, label)
