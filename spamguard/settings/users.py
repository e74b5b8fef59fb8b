"""Which user an address or a login stands for: letter case, international domains, +tags and aliases."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from spamguard.settings.policy import GroupPolicy

MAX_LABEL_CHARACTERS = 63  # RFC 1035 section 2.3.4. Punycode takes quadratic time on longer ones.
_MAX_ROUNDS = 4  # From `[aliases]` to the mail server's tables and back.

_DOMAIN = r"[^\s@*,;<>.]+(?:\.[^\s@*,;<>.]+)*\.?"
_ADDRESS_OR_LOGIN = rf"[^\s@*,;<>]+(?:@{_DOMAIN})?"


class ServerTables(Protocol):
    """See `AliasTable`."""

    is_authoritative: bool

    def emptied(self) -> "ServerTables": ...
    def user(self, address: str) -> str: ...
    def is_only_caught(self, address: str) -> bool: ...
    def account(self, address: str) -> str: ...
    def login(self, account: str) -> str: ...
    def destinations(self, address: str) -> list[str]: ...
    def can_be_sent_to(self, destination: str) -> bool: ...


class SiteAliases(dict[str, str]):
    """The settings' `[aliases]`, with the mail server's tables behind it."""

    def __init__(self, own: Mapping[str, str], tables: ServerTables) -> None:
        super().__init__(own)
        self.tables = tables


class Users:
    """`[aliases]` says that two names are one person's. The mail server's tables only say where mail goes.

    So a login is never followed through those: that Bob's mail is forwarded to Ann does not make him Ann.
    """

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self._aliases = {_mailbox(alias): _mailbox(user) for alias, user in aliases.items()}
        self.tables = aliases.tables if isinstance(aliases, SiteAliases) else None
        self._of_stored: dict[str, str] = {}  # `former_names` is asked again after every report.

    def of(self, address_or_login: str) -> str:
        """The one name under which the settings for this recipient's mail are kept."""
        mailbox = _mailbox(address_or_login)
        if not (self.tables and mailbox):
            return self._aliases.get(mailbox, mailbox)
        user = self._aliases.get(mailbox) or folded(address_or_login)
        for _ in range(_MAX_ROUNDS):
            last, user = user, self.of_login(self.tables.user(user))
            if user == last:
                break
        return user

    def of_login(self, login: str) -> str:
        """The user who logs in by this name, wherever their mail goes."""
        mailbox = _mailbox(login)
        if not self.tables:
            return self._aliases.get(mailbox, mailbox)
        account = self.tables.account(mailbox)
        tied = map(self._aliases.get, (mailbox, account, self.tables.login(account)))
        return self.tables.account(next(filter(None, tied), account))

    def is_address_of(self, address: str, login: str) -> bool:
        """Whether it is this login's own, or its mail goes to this login alone."""
        return self.of_login(login) in (self.of_login(address), self.of(address))

    def members(self, recipient: str) -> list[str]:
        """Where its mail goes, if that is to several places, or perhaps to a catch-all."""
        if not self.tables:
            return []
        found = self.tables.destinations(self._aliases.get(_mailbox(recipient)) or folded(recipient))
        if len(found) > 1:
            return found
        user = self.of(recipient)
        return found if self.tables.is_only_caught(user) and self.of_login(found[0]) != user else []

    def former_names(self, stored: Iterable[str]) -> dict[str, list[str]]:
        """By user, those of these names that the mail server's tables have since made their aliases."""
        former: dict[str, list[str]] = {}
        for name in sorted(stored) if self.tables else ():
            if name not in self._of_stored:
                self._of_stored[name] = self.of(name)
            if (user := self._of_stored[name]) != name:
                former.setdefault(user, []).append(name)
        return former

    def reads_alone(self, address: str) -> bool:
        """Whether mail to it reaches its own user and nobody else."""
        return self.of(address) == self.of_login(address) and not self.members(address)

    def names(self, user: str) -> list[str]:
        """The user and its aliases: what was stored before an alias was made is under the alias's name."""
        if not self.tables:
            return [user, *(alias for alias, target in self._aliases.items() if target == user != alias)]
        others = [*self._aliases, user.rpartition("@")[0]]
        return [*dict.fromkeys([user, *(name for name in others if name and self.of_login(name) == user)])]


