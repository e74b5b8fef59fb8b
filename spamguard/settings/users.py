"""Which user an address or a login stands for: letter case, international domains, +tags and aliases."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping

from spamguard.settings.policy import GroupPolicy

MAX_LABEL_CHARACTERS = 63  # RFC 1035 section 2.3.4. Punycode takes quadratic time on longer ones.

_DOMAIN = r"[^\s@*,;<>.]+(?:\.[^\s@*,;<>.]+)*\.?"
_ADDRESS_OR_LOGIN = rf"[^\s@*,;<>]+(?:@{_DOMAIN})?"


class Users:
    def __init__(self, aliases: Mapping[str, str]) -> None:
        self._aliases = {_mailbox(alias): _mailbox(user) for alias, user in aliases.items()}

    def of(self, address_or_login: str) -> str:
        """The one name under which this user's settings are kept."""
        mailbox = _mailbox(address_or_login)
        return self._aliases.get(mailbox, mailbox)

    def names(self, user: str) -> list[str]:
        """The user and its aliases: what was stored before an alias was made is under the alias's name."""
        return [user, *(alias for alias, target in self._aliases.items() if target == user != alias)]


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


def _mailbox(address: str) -> str:
    local, at, domain = address.rpartition("@") if "@" in address else (address, "", "")
    local = unicodedata.normalize("NFC", local).lower().strip('"')
    return (local.partition("+")[0] or local) + at + canonical_domain(domain)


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
