"""The one spelling of a list entry: from what a person typed, and from what a message shows.

ann@example.com   news-*@example.com   example.com   192.0.2.0/24   link:example.com   link:example.com/path
"""

import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

from spamguard.checks.lists.store import WILDCARD_ANCHOR, EntryKind, ListEntry
from spamguard.checks.lists.wildcards import WILDCARD, Wildcards, breadth_of, has_wildcard
from spamguard.envelope import client_address
from spamguard.errors import UserError
from spamguard.message.addresses import MAX_ADDRESS_CHARACTERS, canonical_address
from spamguard.message.links import MAX_HOST_CHARACTERS, MAX_LINK_CHARACTERS, locate, path_and_parents
from spamguard.settings.users import canonical_domain

LINK = "link:"
MAX_LABELS = 10  # Of a listed domain. It bounds the look-ups for a name with many more.
MAX_ENTRY_CHARACTERS = 4 * MAX_LINK_CHARACTERS  # Percent-encoding lengthens a link.
MAX_REMEMBERED = 8192

_LABEL = r"[a-z0-9_-]{1,63}"
_DOMAIN = re.compile(rf"(?:{_LABEL}\.){{0,{MAX_LABELS - 1}}}{_LABEL}")
_LOCAL_PART = re.compile(r'(?!#)[^\s@,;:<>"()\\]+')
_WITH_SUBDOMAINS = re.compile(r"\A(?:\*?@)?(?:\*?\.)?(?!.*@)")
_LOOKS_LIKE_NETWORK = re.compile(r"(?:(?=.*\d)[\d.*?-]+|[\da-f.]*:[\da-f.]*:[\da-f.:]*)(?:/.*)?")
_STARS = re.compile(r"\*+")
_BEFORE_HOST = re.compile(rf"(?:{LINK})?(?:([a-z]+)://)?(?:\*?\.)?")
_HOST_ENDS = re.compile(r"[/?#\\:@%]")
_IPV4_MAPPED_BITS = 96


def parse_entry(typed: str) -> ListEntry:
    entry = _entry(typed)
    # Lists are exported and edited in this spelling, so it must read as itself. That of `"*@top` would not.
    return entry if entry.text == typed else _entry(entry.text)


def _entry(typed: str) -> ListEntry:
    if len(typed) > MAX_ENTRY_CHARACTERS:
        raise UserError(f"An entry has at most {MAX_ENTRY_CHARACTERS:,} characters: shorten it")
    text = typed.strip().lower().removeprefix("<").removesuffix(">").removeprefix("mailto:")
    entry = None
    if text.isprintable() and " " not in text:
        if _LOOKS_LIKE_NETWORK.fullmatch(bare := text.strip("[]").removeprefix("ipv6:")):
            return _network(bare)
        entry = (
            _link(text)
            if text.startswith(LINK) or "/" in text
            else _sender(_STARS.sub("*", text.replace("。", ".")))
        )
    if entry is None:
        raise UserError(
            f"{typed!r} is not an entry; write it like ann@example.com, example.com, 192.0.2.0/24, "
            "link:example.com or https://example.com/page"
        )
    return entry


def _network(text: str) -> ListEntry:
    try:
        interface = ipaddress.ip_interface(text)
    except ValueError as error:
        raise UserError(f"{text!r} is not an IP address or a network; write it like 192.0.2.0/24") from error
    network = interface.network
    if interface.ip != network.network_address:
        raise UserError(f"{text!r} is ambiguous; write {interface.ip} for one host, or {network} for all")
    if mapped := getattr(interface.ip, "ipv4_mapped", None):
        network = ipaddress.ip_network((mapped, network.prefixlen - _IPV4_MAPPED_BITS))
    return ListEntry(str(network), EntryKind.NETWORK, str(network), network.prefixlen)


def _link(text: str) -> ListEntry | None:
    before = _BEFORE_HOST.match(text)
    assert before  # All its parts are optional.
    host, rest = locate(f"{before[1] or 'http'}://{text[before.end() :]}")
    if before[0] and "*" in host:
        raise UserError(f"{text!r} can never match: a link takes no wildcards, and covers its subdomains")
    if not (host.startswith("[") or _DOMAIN.fullmatch(host)):
        return None
    if host[-1].isdigit() and locate(f"http://{host}")[0] != host:
        return None  # Like `2..`, which without its dots would be read as an IP address.
    if not before[0] and ("." not in host or "@" in text.partition("/")[0]):
        return None  # More likely a mistyped address than a URL.
    if len(unquote(host + rest)) > MAX_LINK_CHARACTERS:
        raise UserError(f"Only {MAX_LINK_CHARACTERS} characters of a link are read: list a shorter path")
    if rest.endswith("*"):
        raise UserError(f"{text!r} needs no *: a link's entry covers everything under its path")
    spelling = LINK + host + rest
    return ListEntry(spelling, EntryKind.LINK, LINK + host) if len(spelling) <= MAX_ENTRY_CHARACTERS else None