def canonical_domain(domain: str) -> str:
    """Lower case, with A-labels (RFC 5890). Python's "idna" codec would confuse straße.de with strasse.de."""
    labels = unicodedata.normalize("NFKC", domain).lower().removesuffix(".").split(".")
    return ".".join(
        label
        if label.isascii() or len(label) > MAX_LABEL_CHARACTERS
        else "xn--" + label.encode("punycode").decode()
        for label in labels
    )


def domain_spellings(domain: str) -> set[bytes]:
    """A domain beyond ASCII arrives as A-labels or in UTF-8 (RFC 6531 section 3.2)."""
    canonical = canonical_domain(domain)
    with contextlib.suppress(UnicodeError):  # Not every label that starts like one is an A-label.
        labels = [
            label[4:].encode().decode("punycode") if label.startswith("xn--") else label
            for label in canonical.split(".")
        ]
        if canonical_domain(in_unicode := ".".join(labels)) == canonical:
            return {canonical.encode(), in_unicode.encode()}
    return {canonical.encode()}


def is_domain(text: str) -> bool:
    return re.fullmatch(_DOMAIN, text) is not None


def is_address_or_login(text: str) -> bool:
    return re.fullmatch(_ADDRESS_OR_LOGIN, text) is not None


def folded(address: str) -> str:
    """As the mail server looks it up, which is with its +tag."""
    if address.isascii() and '"' not in address and not address.endswith("."):
        return address.lower()
    local, at, domain = address.rpartition("@") if "@" in address else (address, "", "")
    return unicodedata.normalize("NFC", local).lower().strip('"') + at + canonical_domain(domain)


def without_tag(address: str) -> str:
    local, at, domain = address.rpartition("@") if "@" in address else (address, "", "")
    return (local.partition("+")[0] or local) + at + domain


def _mailbox(address: str) -> str:
    return without_tag(folded(address)) if "+" in address else folded(address)


def check_names(
    aliases: Mapping[str, str],
    domains: Iterable[str],
    names: Iterable[str],
    groups: Mapping[str, GroupPolicy],
) -> None:
    """Refuse names that could never match a recipient, or that would overrule each other unnoticed."""
    users = Users(aliases)
    for domain in domains:
        if not is_domain(domain):
            raise ValueError(f'[domain] "{domain}" is not a domain; write it like "example.com"')
    _check_addresses("[user]", names)
    _check_addresses("[aliases]", [*aliases, *aliases.values()])
    for name, group in groups.items():
        _check_addresses(f'[group."{name}"]', group.members)
    _check_distinct("[domain]", domains, canonical_domain)
    _check_distinct("[user]", names, users.of)
    _check_distinct("[aliases]", aliases, _mailbox)
    for alias, user in aliases.items():
        if users.of(user) != _mailbox(user):
            raise ValueError(f'[aliases] "{alias}" leads to another alias, "{user}"; name the user instead')


def _check_addresses(table: str, addresses: Iterable[str]) -> None:
    for address in addresses:
        if not is_address_or_login(address):
            raise ValueError(
                f'{table} "{address}" is not an address or a login; write it like "ann@example.com"'
            )
        if address.find("+") > 0:
            raise ValueError(
                f'{table} "{address}" has a +tag, and those are ignored; write "{_mailbox(address)}"'
            )


def _check_distinct(table: str, names: Iterable[str], canonical: Callable[[str], str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(canonical(name), name)) != name:
            raise ValueError(f'{table} "{first}" and "{name}" mean the same; keep one of them')
