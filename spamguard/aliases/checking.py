"""Aliases that can never match, for `config check`. None of them is a reason to refuse the settings."""

import re
from collections.abc import Iterator, Sequence

from spamguard.aliases.sources import ReadAttempt, sources_of
from spamguard.aliases.syntax import can_match
from spamguard.aliases.table import AliasTable
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.users import SiteAliases, Users, canonical_domain, folded

# A login may have dots too, but hardly these endings.
_SURELY_DOMAIN = re.compile(r"[^@]+\.(com|org|net|edu|gov|info|biz|example|test|(com?|org|net|edu|ac)\.\w\w)")
_LIKE_DOMAIN = re.compile(r"[^@]+\.[a-z]{2}")


def faults_of(home: Home, settings: Settings, own_domains: Sequence[str]) -> Iterator[str]:
    """It reads every table afresh, and stores nothing."""
    yield from _of_own_aliases(settings, own_domains)
    entries = []
    for source in sources_of(settings.alias_tables):
        reading = ReadAttempt(source, home.folder)
        try:
            entries.append(reading.entries())
        except UserError as error:
            yield f"cannot take aliases from {source.title}: {error}"
        else:
            yield from (f"{source.title}, {fault}" for fault in reading.faults)
    tables = AliasTable(entries, settings.alias_tables, own_domains)
    yield from (f"[alias_tables] {fault}" for fault in tables.faults())
    users, first = Users(SiteAliases(settings.aliases, tables)), dict[str, str]()
    for name in settings.user:
        if (other := first.setdefault(users.of(name), name)) != name:
            yield f'[user] "{other}" and "{name}" are one user in the alias tables; keep one of them'


def _of_own_aliases(settings: Settings, own_domains: Sequence[str]) -> Iterator[str]:
    addresses = (*settings.aliases, *settings.aliases.values(), *settings.user)
    domains = {*own_domains, *map(canonical_domain, settings.domain)}
    domains.update(folded(address).rpartition("@")[2] for address in addresses if "@" in address)
    for alias, user in settings.aliases.items():
        pair = [folded(alias), folded(user)]
        if all(map(_LIKE_DOMAIN.fullmatch, pair)) or any(
            _SURELY_DOMAIN.fullmatch(name) or canonical_domain(name) in domains for name in pair
        ):
            yield (
                f'[aliases] "{alias}" = "{user}" never matches, as a domain is no address; put a line '
                'like "@old.example @new.example" in one of the files of [alias_tables]'
            )
        elif not all(can_match(name) and not name.startswith("%") for name in pair):
            yield f"[aliases] {alias!r} = {user!r} never matches; write plain addresses or logins"