def _sender(text: str) -> ListEntry | None:
    if has_wildcard(plain := _WITH_SUBDOMAINS.sub("", text)):
        return _pattern(text)
    local, _, written = plain.rpartition("@")
    domain = "" if _HOST_ENDS.search(written) else locate(f"http://{written}")[0]
    if not _DOMAIN.fullmatch(domain) or domain[-1].isdigit() or len(written) > MAX_HOST_CHARACTERS:
        return None
    if not local:
        # A bare word is more likely a heading or a slip than a whole top-level domain.
        if "." not in domain and text.rstrip(".") == written.rstrip("."):
            raise UserError(f"{text!r} is not a domain; for a whole top-level domain write *.{domain}")
        return ListEntry(name := _domain_entry(domain), EntryKind.SENDER, name)
    address = canonical_address(f"{local}@{domain}")
    if len(address) > MAX_ADDRESS_CHARACTERS or not _LOCAL_PART.fullmatch(address.rpartition("@")[0]):
        return None
    return ListEntry(address, EntryKind.SENDER, address)


def _pattern(text: str) -> ListEntry:
    """It must match a whole address. Without an @, it is a domain if it has a dot, as shop*.example has."""
    if not WILDCARD.sub("", text).strip("@."):
        raise UserError(f"{text!r} would cover every sender: name a domain, as in news-*@example.com")
    local, at, domain = text.rpartition("@")
    if at or "." in text:
        if any(has_wildcard(label) and not label.isascii() for label in domain.split(".")):
            raise UserError(f"{text!r} can never match: write each label of an international domain in full")
        domain = canonical_domain(f"*{domain}" if domain.startswith(".") else domain)
        spelling = canonical_address(f"{local or '*'}@{domain}")
        local, _, domain = spelling.rpartition("@")
        can_match = bool(_DOMAIN.fullmatch(WILDCARD.sub("x", domain))) and not domain[-1].isdigit()
    else:
        spelling = local = text
        can_match = "*" in text  # Which stands for the @, as in *casino*.
    if not (can_match and _LOCAL_PART.fullmatch(local) and len(spelling) <= MAX_ADDRESS_CHARACTERS):
        raise UserError(f"{text!r} can never match an address; write it like news-*@example.com")
    return ListEntry(spelling, EntryKind.SENDER, WILDCARD_ANCHOR)


def names_a_domain(entry: ListEntry) -> bool:
    """Whether it covers only senders within one domain, and that no top-level one."""
    return entry.kind is EntryKind.SENDER and breadth_of(entry.text)[0] < -1


def _domain_entry(domain: str) -> str:
    return domain if "." in domain else f"*.{domain}"


# The entries that would cover a part of a message, the most specific first.


def covering_sender(address: str, wildcards: Wildcards | None = None) -> tuple[str, ...]:
    local, _, domain = address.rpartition("@")
    addresses = (address, f"{local.partition('+')[0]}@{domain}") if "+" in local else (address,)
    broader = _covering_domain(domain)
    if wildcards and (patterns := set().union(*map(wildcards.matching, addresses))):
        return (*addresses, *sorted(patterns.union(broader), key=breadth_of))
    return addresses + broader


@lru_cache(MAX_REMEMBERED)
def _covering_domain(domain: str) -> tuple[str, ...]:
    return tuple(map(_domain_entry, _with_parents(domain)))


@lru_cache(MAX_REMEMBERED)
def covering_host(host: str) -> tuple[str, ...]:
    return tuple(LINK + name for name in _with_parents(host))


def covering_link(host: str, rest: str) -> tuple[str, ...]:
    return (*(LINK + host + path for path in path_and_parents(rest)), *covering_host(host))


@lru_cache(MAX_REMEMBERED)
def covering_client(client: str, prefix_lengths: tuple[int, ...]) -> tuple[str, ...]:
    """Only for the lengths in use, which come longest first."""
    try:
        address = client_address(client)
    except ValueError:
        return ()
    number, bits = int(address), address.max_prefixlen
    return tuple(
        f"{type(address)(number >> bits - length << bits - length)}/{length}"
        for length in prefix_lengths
        if length <= bits
    )


def _with_parents(domain: str) -> Iterable[str]:
    labels = domain.split(".")[-MAX_LABELS:]
    return (".".join(labels[first:]) for first in range(len(labels)))
