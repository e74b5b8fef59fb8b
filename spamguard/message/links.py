"""Where a link leads, as a browser reads it, and shortening an overlong one without changing that."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import cast
from urllib.parse import quote, unquote_to_bytes

MAX_LINK_CHARACTERS = 500
MAX_USER_INFO_CHARACTERS = 100

# The WHATWG URL standard, section 4.4: any number of slashes, and then all up to the last @, precede a host.
_BEFORE_HOST = re.compile(r"((?i:https?:|ftp:)?)[/\\]{2,}+([^/\\?#]*@)?")
_IGNORED = re.compile("[\t\r\n]+")

MAX_HOST_CHARACTERS = 253  # RFC 1035 section 2.3.4.
MAX_REMEMBERED_HOSTS = 8192
MAX_PATH_STEPS = 16  # How deep an entry may lie, and still cover what lies under it.

_UP_TO_PATH = re.compile(r"[^/\\?#]*[/\\\t\r\n]*[^/\\?#]*")
_PLAIN_HOST = re.compile(r"https?://((?:[a-z0-9-]{1,63}\.){1,3}[a-z]{2,24})")  # It needs no parser.
_STEP = re.compile(r"[/?&]")
_WEB_SCHEMES = ("http:", "https:", "ftp:")
_DEFAULT_PORTS = ("", "80", "443")


def shortened_link(link: str, most: int = MAX_LINK_CHARACTERS) -> str:
    """Its start, unless that is padding which a browser passes over."""
    if len(link) <= MAX_LINK_CHARACTERS:
        return link
    bare = _IGNORED.sub("", link)
    if before := _BEFORE_HOST.match(bare):
        scheme, user_info = before.groups("")
        if len(user_info) > MAX_USER_INFO_CHARACTERS:
            user_info = user_info[:MAX_USER_INFO_CHARACTERS] + "@"
        bare = f"{scheme}//{user_info}{bare[before.end() :]}"
    return (bare if len(link) - len(bare) > MAX_USER_INFO_CHARACTERS else link)[:most]


def hosts_of(links: Iterable[str]) -> set[str]:
    """Quicker than `locate` for each, as most links share their host with many before them."""
    beginnings = {match[0] for match in map(_UP_TO_PATH.match, links) if match}
    return set(filter(None, map(_host, beginnings)))


@lru_cache(MAX_REMEMBERED_HOSTS)
def _host(beginning: str) -> str:
    plain = _PLAIN_HOST.fullmatch(beginning)
    return plain[1] if plain and "xn--" not in beginning else _parts(beginning).get("hostname", "")


def locate(link: str) -> tuple[str, str]:
    """The host, and what follows it: port, path and query. Both are empty if it leads to no web site."""
    if not (url := _parts(link, "port", "pathname", "search")):
        return "", ""
    port = "" if url["port"] in _DEFAULT_PORTS else f":{url['port']}"
    path = "".join(f"/{_respelled(segment)}" for segment in url["pathname"].split("/") if segment)
    return url["hostname"], port + path + _respelled(url["search"], keeping="/?")


def _parts(link: str, *others: str) -> dict[str, str]:
    import ada_url  # Here, so that `spamguard filter` pays for it only where links are listed.

    if link[:4].lower().startswith(("//", "www.")):
        link = "http:" + link
    try:
        url = cast(dict[str, str], ada_url.parse_url(link, attributes=("protocol", "hostname", *others)))
    except ValueError:
        return {}
    url["hostname"] = url["hostname"].rstrip(".")[-MAX_HOST_CHARACTERS:]
    return url if url["protocol"] in _WEB_SCHEMES else {}


def _respelled(text: str, keeping: str = "") -> str:
    """In lower case, and percent-encoded only where it must be."""
    return quote(unquote_to_bytes(text).lower(), safe=keeping + "!$&()*+,;=:@").lower()


def path_and_parents(rest: str) -> list[str]:
    """For "/a/b?c": itself, "/a/b" and "/a"."""
    cuts = [step.start() for step in _STEP.finditer(rest, 1)][:MAX_PATH_STEPS]
    return [rest, *[rest[:cut] for cut in reversed(cuts)]] if rest else []
